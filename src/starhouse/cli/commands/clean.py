"""Reclaim the space of old table versions, or drop a study or a dataset.

With no option, it deletes the files that the studies' current tables do not need. Raw data is changed only by --raw and
--drop-dataset. Files and tables that starhouse did not write are listed and kept.
"""

import click

from starhouse.cli.parsing import define_command
from starhouse.pipeline.cleanup import WarehouseCleaner
from starhouse.pipeline.context import RunContext

BYTES_PER_MB = 1e6


@define_command(__doc__)
@click.option("--raw", "include_raw", is_flag=True, help="Also delete the datasets' rows of replaced files.")
@click.option("--drop-study", "studies", multiple=True, metavar="NAME", help="Delete this study's tables and report.")
@click.option("--drop-dataset", "datasets", multiple=True, metavar="NAME", help="Delete this raw table.")
def run_command(context: RunContext, include_raw: bool, studies: tuple[str, ...], datasets: tuple[str, ...]) -> None:
    """Clean the warehouse, printing each path that is removed or kept, and then the space that was freed."""
    freed_bytes = WarehouseCleaner(context.warehouse, print).reclaim_space(studies, datasets, include_raw)
    print(f"Freed {freed_bytes / BYTES_PER_MB:,.1f} MB.")
