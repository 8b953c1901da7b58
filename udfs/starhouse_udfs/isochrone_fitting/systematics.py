"""The systematic errors of the isochrones and of the extinction law, which no number of stars reduces.

The sampler fits the parameters of the model. A true value is the model's value plus a normal error, whose standard
deviations are calibrated against published values (benchmarks/ages.py).
"""

from collections.abc import Mapping

import numpy as np

from starhouse_udfs.isochrone_fitting.parameters import EXTINCTION, LOG_AGE, METALLICITY, MODULUS

# The interpolation nodes of AGE_ERRORS_DEX.
AGE_ERROR_LOG_AGES = (6.9, 7.3, 8.0, 8.6, 9.2)
# The error of log age. It is largest for the youngest pre-main-sequence stars, and peaks again near 100 Myr, where
# few clusters have giants and rotation changes the turn-off as much as age does.
AGE_ERRORS_DEX = (0.24, 0.09, 0.115, 0.07, 0.06)
# The error of A_V without dust, due to the colours of the isochrones.
EXTINCTION_ERROR_MAG = 0.05
# The relative error of A_V, due to variations of the extinction law.
EXTINCTION_RELATIVE_ERROR = 0.055
# The error of a distance modulus that only the photometry constrains, without dust.
MODULUS_ERROR_MAG = 0.08
# That error increases in quadrature by this much for each mag of A_V.
MODULUS_ERROR_PER_EXTINCTION = 0.03
# The interpolation nodes of MODULUS_ERROR_FRACTIONS.
MODULUS_ERROR_MODULI_MAG = (11.0, 12.5)
# The fraction of the photometric error that applies. The parallax determines the distance of a nearby cluster.
MODULUS_ERROR_FRACTIONS = (0.3, 1.0)
# The interpolation nodes of METALLICITY_ERRORS_DEX.
METALLICITY_ERROR_NODES_DEX = (-1.6, -0.8)
# The error of [M/H]. The colours of metal-poor stars depend only weakly on it.
METALLICITY_ERRORS_DEX = (0.3, 0.125)


def compute_metallicity_error(metallicity: np.ndarray | float) -> np.ndarray:
    """Return the systematic error of [M/H] at `metallicity`, both in dex."""
    return np.asarray(np.interp(metallicity, METALLICITY_ERROR_NODES_DEX, METALLICITY_ERRORS_DEX))


def compute_systematic_errors(parameters: np.ndarray) -> np.ndarray:
    """Return the (n, N_ISOCHRONE_PARAMETERS) standard deviations for the (n, N_PARAMETERS) `parameters`."""
    extinction = parameters[:, EXTINCTION]
    modulus_fraction = np.interp(parameters[:, MODULUS], MODULUS_ERROR_MODULI_MAG, MODULUS_ERROR_FRACTIONS)
    return np.column_stack(
        [
            np.interp(parameters[:, LOG_AGE], AGE_ERROR_LOG_AGES, AGE_ERRORS_DEX),
            np.hypot(EXTINCTION_ERROR_MAG, EXTINCTION_RELATIVE_ERROR * extinction),
            modulus_fraction * np.hypot(MODULUS_ERROR_MAG, MODULUS_ERROR_PER_EXTINCTION * extinction),
            compute_metallicity_error(parameters[:, METALLICITY]),
        ]
    )


def add_systematic_errors(
    draws: np.ndarray, known_values: Mapping[int, tuple[float, float]], rng: np.random.Generator
) -> np.ndarray:
    """Draw true values, given the model's values.

    Args:
        draws: (n_draws, N_PARAMETERS) posterior draws.
        known_values: The user's (value, error) by parameter index. Each measures the true value, so it is combined
            with the model's value by inverse-variance weighting.
        rng: The source of the errors.

    Returns:
        (n_draws, N_ISOCHRONE_PARAMETERS) draws, which may be outside the support of the prior.
    """
    stds = compute_systematic_errors(draws)
    means = draws[:, : stds.shape[1]].copy()
    for index, (value, error) in known_values.items():
        gain = stds[:, index] ** 2 / (stds[:, index] ** 2 + error**2)
        means[:, index] += gain * (value - means[:, index])
        stds[:, index] = np.sqrt(gain) * error
    return rng.normal(means, stds)
