"""Compute each star's parallax zero point, which is subtracted from its parallax, and resolve the Gaia release."""

import numpy as np
import pandas as pd

from starhouse_udfs.search.error_ratio import infer_release_from_errors
from starhouse_udfs.search.stars import to_unit_vectors

# The releases with one zero point for all stars. That of DR2 is measured from quasars (Lindegren et al. 2018).
CONSTANT_ZERO_POINTS_MAS = {"DR1": 0.0, "DR2": -0.029, "SIM": 0.0}
ECLIPTIC_POLE = to_unit_vectors(np.array(270.0), np.array(66.5607))  # ICRS unit vector
FIVE_PARAMETERS = 31  # astrometric_params_solved of a five-parameter solution
SIX_PARAMETERS = 95  # astrometric_params_solved of a six-parameter solution

# Inputs are clipped to just inside the ranges in which the correction of Lindegren et al. (2021) is valid.
G_RANGE = (6.001, 20.999)  # mag
WAVENUMBER_RANGE = (1.101, 1.899)  # per micrometre
PSEUDOCOLOUR_RANGE = (1.241, 1.719)  # per micrometre
DEFAULT_G = 17.0  # mag, for a star with no magnitude
DEFAULT_BP_RP = 1.2  # mag, for a star with no colour
BIAS_COLUMN = "tentative_parallax_bias_mas"
COLUMNS = ("g_mag", "bp_rp_mag", "nu_eff_per_um", "pseudocolour_per_um", "astrometric_params_solved")


def resolve_release(stars: pd.DataFrame, release: str | None) -> str | None:
    """Return the release whose zero point and errors apply to `stars`, given the dataset's `release`."""
    if release in (None, "SIM") and BIAS_COLUMN in stars and stars[BIAS_COLUMN].notna().any():
        return "DR4"
    errors = stars[["parallax_error_mas", "pmra_error_mas_yr", "pmdec_error_mas_yr"]]
    return release or infer_release_from_errors(*errors.to_numpy(float).T)


def compute_zero_points(
    stars: pd.DataFrame, release: str | None, parallax_zero_point: float | str = "auto"
) -> np.ndarray:
    """Return each star's zero point (n,) in mas. A numeric `parallax_zero_point` overrides that of `release`.

    In DR4 it is the star's tentative_parallax_bias, or NaN where that is missing. In EDR3 and DR3 it depends on
    magnitude, colour and ecliptic latitude (Lindegren et al. 2021). An unknown release is treated as DR3, because most
    files are from EDR3 or DR3, and the offset of DR2 is similar.
    """
    if parallax_zero_point != "auto":
        return np.full(len(stars), float(parallax_zero_point))
    if release == "DR4":
        return stars.reindex(columns=[BIAS_COLUMN])[BIAS_COLUMN].to_numpy(float)
    if release in CONSTANT_ZERO_POINTS_MAS or stars.empty:
        return np.full(len(stars), CONSTANT_ZERO_POINTS_MAS.get(release or "", 0.0))
    from zero_point import zpt

    zpt.load_tables()
    magnitude, colour, wavenumber, pseudocolour, solved = stars.reindex(columns=list(COLUMNS)).to_numpy(float).T
    estimated_wavenumber = estimate_wavenumber(np.nan_to_num(colour, nan=DEFAULT_BP_RP))
    has_six_parameters = (solved == SIX_PARAMETERS) | (
        np.isnan(solved) & np.isnan(wavenumber) & np.isfinite(pseudocolour)
    )
    sin_latitude = to_unit_vectors(stars["ra_deg"].to_numpy(float), stars["dec_deg"].to_numpy(float)) @ ECLIPTIC_POLE
    return zpt.get_zpt(
        np.nan_to_num(magnitude, nan=DEFAULT_G).clip(*G_RANGE),
        np.where(np.isnan(wavenumber), estimated_wavenumber, wavenumber).clip(*WAVENUMBER_RANGE),
        np.where(np.isnan(pseudocolour), estimated_wavenumber, pseudocolour).clip(*PSEUDOCOLOUR_RANGE),
        np.degrees(np.arcsin(sin_latitude.clip(-1, 1))),
        np.where(has_six_parameters, SIX_PARAMETERS, FIVE_PARAMETERS),
    )


def estimate_wavenumber(bp_rp: np.ndarray) -> np.ndarray:
    """Return the effective wavenumber, per micrometre, for the colour `bp_rp` in magnitudes."""
    return 1.76 - 1.61 / np.pi * np.arctan(0.531 * bp_rp)
