"""Convert a tile's stars to the star matrix, a float32 array (n_stars, 13), and impute missing errors."""

import numpy as np
import pandas as pd

from starhouse_udfs.astrometry import compute_normal_triad

# Columns of the star matrix. X, Y and Z are the ICRS unit vector. Cij is an entry of the covariance of (parallax, pmra,
# pmdec).
X = 0
Y = 1
Z = 2
PARALLAX = 3  # mas
PMRA = 4  # mas/yr
PMDEC = 5  # mas/yr
C00 = 6
C01 = 7
C02 = 8
C11 = 9
C12 = 10
C22 = 11
BIN = 12  # index of the magnitude bin
MAGNITUDE_EDGES = (14.0, 16.0, 17.0, 18.0, 19.0, 20.0)  # boundaries of the bins, in G
N_BINS = len(MAGNITUDE_EDGES) + 1

# Beyond 4 kpc a parallax barely constrains a cluster's angular size, so conversions between parsecs and angles use at
# least this parallax.
MIN_SIZING_PARALLAX_MAS = 0.25
SYSTEMATIC_ERROR = 0.012  # mas or mas/yr; added in quadrature, since catalogue errors omit systematics
ERROR_CURVE_G = (13.0, 15.0, 17.0, 18.0, 19.0, 20.0, 21.0)  # magnitudes at which the next line is tabulated
ERROR_CURVE_MAS = (0.016, 0.027, 0.07, 0.125, 0.24, 0.52, 1.4)  # typical DR3 parallax errors
# For each release: (parallax error relative to DR3, minimum parallax error in mas, motion error over parallax error).
RELEASE_ERRORS = {"DR1": (1.0, 0.3, 3.0), "DR2": (1.5, 0.04, 1.8), "DR4": (0.7, 0.0, 0.55)}
# A star with no magnitude gets the errors of this G. A cluster is detected by its well-measured members, whatever the
# depth of the file, and the tails of its Student-t cover the fainter ones. Larger errors would merge neighbours.
DEFAULT_ERROR_G = 16.0
DEFAULT_BIN_G = 19.5  # a star with no magnitude gets the magnitude bin of this G

INPUT_COLUMNS = (
    "ra_deg",
    "dec_deg",
    "parallax_mas",
    "pmra_mas_yr",
    "pmdec_mas_yr",
    "parallax_error_mas",
    "pmra_error_mas_yr",
    "pmdec_error_mas_yr",
    "parallax_pmra_corr",
    "parallax_pmdec_corr",
    "pmra_pmdec_corr",
    "g_mag",
)


def to_unit_vectors(ra_deg: np.ndarray, dec_deg: np.ndarray) -> np.ndarray:
    """Convert right ascensions and declinations (n,) to ICRS unit vectors (n, 3)."""
    ra, dec = np.radians(ra_deg), np.radians(dec_deg)
    cos_dec = np.cos(dec)
    return np.stack([cos_dec * np.cos(ra), cos_dec * np.sin(ra), np.sin(dec)], axis=-1)


def compute_tangent_frame(direction: np.ndarray) -> np.ndarray:
    """Return the east, north and outward unit vectors, as rows (3, 3), at `direction` (3,), of any length."""
    x, y, z = direction
    outward, east, north = compute_normal_triad(np.arctan2(y, x), np.arctan2(z, np.hypot(x, y)))
    return np.array([east, north, outward])


def impute_errors(table: pd.DataFrame, release: str | None) -> list[np.ndarray]:
    """Return the errors (n,) of parallax, pmra and pmdec. A missing error gets the typical value for the star's G."""
    scale, min_error, motion_ratio = RELEASE_ERRORS.get(release or "", (1.0, 0.0, 1.0))
    parallax, *motions = (table[name].to_numpy(float, copy=True) for name in INPUT_COLUMNS[5:8])
    is_missing = ~(parallax > 0)
    magnitude = np.nan_to_num(table["g_mag"].to_numpy(float)[is_missing], nan=DEFAULT_ERROR_G)
    parallax[is_missing] = np.maximum(
        scale * np.exp(np.interp(magnitude, ERROR_CURVE_G, np.log(ERROR_CURVE_MAS))), min_error
    )
    return [parallax, *(np.where(motion > 0, motion, motion_ratio * parallax) for motion in motions)]


def build_star_matrix(table: pd.DataFrame, release: str | None) -> np.ndarray:
    """Return the star matrix of `table`, which has INPUT_COLUMNS. Only the first five of these must be non-null."""
    stars = np.empty((len(table), BIN + 1), np.float32)
    stars[:, :PARALLAX] = to_unit_vectors(table["ra_deg"].to_numpy(float), table["dec_deg"].to_numpy(float))
    stars[:, PARALLAX:C00] = table[list(INPUT_COLUMNS[2:5])].to_numpy(float)
    sigma = impute_errors(table, release)
    for column, error in zip((C00, C11, C22), sigma, strict=True):
        stars[:, column] = error**2 + SYSTEMATIC_ERROR**2
    a, b, c = (np.nan_to_num(table[name].to_numpy(float)) for name in INPUT_COLUMNS[8:11])
    # Rounded correlations can form a matrix that is not positive definite. Such a star is treated as uncorrelated.
    is_positive_definite = (1 + 2 * a * b * c - a * a - b * b - c * c > 1e-4) & (np.abs(a) < 1)
    for column, correlation, i, j in ((C01, a, 0, 1), (C02, b, 0, 2), (C12, c, 1, 2)):
        stars[:, column] = is_positive_definite * correlation * sigma[i] * sigma[j]
    stars[:, BIN] = np.searchsorted(MAGNITUDE_EDGES, np.nan_to_num(table["g_mag"].to_numpy(float), nan=DEFAULT_BIN_G))
    return stars
