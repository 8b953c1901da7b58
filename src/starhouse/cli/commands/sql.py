"""Query the warehouse. Results go to stdout, everything else to stderr.

With no query it is a shell, which keeps Spark running. End each statement with a semicolon, and exit with Ctrl-D.
"""

import sys

import click

from starhouse.cli.options import validate_sql_argument
from starhouse.cli.parsing import define_command
from starhouse.cli.result_formats import MAX_TABLE_ROWS, PRINTERS_BY_FORMAT
from starhouse.cli.shell import run_shell
from starhouse.pipeline import queries
from starhouse.pipeline.context import RunContext

# The first query spends seconds loading Spark's classes. This one scans, joins, groups and sorts a very small table.
WARM_UP_QUERY = """
    select study, count(*), avg(floor(a.format_version / 2d)) from ledger.study_runs as a
    join ledger.study_runs using (run_id, study) where a.status != '' group by 1 order by 2 desc
"""


@define_command(__doc__, takes_sql=True)
@click.argument(
    "query",
    required=False,
    callback=validate_sql_argument,
    help="Spark SQL. Name tables as STUDY.TABLE, raw.DATASET or ledger.study_runs.",
)
@click.option(
    "--format", "output_format", type=click.Choice(PRINTERS_BY_FORMAT), default="table", help="The output format."
)
def run_command(context: RunContext, query: str | None, output_format: str) -> None:
    """Print the result of `query` or, if it is None, of each statement on stdin."""
    queries.start_query_session(context)

    def print_result(statement: str) -> None:
        result = queries.run_query(context, statement)
        rows = result.take(MAX_TABLE_ROWS + 1) if output_format == "table" else result.toLocalIterator()
        PRINTERS_BY_FORMAT[output_format](result.columns, rows)
        sys.stdout.flush()

    if query is None:
        run_shell(context, print_result, lambda: queries.run_query(context, WARM_UP_QUERY).take(1))
    else:
        print_result(query)
