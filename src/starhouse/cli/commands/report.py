"""Write a study's report: one HTML page that works offline, and its figures as PDF files."""

import click

from starhouse.cli.parsing import define_command
from starhouse.pipeline import run_log
from starhouse.pipeline.context import RunContext
from starhouse.report import write_report
from starhouse_udfs.errors import NotFoundError


@define_command(__doc__)
@click.argument("positional_studies", nargs=-1, metavar="[STUDY]...", help="Default: every study.")
@click.option("--study", "option_studies", multiple=True, metavar="NAME", help="The same as STUDY.")
@click.option("--all-clusters", is_flag=True, help="Save a figure for every star cluster.")
def run_command(
    context: RunContext, positional_studies: tuple[str, ...], option_studies: tuple[str, ...], all_clusters: bool
) -> None:
    """Write the report of each requested study, or of every published one, and print its path."""
    warehouse = context.warehouse
    requested_studies = positional_studies + option_studies
    if not (published_studies := run_log.list_published_studies(warehouse)):
        raise NotFoundError(f"There is no study in {warehouse.root}; run `starhouse run`, or pass --warehouse.")
    if unknown_studies := [study for study in requested_studies if study not in published_studies]:
        raise NotFoundError(f"There is no study {unknown_studies[0]}; there are {', '.join(published_studies)}.")
    with warehouse.acquire_write_lock():
        for study in requested_studies or published_studies:
            run_log.recover_pending_run(warehouse, study)
            print(write_report(context, study, all_clusters=all_clusters))
