"""Compute `sequence_probability`: the probability that a group is one population, and not co-moving field stars."""

import numpy as np

from starhouse_udfs.isochrone_fitting.parameters import EXTINCTION, LOG_AGE, LOG_EXTINCTION_STD, LOG_INCOMPLETENESS
from starhouse_udfs.isochrone_fitting.posterior import Posterior

# The age feature is clipped to this range, outside which it is uninformative. The field is mostly old, so a fit to
# field stars gives an age near the upper bound.
LOG_AGE_FEATURE_RANGE = (8.5, 9.6)
# This is added to A_V, so that its logarithm is finite at A_V = 0.
EXTINCTION_OFFSET_MAG = 0.3
# The log likelihood is averaged over this many draws.
N_LIKELIHOOD_DRAWS = 64
# The intercept of a logistic regression of real clusters against groups of field stars (benchmarks/ages_sequence.py).
INTERCEPT = 20.61
# The coefficients of the same regression, in the order of `compute_features`.
COEFFICIENTS = (3.697, 1.173, -1.763, 2.664, -3.731, 0.683)


def compute_features(posterior: Posterior, draws: np.ndarray) -> np.ndarray:
    """Return the (6,) regression features of a fit with the (n_draws, n_parameters) posterior `draws`.

    For a cluster, the isochrone's likelihood is far above that of the field model, and the differential extinction is
    small relative to A_V. Field stars need an old isochrone with a large differential extinction, and they are
    concentrated at the faint limit.
    """
    medians, total_weight = np.median(draws, axis=0), posterior.total_weight
    log_likelihood_ratio = (
        posterior.evaluate_photometry(draws[:N_LIKELIHOOD_DRAWS])[0].mean() - posterior.field_log_likelihood
    )
    return np.array(
        [
            log_likelihood_ratio / total_weight,
            np.log(total_weight),
            medians[LOG_EXTINCTION_STD],
            np.log(medians[EXTINCTION] + EXTINCTION_OFFSET_MAG),
            np.clip(medians[LOG_AGE], *LOG_AGE_FEATURE_RANGE),
            medians[LOG_INCOMPLETENESS],
        ]
    )


def compute_probability(posterior: Posterior, draws: np.ndarray) -> float:
    """Return the probability that the stars are one population, given the (n_draws, n_parameters) posterior `draws`."""
    log_odds = INTERCEPT + compute_features(posterior, draws) @ COEFFICIENTS
    return float((1 + np.tanh(log_odds / 2)) / 2)
