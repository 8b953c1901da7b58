"""Cone queries on the Gaia Archive, which select only the columns that the warehouse uses."""

import math
from dataclasses import dataclass

from starhouse_udfs.errors import ConfigurationError, NotFoundError, ServiceError

GAIA_TAP_URL = "https://gea.esac.esa.int/tap-server/tap"
# The hard outputLimit in the archive's /capabilities for anonymous jobs, in rows. MAXREC cannot raise it.
ARCHIVE_ROW_LIMIT = 3_000_000

_ASTROMETRY_COLUMNS = (
    "source_id ref_epoch ra dec parallax parallax_error pmra pmra_error pmdec pmdec_error "
    "parallax_pmra_corr parallax_pmdec_corr pmra_pmdec_corr phot_g_mean_mag astrometric_excess_noise"
)
_COLUMNS_SINCE_DR2 = "designation bp_rp ruwe"
_VELOCITY_COLUMNS = "radial_velocity radial_velocity_error"
# The inputs of the EDR3 and DR3 parallax zero point, other than G.
_ZERO_POINT_COLUMNS = "nu_eff_used_in_astrometry pseudocolour ecl_lat astrometric_params_solved"
# Each release's table and its additional columns. DR2 stores RUWE in a separate table.
RELEASES = {
    "dr4": ("gaiadr4.gaia_source", f"{_COLUMNS_SINCE_DR2} {_VELOCITY_COLUMNS} tentative_parallax_bias"),
    "dr3": ("gaiadr3.gaia_source", f"{_COLUMNS_SINCE_DR2} {_VELOCITY_COLUMNS} {_ZERO_POINT_COLUMNS}"),
    "edr3": (
        "gaiaedr3.gaia_source",
        f"{_COLUMNS_SINCE_DR2} dr2_radial_velocity dr2_radial_velocity_error {_ZERO_POINT_COLUMNS}",
    ),
    "dr2": (
        "gaiadr2.gaia_source LEFT JOIN gaiadr2.ruwe USING (source_id)",
        f"{_COLUMNS_SINCE_DR2} {_VELOCITY_COLUMNS} ecl_lat astrometric_params_solved",
    ),
    "tgas": ("gaiadr1.tgas_source", "tycho2_id ecl_lat"),
}


@dataclass(frozen=True)
class Cone:
    """An ICRS cone in one Gaia release, with optional limits on G magnitude and parallax."""

    ra_deg: float
    dec_deg: float
    radius_deg: float
    release: str = "dr3"
    g_limit: float | None = None
    min_parallax_mas: float | None = None

    def __post_init__(self) -> None:
        if not (0 <= self.ra_deg <= 360 and -90 <= self.dec_deg <= 90):
            raise ConfigurationError(
                f"RA {self.ra_deg}, Dec {self.dec_deg} is not on the sky; give degrees, 0 to 360 and -90 to 90."
            )
        if not 0 < self.radius_deg <= 180:
            raise ConfigurationError(f"The radius is {self.radius_deg}; give degrees, above 0 and at most 180.")
        if not all(math.isfinite(limit or 0) for limit in (self.g_limit, self.min_parallax_mas)):
            raise ConfigurationError(
                f"--g-limit is {self.g_limit} and --min-parallax is {self.min_parallax_mas}; give finite numbers."
            )

    @property
    def columns(self) -> list[str]:
        return f"{_ASTROMETRY_COLUMNS} {RELEASES[self.release][1]}".split()

    @property
    def source(self) -> str:
        """The ADQL that follows FROM: the release's table and the WHERE clause."""
        circle = f"CIRCLE('ICRS', {self.ra_deg!r}, {self.dec_deg!r}, {self.radius_deg!r})"
        conditions = [f"1 = CONTAINS(POINT('ICRS', ra, dec), {circle})"]
        if self.g_limit is not None:
            conditions.append(f"phot_g_mean_mag <= {self.g_limit!r}")
        if self.min_parallax_mas is not None:
            conditions.append(f"parallax >= {self.min_parallax_mas!r}")
        return f"{RELEASES[self.release][0]} WHERE {' AND '.join(conditions)}"


def resolve_object_name(name: str, resolver: str | None = None) -> tuple[float, float]:
    """Return the RA and Dec of `name` in degrees, from the CDS name resolver Sesame or its mirror at `resolver`."""
    from astropy.coordinates import name_resolve

    with name_resolve.sesame_url.set([resolver] if resolver else name_resolve.sesame_url.get()):
        try:
            # Cluster catalogues write NGC_2632.
            position = name_resolve.get_icrs_coordinates(name.replace("_", " "))
        except name_resolve.NameResolveError as error:
            # astropy raises one class for an unknown name and for a network failure; only the message differs.
            is_unknown = "Unable to find" in str(error)
            cause = "does not know" if is_unknown else "could not be reached to look up"
            message = f"The name resolver {cause} {name!r}; give its position with --at RA DEC."
            raise (NotFoundError if is_unknown else ServiceError)(message) from None
    return float(position.ra.deg), float(position.dec.deg)
