"""Estimate the slope of the mass function from the magnitudes of main-sequence stars, given the fitted isochrone."""

import numpy as np
from scipy import special

from starhouse_udfs.isochrone_fitting import components, isochrones, physics
from starhouse_udfs.isochrone_fitting.cluster_mass import COMPLETENESS_LIMIT_MAG
from starhouse_udfs.isochrone_fitting.parameters import (
    LOG_AGE,
    LOG_INCOMPLETENESS,
    LOG_INCOMPLETENESS_SCALE,
    METALLICITY,
    SLOPE_OFFSET,
)
from starhouse_udfs.isochrone_fitting.posterior import BRIGHT_G_MAG, Posterior

# The slopes at which the posterior is evaluated. dN/dm is proportional to m^-slope.
SLOPES, SLOPE_STEP = np.linspace(-3, 7, 201, retstep=True)
# The standard deviation of the slope's prior, which is centred on Kroupa's slope.
SLOPE_PRIOR_STD = 1.5
# Equally probable log odds that a star at the faint limit is missing. Many samples are complete to a cut in G.
LOG_INCOMPLETENESS_VALUES = np.array([-8, -8, -8, -8, -3, -2, -1, 0, 1, 2])
# The number of bins of G.
N_BINS = 32


def sample_slope(
    posterior: Posterior, parameters: np.ndarray, g: np.ndarray, rng: np.random.Generator, n_draws: int
) -> tuple[np.ndarray, int]:
    """Sample the slope of the primaries' mass function between BREAK_MASS_MSUN and the turn-off.

    Every star has weight 1, and the incompleteness towards the faint limit is marginalised.

    Args:
        posterior: The cluster's posterior.
        parameters: (N_PARAMETERS,) the fitted values.
        g: (n_stars,) G of the members on the sequence, in mag.
        rng: The source of the draws.
        n_draws: The number of draws.

    Returns:
        The (n_draws,) draws, and the number of stars that constrain them.
    """
    kroupa_parameters = parameters.copy()
    kroupa_parameters[[SLOPE_OFFSET, LOG_INCOMPLETENESS]] = 0, -np.inf
    mixture = posterior.observe_components(kroupa_parameters).astype(float)
    model_g, log_mass = mixture[components.MAGNITUDE], mixture[components.LOG_PRIMARY_MASS]
    isochrone = posterior.grid.interpolate_isochrone(parameters[LOG_AGE], parameters[METALLICITY])
    turn_off_index = isochrones.find_turn_off_index(isochrone)
    break_g = np.interp(np.log10(physics.BREAK_MASS_MSUN), log_mass[:turn_off_index], model_g[:turn_off_index])
    min_g = max(model_g[turn_off_index - 1], BRIGHT_G_MAG[-1])
    max_g = min(break_g, posterior.g_limit, COMPLETENESS_LIMIT_MAG)

    log_posterior = -0.5 * ((SLOPES - physics.HIGH_MASS_SLOPE) / SLOPE_PRIOR_STD) ** 2
    n_stars = int(np.count_nonzero((g >= min_g) & (g < max_g)))
    if n_stars:
        observed_counts, edges = np.histogram(g, N_BINS, (min_g, max_g))
        cdfs = special.ndtr((edges[:, None] - model_g) / np.sqrt(mixture[components.MAGNITUDE_VARIANCE]))
        counts = mixture[components.COUNT] * 10 ** np.outer(physics.HIGH_MASS_SLOPE - SLOPES, log_mass)
        limit_offsets = ((edges[1:] + edges[:-1]) / 2 - posterior.g_limit) / np.exp(
            parameters[LOG_INCOMPLETENESS_SCALE]
        )
        completeness = special.expit(-LOG_INCOMPLETENESS_VALUES[:, None, None] - limit_offsets)
        # The axes are the incompleteness, the slope and the bin.
        expected_counts = completeness * (counts @ np.diff(cdfs, axis=0).T + 1e-30)
        log_probabilities = np.log(expected_counts / expected_counts.sum(axis=2, keepdims=True))
        log_posterior += special.logsumexp(log_probabilities @ observed_counts, axis=0)
    slopes = rng.choice(SLOPES, n_draws, p=special.softmax(log_posterior))
    return slopes + SLOPE_STEP * rng.uniform(-0.5, 0.5, n_draws), n_stars
