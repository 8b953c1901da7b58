"""Invoke dbt in this process, printing progress instead of dbt's log and raising its first failure."""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dbt.cli.main import dbtRunner

from starhouse.config.project import get_project_directory
from starhouse.console import is_debug_enabled, print_status
from starhouse.pipeline import run_log
from starhouse.pipeline.context import RunContext
from starhouse.spark import interrupts
from starhouse_udfs.errors import ConfigurationError, QualityGateError, StarhouseError

# Key tests and unit tests check starhouse's code rather than a user's data, so only plain dbt runs them.
EXCLUDED_TESTS = "tag:starhouse_check"
# dbt puts a heading such as "Runtime Error in model x" above the cause of an error, and the macro stack below it.
PROJECT_ERROR_HEADINGS = ("Compilation Error", "Parsing Error")
ERROR_HEADINGS = ("Runtime Error", "Database Error", *PROJECT_ERROR_HEADINGS)


@dataclass
class EventMonitor:
    """Prints a line for each model that dbt builds, and collects dbt's error messages."""

    # Taken from the events, since dbt's results omit the error of an ephemeral model.
    error_messages: list[str] = field(default_factory=list)
    # Models run concurrently, so they do not finish in the order of dbt's own numbering.
    finished_nodes: list[str] = field(default_factory=list)

    def handle_event(self, event: Any) -> None:
        """Process one of dbt's structured events."""
        name, data = event.info.name, event.data
        if name == "RunResultError":
            self.error_messages.append(data.msg)
        elif name == "NodeFinished" and data.node_info.materialized != "ephemeral":
            self.finished_nodes.append(data.node_info.unique_id)
        elif name == "LogModelResult" and data.status in ("built", "OK"):
            position = f"{len(self.finished_nodes) + 1:3}/{data.total}"
            print_status(f"  {position}  {data.node_info.node_name:42} {data.execution_time:6.1f} s")


def build_study(
    context: RunContext, settings: Mapping[str, Any], project_directory: Path, full_refresh: bool = False
) -> run_log.Run:
    """Build and publish the study that `settings` describe, and return the record of the run."""
    print_status(f"Building the study {settings['study']}")
    flags = ["--exclude", EXCLUDED_TESTS, *(["--full-refresh"] if full_refresh else [])]
    invoke_dbt(context, settings, project_directory, "build", *flags)
    run = run_log.read_last_run(context.warehouse, settings["study"])
    assert run
    return run


def invoke_dbt(context: RunContext, settings: Mapping[str, Any], project_directory: Path, *command: str) -> list[Any]:
    """Run the dbt `command` with `settings` as its vars, and return the result of each node.

    A failure is raised as the StarhouseError that caused it, and a failed dbt test as QualityGateError.
    """
    work_directory = context.warehouse.get_local_directory(context.warehouse.get_work_directory(settings["study"]))
    has_profile = (project_directory / "profiles.yml").exists()
    options = {
        "--project-dir": project_directory,
        "--profiles-dir": project_directory if has_profile else get_project_directory() / "profiles",
        "--target-path": work_directory / "target",
        "--log-path": work_directory / "logs",
        "--log-level": "info" if is_debug_enabled() else "none",
        "--log-level-file": "info",
        "--vars": json.dumps(settings, ensure_ascii=False, default=str),
    }
    arguments = [*command, "--no-write-json", *(str(word) for option in options.items() for word in option)]
    monitor = EventMonitor()
    # If an interrupt unwound the stack, dbt would wait for every running model.
    with interrupts.skip_unwinding(), context.activate_context(), _ignore_logging_failures():
        outcome = dbtRunner(callbacks=[monitor.handle_event]).invoke(arguments)
    if isinstance(outcome.exception, KeyboardInterrupt):
        raise outcome.exception
    if outcome.exception:
        raise _recover_error(context, str(outcome.exception))
    results = getattr(outcome.result, "results", [])
    for result in results:
        if result.status == "fail":
            raise QualityGateError(
                f"The check {result.node.name} failed on {result.failures} rows; nothing is published."
            )
    if not outcome.success:
        raise _recover_error(context, [*monitor.error_messages, f"dbt failed; see {work_directory / 'logs'}."][0])
    return results


def _recover_error(context: RunContext, dbt_message: str) -> StarhouseError:
    """Return the error behind `dbt_message`: the one that the adapter passed to dbt, or else one of dbt's own."""
    for error in context.errors:
        if str(error) in dbt_message:
            return error
    lines = [line.strip() for line in dbt_message.splitlines() if line.strip()]
    cause = next((line for line in lines if not line.startswith(ERROR_HEADINGS)), dbt_message)
    if any(line.startswith(PROJECT_ERROR_HEADINGS) for line in lines):
        return ConfigurationError(cause)
    return context.translate_error(RuntimeError(cause))


@contextmanager
def _ignore_logging_failures() -> Iterator[None]:
    """Keep each line of dbt's log from printing a traceback when the disk is full."""
    previous, logging.raiseExceptions = logging.raiseExceptions, is_debug_enabled()
    try:
        yield
    finally:
        logging.raiseExceptions = previous
