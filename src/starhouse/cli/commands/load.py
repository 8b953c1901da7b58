"""Load files, directories or globs into a dataset: the Delta table raw.NAME."""

from typing import Any, get_args

import click

from starhouse.cli.options import add_reader_options
from starhouse.cli.parsing import define_command
from starhouse.ingestion import ingest_files
from starhouse.ingestion.datasets import OverlapAction
from starhouse.ingestion.raw_table import RawTable
from starhouse.pipeline.context import RunContext
from starhouse.storage.warehouse import RAW_SCHEMA, validate_name


@define_command(__doc__)
@click.argument(
    "paths",
    nargs=-1,
    required=True,
    metavar="FILE...",
    help="Tables (CSV, FITS, VOTable, Parquet and more), directories or globs.",
)
@click.option(
    "--dataset",
    required=True,
    metavar="NAME",
    help="The dataset. A new file is appended, an unchanged one is skipped, and a changed one replaces its own rows.",
)
@add_reader_options
# `run` and `assign` replace a dataset's files, so they cannot duplicate rows and do not have this option.
@click.option(
    "--on-overlap",
    type=click.Choice(get_args(OverlapAction)),
    default="stop",
    help="The action if a new file repeats most rows of a loaded file that no longer exists.",
)
def run_command(context: RunContext, paths: tuple[str, ...], dataset: str, **load_options: Any) -> None:
    """Load `paths` into `dataset`, and print a summary."""
    warehouse = context.warehouse
    validate_name(dataset, "dataset")
    with warehouse.acquire_write_lock():
        # Report a name collision before a cluster's session starts, which is slow.
        RawTable(warehouse.get_table_path(RAW_SCHEMA, dataset)).check_collision()
        summary = ingest_files(context.get_cluster_session(), warehouse, paths, dataset, **load_options)
    print("\n".join(summary.format_lines()))
