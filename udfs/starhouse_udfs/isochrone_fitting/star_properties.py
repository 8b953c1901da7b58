"""Estimate each star's mass, unreddened photometry and class from the fitted population."""

import numpy as np
import pandas as pd

from starhouse_udfs.isochrone_fitting import components, isochrones, physics
from starhouse_udfs.isochrone_fitting.components import COMPONENT_TYPES
from starhouse_udfs.isochrone_fitting.parameters import EXTINCTION, LOG_AGE, LOG_INCOMPLETENESS, METALLICITY, MODULUS
from starhouse_udfs.isochrone_fitting.posterior import Posterior

# A star is off the sequence if it is more than this many standard deviations from every single star and binary.
OFF_SEQUENCE_SIGMAS = 4.0
# This is added in quadrature to the standard deviation in G, to cover the gaps between the sequences of binaries.
MAGNITUDE_TOLERANCE_MAG = 0.08
# This is added in quadrature to the standard deviation in BP-RP, for the same reason.
COLOUR_TOLERANCE_MAG = 0.02
# A star with no colour gets this colour variance, so that G alone determines its mass.
MISSING_COLOUR_VARIANCE = 1e6
# The maximum number of stars in one matrix of distances to the components.
STARS_PER_BATCH = 500
# The class of a star on the sequence, by the type of its most probable component.
CLASSES_BY_COMPONENT_TYPE = {
    isochrones.DWARF: "main sequence",
    isochrones.SUBGIANT: "subgiant",
    isochrones.RED_GIANT: "giant",
    isochrones.HELIUM_BURNING: "giant",
    isochrones.ASYMPTOTIC_GIANT: "giant",
    components.HORIZONTAL_BRANCH: "horizontal branch",
}
# A white dwarf's absolute G exceeds this polynomial in BP-RP, which is about 1.5 mag above the cooling sequence.
WHITE_DWARF_BOUNDARY_MAG = np.polynomial.Polynomial((10.0, 3.0))
# A blue straggler's absolute G, minus that of the turn-off, is in this range.
STRAGGLER_OFFSET_RANGE_MAG = (-3.5, 0.5)


def estimate_star_properties(
    posterior: Posterior, parameters: np.ndarray, g: np.ndarray, colour: np.ndarray
) -> pd.DataFrame:
    """Compare each star with the mixture of the fitted population.

    Args:
        posterior: The cluster's posterior.
        parameters: (N_PARAMETERS,) the fitted values.
        g: (n_stars,) G, in mag.
        colour: (n_stars,) BP-RP, in mag, or NaN where it is missing.

    Returns:
        One row per star: `mass_msun` (of the primary, NaN if off the sequence), `is_off_sequence`, `absolute_g_mag`,
        `intrinsic_bp_rp_mag` and `stellar_class`. Without a colour, the last three are null.
    """
    complete_parameters = parameters.copy()
    complete_parameters[LOG_INCOMPLETENESS] = -np.inf
    mixture = posterior.observe_components(complete_parameters)
    is_sequence = (COMPONENT_TYPES != components.BLUE_STRAGGLER) & (mixture[components.COUNT] > 0)
    stars = np.c_[g, np.nan_to_num(colour), MISSING_COLOUR_VARIANCE * np.isnan(colour)].astype(np.float32)
    batches = np.array_split(stars, 1 + len(stars) // STARS_PER_BATCH)
    masses_msun, min_chi_squared, best_indices = map(
        np.concatenate, zip(*(_match_components(mixture[:, is_sequence], batch) for batch in batches), strict=True)
    )
    is_off_sequence = min_chi_squared > OFF_SEQUENCE_SIGMAS**2

    absolute_g, intrinsic_colour = physics.remove_extinction(g - parameters[MODULUS], colour, parameters[EXTINCTION])
    isochrone = posterior.grid.interpolate_isochrone(parameters[LOG_AGE], parameters[METALLICITY])
    turn_off = isochrone[isochrones.find_turn_off_index(isochrone)]
    is_above_turn_off = pd.Series(absolute_g - turn_off[isochrones.G]).between(*STRAGGLER_OFFSET_RANGE_MAG)
    is_straggler = is_above_turn_off & (intrinsic_colour < turn_off[isochrones.BP] - turn_off[isochrones.RP])
    stellar_classes = (
        pd.Series(COMPONENT_TYPES[is_sequence][best_indices])
        .map(CLASSES_BY_COMPONENT_TYPE)
        .mask(is_off_sequence, "other")
        .mask(is_off_sequence & is_straggler, "blue straggler")
        .mask(is_off_sequence & (absolute_g > WHITE_DWARF_BOUNDARY_MAG(intrinsic_colour)), "white dwarf")
        .mask(np.isnan(colour))
    )
    return pd.DataFrame(
        {
            "mass_msun": np.where(is_off_sequence, np.nan, masses_msun.astype(float)),
            "is_off_sequence": is_off_sequence,
            "absolute_g_mag": absolute_g,
            "intrinsic_bp_rp_mag": intrinsic_colour,
            "stellar_class": stellar_classes,
        }
    )


def _match_components(mixture: np.ndarray, stars: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each star's probability-weighted mass, minimum chi squared and most probable component.

    Args:
        mixture: (N_PROPERTIES, n_components) observed components.
        stars: (n_stars, 3) G, BP-RP and an additional colour variance.
    """
    g_variance = mixture[components.MAGNITUDE_VARIANCE] + MAGNITUDE_TOLERANCE_MAG**2
    colour_slope = mixture[components.COVARIANCE] / g_variance
    colour_variance = mixture[components.COLOUR_VARIANCE] + COLOUR_TOLERANCE_MAG**2 - colour_slope**2 * g_variance
    # The bivariate normal is the density of G times that of the colour given G.
    g_offsets = stars[:, :1] - mixture[components.MAGNITUDE]
    colour_offsets = stars[:, 1:2] - mixture[components.COLOUR] - colour_slope * g_offsets
    colour_variances = colour_variance + stars[:, 2:]
    chi_squared = g_offsets**2 / g_variance + colour_offsets**2 / colour_variances
    min_chi_squared = chi_squared.min(axis=1)
    # The lower bound on the exponent avoids denormal numbers, which are slow.
    weights = np.exp(np.maximum((min_chi_squared[:, None] - chi_squared) / 2, -40))
    weights *= mixture[components.COUNT] / np.sqrt(g_variance * colour_variances)
    masses_msun = np.einsum("sc,c->s", weights, 10 ** mixture[components.LOG_PRIMARY_MASS]) / weights.sum(axis=1)
    return masses_msun, min_chi_squared, weights.argmax(axis=1)
