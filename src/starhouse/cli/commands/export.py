"""Write a table or a query's rows to a CSV, ECSV, Parquet, FITS, VOTable, LaTeX or MRT file."""

from pathlib import Path

import click

from starhouse.cli.options import overwrite_option, validate_sql_argument
from starhouse.cli.parsing import define_command
from starhouse.console import print_status
from starhouse.pipeline import queries
from starhouse.pipeline.context import RunContext
from starhouse.storage.locations import require_local_path
from starhouse.text import format_count
from starhouse.writers.export import export_table, get_writer
from starhouse.writers.output_paths import validate_output_path


@define_command(__doc__, takes_sql=True)
@click.argument("table_or_query", callback=validate_sql_argument, help="STUDY.TABLE, or a query in Spark SQL.")
@click.argument(
    "output_path",
    type=require_local_path,
    metavar="FILE",
    help="The output file. Its suffix selects the format, and .gz compresses it.",
)
@overwrite_option
def run_command(context: RunContext, table_or_query: str, output_path: Path, overwrite: bool) -> None:
    """Export the rows of `table_or_query` to `output_path`."""
    get_writer(output_path)  # rejects an unknown suffix before Spark starts
    validate_output_path(output_path, overwrite)
    queries.start_query_session(context)
    row_count = export_table(context, table_or_query, output_path)
    print_status(f"Wrote {format_count(row_count, 'row')} to {output_path}")
