"""Simulate the measurements of a Gaia-like survey from the true values of stars."""

from typing import NamedTuple

import numpy as np

from starhouse.simulation.sky import ICRS_TO_GALACTIC, compute_triad, to_spherical_degrees
from starhouse_udfs.astrometry import KM_S_PER_AU_YR

Columns = dict[str, np.ndarray]

_MAX_RUWE = 500  # the drawn distribution is unbounded, and the loader treats 999 as a missing value

# The parallax error and the fraction of two-parameter solutions as functions of G, close to the DR3 medians.
_ERROR_G = [3, 6, 9, 13, 15, 17, 19, 20, 21]
_ERROR_MAS = [0.2, 0.04, 0.018, 0.016, 0.03, 0.08, 0.27, 0.58, 1.4]
_UNSOLVED_G = [20, 20.5, 21, 21.5]
_UNSOLVED_FRACTION = [0.012, 0.06, 0.6, 1]
_RADIAL_VELOCITY_LIMIT_MAG = 14.5  # fainter stars have no radial velocity
DR4_MEAN_BIAS_MAS = -0.056  # typical of real DR4 rows
_DR4_EPOCH_YEAR = 2017.5  # the reference epoch
_DR4_BIAS_AMPLITUDE_MAS = 0.005  # of each of the variations with G and with declination
_DR4_PARALLAX_ERROR_SCALE = 0.7  # relative to DR3: the square root of 34 months of data over 66
_DR4_MOTION_ERROR_RATIO = 0.55  # motion error over parallax error, per year


class Stars(NamedTuple):
    """The true values of n stars. Vectors are heliocentric, in ICRS axes, with shape (3, n)."""

    position_pc: np.ndarray
    velocity_km_s: np.ndarray
    g_mag: np.ndarray
    bp_rp_mag: np.ndarray


def compute_true_astrometry(position_pc: np.ndarray, velocity_km_s: np.ndarray) -> Columns:
    """Convert vectors (3, n) to error-free astrometry and radial velocities (n,), in the archive's names and units."""
    ra, dec = to_spherical_degrees(position_pc)
    parallax = 1000 / np.linalg.norm(position_pc, axis=0)
    radial, east, north = ((axis * velocity_km_s).sum(axis=0) for axis in compute_triad(ra, dec))
    mas_yr_per_km_s = parallax / KM_S_PER_AU_YR
    return {
        "ra": ra,
        "dec": dec,
        "parallax": parallax,
        "pmra": east * mas_yr_per_km_s,
        "pmdec": north * mas_yr_per_km_s,
        "radial_velocity": radial,
    }


def _draw_correlated_noise(
    rng: np.random.Generator, ra_deg: np.ndarray, dec_deg: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return standard normal noise in parallax, pmra and pmdec (3, n), and its correlations 01, 02 and 12 (3, n).

    Gaia's scanning law gives neighbouring stars similar correlations, so one term varies smoothly over the sky. The
    correlations are built from a Cholesky factor, which makes every matrix positive definite.
    """
    ra, dec = np.radians(ra_deg), np.radians(dec_deg)
    pattern = 0.2 * np.cos(dec) * np.array([np.sin(2 * ra), np.cos(3 * ra), np.sin(ra + 4 * dec)])
    r01, r02, partial = np.tanh(pattern + 0.15 * rng.standard_normal(pattern.shape))
    residual1, residual2 = np.sqrt(1 - r01**2), np.sqrt(1 - r02**2)
    z0, z1, z2 = rng.standard_normal(pattern.shape)
    noise = [z0, r01 * z0 + residual1 * z1, r02 * z0 + residual2 * (partial * z1 + np.sqrt(1 - partial**2) * z2)]
    return np.array(noise), np.array([r01, r02, r01 * r02 + residual1 * residual2 * partial])


def observe_stars(rng: np.random.Generator, stars: Stars, release: str = "dr3") -> Columns:
    """Return the measured columns (n,) under the archive's names, with NaN for a missing measurement.

    `release` is "dr3" or "dr4". The reported errors are the exact standard deviations of the noise.
    """
    g, star_count = stars.g_mag, len(stars.g_mag)
    true_values = compute_true_astrometry(stars.position_pc, stars.velocity_km_s)
    # Multiplying by this factor sets the values of two-parameter solutions to NaN.
    solution_factor = np.where(rng.random(star_count) < np.interp(g, _UNSOLVED_G, _UNSOLVED_FRACTION), np.nan, 1.0)

    # Unresolved binaries fit the single-star model badly, which raises both their RUWE and their errors.
    is_binary = rng.random(star_count) < np.interp(g, [12, 19], [0.18, 0.02])
    ruwe = solution_factor * np.exp(
        0.015 + 0.05 * rng.standard_normal(star_count) + is_binary * rng.exponential(0.6, star_count)
    )
    ruwe = ruwe.clip(max=_MAX_RUWE)
    typical_error = ruwe * np.exp(np.interp(g, _ERROR_G, np.log(_ERROR_MAS)) + 0.15 * rng.standard_normal(star_count))
    noise, correlations = _draw_correlated_noise(rng, true_values["ra"], true_values["dec"])

    columns = {"ra": true_values["ra"], "dec": true_values["dec"]}
    columns["l"], columns["b"] = to_spherical_degrees(ICRS_TO_GALACTIC @ stars.position_pc)
    error_ratios = np.array([1, 1.08, 0.92])
    if release == "dr4":
        error_ratios *= _DR4_PARALLAX_ERROR_SCALE * np.array([1, _DR4_MOTION_ERROR_RATIO, _DR4_MOTION_ERROR_RATIO])
        bias = DR4_MEAN_BIAS_MAS + _DR4_BIAS_AMPLITUDE_MAS * (np.sin(g) + np.sin(np.radians(true_values["dec"])))
        true_values["parallax"] = true_values["parallax"] + bias
        columns |= {"ref_epoch": np.full(star_count, _DR4_EPOCH_YEAR), "tentative_parallax_bias": bias}
    for name, ratio, deviate in zip(("parallax", "pmra", "pmdec"), error_ratios, noise, strict=True):
        error = ratio * typical_error * (0.92 + 0.16 * rng.random(star_count))
        columns[name], columns[f"{name}_error"] = true_values[name] + error * deviate, error.astype(np.float32)

    has_spectrum = (g < _RADIAL_VELOCITY_LIMIT_MAG) & (rng.random(star_count) < 0.9)
    velocity_error = np.where(has_spectrum, solution_factor * (0.15 + 10 ** (0.33 * (g - 12))), np.nan)
    colour_error = 0.004 + 10 ** (0.35 * (g - 22.5))
    names = ("parallax_pmra_corr", "parallax_pmdec_corr", "pmra_pmdec_corr")
    single_precision = dict(zip(names, solution_factor * correlations, strict=True)) | {
        "ruwe": ruwe,
        "phot_g_mean_mag": g,
        "bp_rp": np.where(
            rng.random(star_count) < 0.01, np.nan, stars.bp_rp_mag + colour_error * rng.standard_normal(star_count)
        ),
        "radial_velocity": true_values["radial_velocity"] + velocity_error * rng.standard_normal(star_count),
        "radial_velocity_error": velocity_error,
    }
    return columns | {name: values.astype(np.float32) for name, values in single_precision.items()}
