"""The initial mass function, unresolved companions and extinction, shared by the fit and the simulator."""

import numpy as np

from starhouse_udfs.isochrone_fitting.isochrones import BP, LOG_MASS, RP, G

# The mass at which the slope of the initial mass function changes (Kroupa 2001).
BREAK_MASS_MSUN = 0.5
# Below the break, dN/dm is proportional to m^-LOW_MASS_SLOPE (Kroupa 2001).
LOW_MASS_SLOPE = 1.3
# Above the break, dN/dm is proportional to m^-HIGH_MASS_SLOPE (Kroupa 2001).
HIGH_MASS_SLOPE = 2.3
# The lower limit of the mass function.
MIN_MASS_MSUN = 0.08
# The fraction of stars that have an unresolved companion. The mass ratio is uniform from 0 to 1.
BINARY_FRACTION = 0.35

# ESA's extinction law for EDR3 (after Fitzpatrick et al. 2019). A band's extinction over A_0, the extinction at 550 nm,
# is a polynomial in the unreddened colour X and A_0. The columns are G, BP and RP.
_EXTINCTION_LAW = np.array(
    [
        (0.995970, 1.153632, 0.663208),  # 1
        (-0.159726, -0.0814013, -0.0179847),  # X
        (0.0122381, -0.0360130, 0.000493769),  # X^2
        (0.000907266, 0.0192144, -0.00267994),  # X^3
        (-0.0377160, -0.0223975, -0.00651422),  # A
        (0.00151347, 0.000840563, 3.30180e-5),  # A^2
        (-2.52365e-5, -1.31018e-5, 1.57894e-6),  # A^3
        (0.0114523, 0.00660124, -7.98009e-5),  # X A
        (-0.000936915, -0.000882248, 0.000255680),  # X^2 A
        (-0.000260297, -0.000111216, 1.10477e-5),  # X A^2
    ]
)
# The interpolation nodes, in A_V, of A0_RATIOS.
A0_RATIO_EXTINCTIONS_MAG = (0.5, 2.5)
# A_0 / A_V, calibrated so that A_V is on the scale of published cluster catalogues (benchmarks/ages.py). Behind heavy
# dust the law requires more A_0 for a given reddening than the fixed coefficients that several of them use.
A0_RATIOS = (1.0, 1.1)
# The unreddened BP-RP is clipped to this range before the extinction law is evaluated.
LAW_COLOUR_RANGE_MAG = (-0.06, 2.5)
# A_G / A_V of a typical star. It converts the differential extinction within a cluster to a spread in G.
G_EXTINCTION_RATIO = 0.8
# E(BP-RP) / A_V of a typical star. It converts the differential extinction to a spread in colour.
REDDENING_RATIO = 0.43
# Interpolation between this many colours inverts the extinction law to 0.001 mag.
N_DEREDDENING_NODES = 128


def compute_extinction_ratios(extinction: np.ndarray | float) -> np.ndarray:
    """Return A_G / A_V and E(BP-RP) / A_V as cubics in the unreddened colour X, for each A_V in `extinction` (mag).

    The result has the shape (..., 2, 4), with the coefficients of X^0 to X^3 along the last axis.
    """
    a0_ratio = np.asarray(np.interp(extinction, A0_RATIO_EXTINCTIONS_MAG, A0_RATIOS))[..., None]
    a, k = a0_ratio * np.asarray(extinction)[..., None], _EXTINCTION_LAW @ ((1, 0), (0, 1), (0, -1))
    terms = [k[0] + a * (k[4] + a * (k[5] + a * k[6])), k[1] + a * (k[7] + a * k[9]), k[2] + a * k[8], k[3] + 0 * a]
    return a0_ratio[..., None] * np.stack(terms, axis=-1)


def apply_extinction(
    g: np.ndarray, colour: np.ndarray, extinction: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the observed G and BP-RP, given the unreddened `g` and `colour` and the A_V `extinction`, all in mag."""
    cubics = np.asarray(extinction)[..., None, None] * compute_extinction_ratios(extinction)
    x = np.clip(colour, *LAW_COLOUR_RANGE_MAG)[..., None]
    offsets = cubics[..., 0] + x * (cubics[..., 1] + x * (cubics[..., 2] + x * cubics[..., 3]))
    return g + offsets[..., 0], colour + offsets[..., 1]


def remove_extinction(g: np.ndarray, colour: np.ndarray, extinction: float) -> tuple[np.ndarray, np.ndarray]:
    """Invert `apply_extinction` by interpolation. The result is NaN where `colour` is NaN."""
    nodes = np.linspace(*LAW_COLOUR_RANGE_MAG, N_DEREDDENING_NODES)
    g_extinction, reddened_nodes = apply_extinction(np.zeros_like(nodes), nodes, extinction)
    reddening = np.interp(colour, reddened_nodes, reddened_nodes - nodes)
    return g - np.interp(colour, reddened_nodes, g_extinction), colour - reddening


def _integrate_mass_function(log_mass: np.ndarray, order: int) -> np.ndarray:
    """Integrate m^order dN/dm from MIN_MASS_MSUN to each 10^log_mass solar masses."""
    relative_mass = 10 ** np.asarray(log_mass, float) / BREAK_MASS_MSUN
    low_exponent, high_exponent = order + 1 - LOW_MASS_SLOPE, order + 1 - HIGH_MASS_SLOPE
    below_break = (
        np.minimum(relative_mass, 1) ** low_exponent - (MIN_MASS_MSUN / BREAK_MASS_MSUN) ** low_exponent
    ) / low_exponent
    return BREAK_MASS_MSUN**order * (below_break + (np.maximum(relative_mass, 1) ** high_exponent - 1) / high_exponent)


def compute_cumulative_count(log_mass: np.ndarray) -> np.ndarray:
    """Return the number of primaries with an initial mass below 10^log_mass solar masses, in a fixed normalisation."""
    return _integrate_mass_function(log_mass, 0)


def compute_cumulative_mass(log_mass: np.ndarray, binary_fraction: float = BINARY_FRACTION) -> np.ndarray:
    """Return the mass, in solar masses, of the primaries of `compute_cumulative_count` and their companions."""
    return _integrate_mass_function(log_mass, 1) * (1 + binary_fraction / 2)


def add_companion_light(
    isochrone: np.ndarray, primaries: np.ndarray, mass_ratio: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the combined absolute G and BP-RP, in mag, of unresolved binaries.

    Args:
        isochrone: (n_points, 4) points that give the companions' magnitudes. A companion below its mass range adds
            no flux.
        primaries: (..., 4) points with the columns LOG_MASS, G, BP and RP.
        mass_ratio: The companion's mass over the primary's, broadcast against the primaries. 0 is a single star.
    """
    log_mass = primaries[..., LOG_MASS] + np.log10(np.maximum(mass_ratio, 1e-9))
    g, bp, rp = (
        -2.5
        * np.log10(
            10 ** (-0.4 * primaries[..., band])
            + 10 ** (-0.4 * np.interp(log_mass, isochrone[:, LOG_MASS], isochrone[:, band], left=np.inf))
        )
        for band in (G, BP, RP)
    )
    return g, bp - rp
