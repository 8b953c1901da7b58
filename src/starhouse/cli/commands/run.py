"""Load files, build a study on them and print the findings.

With no file, the study is built on a dataset that is already loaded, or on the simulated sample.
"""

import json
import time
from functools import partial
from typing import Any

import click

from starhouse import settings
from starhouse.api import Study
from starhouse.api.execution import run_study
from starhouse.cli.options import add_reader_options
from starhouse.cli.parsing import define_command
from starhouse.console import print_status
from starhouse.pipeline.context import RunContext
from starhouse.storage.warehouse import Warehouse


@define_command(__doc__)
@click.argument("paths", nargs=-1, metavar="[FILE]...", help="Files, directories or globs.")
@click.option("--study", metavar="NAME", help="The schema to build. Default: the first file's stem.")
@click.option("--config", metavar="FILE_OR_PRESET", help="A YAML file of settings, or a preset's name.")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A setting. VALUE is YAML.")
@click.option("--full-refresh", is_flag=True, help="Rebuild tables even if nothing has changed.")
@click.option("--json", "as_json", is_flag=True, help="Print the findings, tables and run id as one JSON object.")
@add_reader_options
def run_command(
    context: RunContext,
    paths: tuple[str, ...],
    study: str | None,
    config: str | None,
    assignments: tuple[str, ...],
    full_refresh: bool,
    as_json: bool,
    **reader_options: Any,
) -> None:
    """Build the study, write its report and print its findings. `study` and `config` override `assignments`."""
    start_time = time.monotonic()
    overrides = settings.parse_assignments(assignments)
    overrides |= {key: value for key, value in (("study", study), ("config", config)) if value}
    on_built = partial(_print_json, context.warehouse) if as_json else _print_findings
    run_study(context, paths, overrides, full_refresh, on_built, **reader_options)
    print_status(f"Done in {time.monotonic() - start_time:.0f} s")


def _print_findings(study: Study) -> None:
    print(f"\n{study!r}", flush=True)  # flushed so that it can be read while the report is rendered
    print(f"Report: {study.report}")


def _print_json(warehouse: Warehouse, study: Study) -> None:
    result = {
        "run_id": study.run_id,
        "study": study.name,
        "findings": study.findings,
        "tables": {mart: str(warehouse.get_table_path(study.name, mart)) for mart in study.marts},
        "report": str(study.report),
    }
    print(json.dumps(result))
