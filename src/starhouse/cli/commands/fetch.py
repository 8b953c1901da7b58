"""Download a cone of stars from the Gaia Archive, or a cluster catalogue from VizieR.

Pass exactly one of --name, --at and --catalogue. A catalogue that is given by its short name is also loaded into the
warehouse, where later runs use it to name clusters.
"""

import re
from pathlib import Path

import click

from starhouse.archives.gaia import ARCHIVE_ROW_LIMIT, GAIA_TAP_URL, RELEASES, Cone, resolve_object_name
from starhouse.cli.options import overwrite_option
from starhouse.cli.parsing import define_command
from starhouse.console import print_status
from starhouse.pipeline.context import RunContext
from starhouse.storage.locations import require_local_path
from starhouse_udfs.errors import ConfigurationError

VOTABLE_SUFFIX = re.compile(r"\.(vot|votable|xml)(\.gz)?$", re.IGNORECASE)
SECONDS_PER_MINUTE = 60


def _validate_target(click_context: click.Context) -> None:
    """Raise UsageError unless exactly one of --name, --at and --catalogue was passed."""
    if sum(click_context.params[name] is not None for name in ("object_name", "centre_deg", "catalogue")) != 1:
        raise click.UsageError("Pass exactly one of --name, --at and --catalogue.")


@define_command(__doc__, validate_parameters=_validate_target)
@click.argument("output_path", type=require_local_path, metavar="OUT", help="The .vot or .vot.gz file to write.")
@click.option("--name", "object_name", metavar="NAME", help="Centre the cone on this object, such as 'NGC 2516'.")
@click.option("--at", "centre_deg", type=float, nargs=2, metavar="RA DEC", help="Centre the cone here, in degrees.")
@click.option("--catalogue", metavar="NAME", help="hunt2024, hunt2023, cantat-gaudin2020, or a VizieR table's name.")
@click.option("--radius", "radius_deg", default=1.0, help="The cone's radius, in degrees.")
@click.option("--release", type=click.Choice(RELEASES, case_sensitive=False), default="dr3", help="The Gaia release.")
@click.option("--g-limit", "g_limit_mag", type=float, help="The faintest G magnitude. Default: no limit.")
@click.option("--min-parallax", "min_parallax_mas", type=float, metavar="MAS", help="Omit stars of smaller parallax.")
@click.option("--max-rows", default=3_000_000, help="Reject a query that matches more rows.")
@click.option("--wait", "timeout_minutes", default=120.0, metavar="MINUTES", help="The timeout of a query.")
@click.option("--service", "service_url", metavar="URL", help="Another TAP service with the same tables.")
@click.option("--resolver", "resolver_url", metavar="URL", help="Another Sesame name resolver.")
@overwrite_option
def run_command(
    context: RunContext,
    output_path: Path,
    object_name: str,
    centre_deg: tuple[float, float] | None,
    catalogue: str | None,
    radius_deg: float,
    release: str,
    g_limit_mag: float | None,
    min_parallax_mas: float | None,
    max_rows: int,
    timeout_minutes: float,
    service_url: str | None,
    resolver_url: str | None,
    overwrite: bool,
) -> None:
    """Download `catalogue`, or the cone around `centre_deg` or `object_name`, to `output_path`."""
    # These imports are slow, and `--help` does not need them.
    from starhouse.archives import vizier
    from starhouse.archives.tap import TapService
    from starhouse.pipeline.datasets import load_auxiliary_file
    from starhouse.pipeline.preparation import FETCHED_CATALOGUE
    from starhouse.writers.output_paths import validate_output_path

    if not VOTABLE_SUFFIX.search(output_path.name):
        raise ConfigurationError(
            f"The response is saved as a VOTable, which {output_path} is not; use {output_path.with_suffix('.vot')}."
        )
    validate_output_path(output_path, overwrite)
    url = service_url or (vizier.VIZIER_TAP_URL if catalogue else GAIA_TAP_URL)
    row_limit = ARCHIVE_ROW_LIMIT if url.rstrip("/") == GAIA_TAP_URL else None
    service = TapService(url, SECONDS_PER_MINUTE * timeout_minutes, row_limit)
    if catalogue:
        source = vizier.get_table_name(catalogue)
        columns = vizier.fetch_required_columns(service, source)
    else:
        ra_deg, dec_deg = centre_deg or resolve_object_name(object_name, resolver_url)
        cone = Cone(ra_deg, dec_deg, radius_deg, release, g_limit_mag, min_parallax_mas)
        print_status(f"Counting the stars within {radius_deg:g} deg of RA {ra_deg:.4f}, Dec {dec_deg:+.4f}")
        columns, source = cone.columns, cone.source
    row_count = service.download_votable(columns, source, output_path, max_rows)
    print_status(f"Wrote all {row_count:,} rows to {output_path}")
    # Another VizieR table may cover only some clusters, and would make all the others new.
    if catalogue and catalogue.lower() in vizier.CATALOGUES:
        with context.warehouse.acquire_write_lock():
            load_auxiliary_file(context.warehouse, str(output_path), FETCHED_CATALOGUE)
        print_status(f"Runs in {context.warehouse.root} now match their clusters against {catalogue}.")
