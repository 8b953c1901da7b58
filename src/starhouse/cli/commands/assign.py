"""Assign new rows to a study's groups, with no refit, and write each row's point_id, cluster_id and probability."""

from pathlib import Path
from typing import Any

import click

from starhouse.cli.options import add_reader_options, overwrite_option
from starhouse.cli.parsing import define_command
from starhouse.console import print_status
from starhouse.ingestion.file_discovery import find_files
from starhouse.pipeline.context import RunContext
from starhouse.pipeline.prediction import assign_files
from starhouse.storage.locations import require_local_path
from starhouse.text import format_count
from starhouse.writers.export import export_table, get_writer
from starhouse.writers.output_paths import validate_output_path


@define_command(__doc__)
@click.argument(
    "paths", nargs=-1, required=True, metavar="FILE...", help="Files, directories or globs, with the study's features."
)
@click.option("--study", required=True, metavar="NAME", help="The study whose groups are used.")
@click.option(
    "--out",
    "output_path",
    required=True,
    type=require_local_path,
    metavar="FILE",
    help="The output file. Its suffix selects the format.",
)
@overwrite_option
@add_reader_options
def run_command(
    context: RunContext, paths: tuple[str, ...], study: str, output_path: Path, overwrite: bool, **reader_options: Any
) -> None:
    """Assign the rows of `paths` in a temporary warehouse, and export the result to `output_path`."""
    get_writer(output_path)  # rejects an unknown suffix before any work starts
    validate_output_path(output_path, overwrite)
    files = find_files(paths, context.warehouse.root)
    with (
        context.create_shared_directory() as directory,
        RunContext.from_location(directory).activate_context() as scratch,
    ):
        table = assign_files(context.warehouse, study, files, scratch, **reader_options)
        row_count = export_table(scratch, f"select * from {table} order by point_id", output_path)
    print_status(f"Wrote {format_count(row_count, 'row')} to {output_path}")
