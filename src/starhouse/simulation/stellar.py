"""Approximate photometry of field stars: a main sequence, a giant branch and a dust layer."""

import numpy as np

# The main sequence, as pairs of absolute G and BP-RP.
_MAGNITUDE, _COLOUR = np.array(
    [
        (-4.0, -0.40),
        (-1.0, -0.22),
        (1.0, -0.03),
        (2.5, 0.38),
        (3.5, 0.60),
        (4.7, 0.82),
        (6.0, 1.10),
        (7.5, 1.65),
        (9.0, 2.15),
        (10.5, 2.60),
        (12.0, 3.10),
        (14.0, 3.90),
        (16.0, 4.70),
    ]
).T

# The cumulative luminosity function on a grid of absolute G. The interpolated values are log10 of the number of stars
# per magnitude, up to a constant.
_MAGNITUDE_GRID = np.linspace(-4, 16, 401)
_LUMINOSITY_CDF = np.cumsum(
    10 ** np.interp(_MAGNITUDE_GRID, [-4, -1, 1, 2, 4, 7, 11, 16], [-3, -1, 0.1, 0.15, 0.9, 1, 1.5, 0.9])
)
_LUMINOSITY_CDF = (_LUMINOSITY_CDF - _LUMINOSITY_CDF[0]) / (_LUMINOSITY_CDF[-1] - _LUMINOSITY_CDF[0])

MEAN_MASS_MSUN = 0.5  # of a star
REDDENING_PER_EXTINCTION = 0.53  # E(BP-RP) / A_G
G_PER_V_EXTINCTION = 0.83  # A_G / A_V
_DUST_MAG_PER_PC = 0.7e-3  # A_G per parsec in the Galactic plane
_DUST_HEIGHT_PC = 120.0  # exponential scale height


def compute_extinction_mag(distance_pc: np.ndarray | float, sin_b: np.ndarray | float) -> np.ndarray:
    """Return A_G, the integral of the dust density to `distance_pc` at a Galactic latitude with sine `sin_b`."""
    scale_length_pc = _DUST_HEIGHT_PC / np.maximum(np.abs(sin_b), 1e-9)
    return -_DUST_MAG_PER_PC * scale_length_pc * np.expm1(-distance_pc / scale_length_pc)


def compute_apparent_modulus_mag(distance_pc: np.ndarray | float, extinction: np.ndarray | float) -> np.ndarray:
    """Return the apparent minus the absolute magnitude: the distance modulus plus `extinction`, in magnitudes."""
    return 5 * np.log10(distance_pc / 10) + extinction


def compute_fraction_brighter(magnitude: np.ndarray | float) -> np.ndarray:
    """Return the fraction of stars that are brighter than the absolute G `magnitude`."""
    return np.asarray(np.interp(magnitude, _MAGNITUDE_GRID, _LUMINOSITY_CDF))


def draw_magnitudes(rng: np.random.Generator, magnitude_limits: np.ndarray) -> np.ndarray:
    """Draw an absolute G from the luminosity function truncated at each of `magnitude_limits` (n,)."""
    return np.minimum(
        np.interp(
            compute_fraction_brighter(magnitude_limits) * rng.random(len(magnitude_limits)),
            _LUMINOSITY_CDF,
            _MAGNITUDE_GRID,
        ),
        magnitude_limits,
    )


def compute_colour(magnitude: np.ndarray, is_giant: np.ndarray) -> np.ndarray:
    """Return the unreddened BP-RP (n,) of dwarfs and giants with the absolute G `magnitude` (n,)."""
    return np.where(
        is_giant,
        np.interp(magnitude, [-4, -1, 0.5, 3], [2.6, 1.6, 1.2, 1.05]),
        np.interp(magnitude, _MAGNITUDE, _COLOUR),
    )
