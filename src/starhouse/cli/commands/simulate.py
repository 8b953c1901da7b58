"""Write a simulated Gaia-like catalogue whose clusters are known."""

from pathlib import Path

import click

from starhouse.cli.parsing import define_command
from starhouse.console import print_status
from starhouse.pipeline.context import RunContext
from starhouse.storage.locations import require_local_path


@define_command(__doc__)
@click.argument(
    "output_path",
    type=require_local_path,
    metavar="OUT",
    help="A .parquet or .csv file, or a directory (no suffix) for Parquet parts.",
)
@click.option("--stars", "star_count", default=100_000, help="The number of stars.")
@click.option("--seed", default=0, help="The random seed. The same seed gives the same rows.")
@click.option(
    "--cone", "cone_deg", type=float, nargs=3, metavar="RA DEC RADIUS", help="In degrees. Default: the whole sky."
)
@click.option("--g-limit", "g_limit_mag", default=18.0, help="The faintest G magnitude.")
@click.option(
    "--clusters", "cluster_count", type=int, help="The number of clusters. Default: one per 4,000 stars, or a few."
)
@click.option(
    "--release",
    type=click.Choice(("dr3", "dr4"), case_sensitive=False),
    default="dr3",
    help="The Gaia release whose errors are simulated; dr4 adds a parallax bias.",
)
@click.option(
    "--truth",
    "truth_path",
    type=require_local_path,
    metavar="FILE",
    help="Also write the true clusters to this .parquet or .csv file.",
)
@click.option("--cores", "core_count", type=int, help="The number of processes. Default: every available core.")
@click.option("--overwrite", is_flag=True, help="Replace existing files, but never a directory.")
def run_command(
    context: RunContext,
    output_path: Path,
    star_count: int,
    seed: int,
    cone_deg: tuple[float, float, float] | None,
    g_limit_mag: float,
    cluster_count: int | None,
    release: str,
    truth_path: Path | None,
    core_count: int | None,
    overwrite: bool,
) -> None:
    """Simulate a survey, and write it to `output_path`."""
    # These import pandas, which `--help` does not need.
    from starhouse.simulation import Cone, Survey
    from starhouse.simulation.files import write_survey

    survey = Survey(star_count, seed, Cone(*cone_deg or ()), g_limit_mag, cluster_count, release)
    write_survey(survey, output_path, truth=truth_path, cores=core_count, overwrite=overwrite)
    print_status(f"Wrote {survey.n_stars:,} simulated stars with {survey.n_clusters:,} clusters to {output_path}")
