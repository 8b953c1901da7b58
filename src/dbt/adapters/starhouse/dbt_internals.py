"""Every use of dbt-core's internals. dbt does not keep them stable, so check this module on each upgrade of dbt."""

import threading
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from dbt.compilation import Compiler
from dbt.contracts.state import load_result_state
from dbt.flags import get_flags
from dbt.selected_resources import set_selected_resources

# The statuses of the nodes that prevent publication, and that `dbt retry` runs again.
FAILED_STATUSES = ("error", "fail", "skipped", "runtime error", "partial success")


@dataclass(frozen=True)
class FailedCommand:
    """The results of the command that `dbt retry` repeats."""

    name: str
    invocation_id: str
    succeeded_nodes: set[str]  # unique ids
    failed_nodes: set[str]  # unique ids, including those of skipped nodes


class Invocation:
    """The dbt command that the calling thread is running."""

    def __init__(self) -> None:
        self._click_context = click.get_current_context()
        self.command = self._click_context.command.name or ""
        # A program that calls dbtRunner has signal handlers of its own, and may outlive the command.
        self.owns_process = "callbacks" not in self._click_context.obj

    def hold_until_exit(self, resource: AbstractContextManager[Any]) -> None:
        """Enter `resource` now, and exit it when the command ends."""
        self._click_context.with_resource(resource)

    def restore_failed_command(self, config: Any) -> FailedCommand:
        """Restore the vars and the node selection of the command that `dbt retry` repeats.

        dbt passes the vars through `repr` and a YAML parser, which turns null into the string "None", and discards
        them all if the retry has `--vars`. It also leaves `selected_resources` unset.
        """
        flags = self._click_context.obj["flags"]
        state_path = flags.state or self._click_context.obj["runtime_config"].target_path
        run_results = load_result_state(Path(config.project_root, state_path, "run_results.json"))
        assert run_results  # dbt has read the same file
        failed_nodes = {result.unique_id for result in run_results.results if result.status in FAILED_STATUSES}
        config.cli_vars = run_results.args.get("vars", {}) | flags.vars
        config.args.vars.update(config.cli_vars)  # dbt writes these to run_results.json, for the next retry
        set_selected_resources(failed_nodes)
        succeeded_nodes = {result.unique_id for result in run_results.results} - failed_nodes
        invocation_id = run_results.metadata.invocation_id or ""
        return FailedCommand(config.args.which, invocation_id, succeeded_nodes, failed_nodes)


class NodeCompiler:
    """Compiles nodes on demand, also those that the command did not select."""

    def __init__(self, config: Any, manifest: Any) -> None:
        self._compiler = Compiler(config)
        self._manifest = manifest
        self._lock = threading.RLock()

    def get_compiled_code(self, node: Any) -> str:
        """Return the compiled code of `node`, compiling it first if dbt has not."""
        with self._lock:
            if not node.extra_ctes_injected:
                self._compiler.compile_node(node, self._manifest, {}, write=False)
        return node.compiled_code


def is_dry_run() -> bool:
    """Return whether `--empty` or `--sample` makes dbt read none, or only some, of its inputs' rows."""
    return bool(getattr(get_flags(), "EMPTY", False) or getattr(get_flags(), "SAMPLE", None))


def add_package(config: Any, name: str, directory: Path) -> None:
    """Add the project in `directory` to the packages of `config`, unless one of them is already called `name`.

    It cannot be installed in the packages' directory, where dbt allows only what packages.yml lists.
    """
    if name not in (projects := config.load_dependencies()):
        config.dependencies = projects | dict(config.load_projects([directory]))


def get_package_directory(config: Any, name: str) -> Path:
    """Return the root directory of the project or package called `name`."""
    return Path(config.load_dependencies()[name].project_root)


def list_unknown_configs(node: Any) -> list[str]:
    """Return the names in the config of `node` that dbt itself does not define, such as another adapter's."""
    return list(node.config._extra)
