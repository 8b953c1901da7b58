"""Estimate the binary fraction from the colours of main-sequence stars, given the fitted isochrone.

An unresolved companion moves a star to the red of the single-star sequence at its G. That offset is as small as the
isochrones' errors, so the sequence gets a free correction in colour, which is piecewise linear in G. The errors are
then independent between stars, and every star has weight 1. The posterior is approximated by a normal at its mode.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from starhouse_udfs.isochrone_fitting import components, isochrones, physics
from starhouse_udfs.isochrone_fitting.parameters import (
    BACKGROUND_BP,
    EXTINCTION,
    LOG_AGE,
    LOG_EXTINCTION_STD,
    LOG_FIELD_ODDS,
    LOG_NOISE_FACTOR,
    METALLICITY,
    MODULUS,
)
from starhouse_udfs.isochrone_fitting.posterior import Posterior

# A single star, and the midpoints of 16 equal intervals of the mass ratio, whose distribution is uniform.
MASS_RATIOS = np.r_[0, (np.arange(16) + 0.5) / 16]
# Only stars this much fainter than the turn-off are used. Brighter binaries overlap the single stars.
TURN_OFF_MARGIN_MAG = 1.0
# The fit uses at most this many stars, the brightest of those.
MAX_FITTED_STARS = 1000
# The spacing in G of the nodes of the colour correction.
NODE_SPACING_MAG = 1.0
# The normal prior of the log odds that a star is a binary, as (mean, standard deviation).
LOG_BINARY_ODDS_PRIOR = (float(special.logit(physics.BINARY_FRACTION)), 1.0)
# The normal priors of the logs of factors on three sources of scatter: the models' errors, the differential extinction
# and depth, and the photometric errors. Most of the models' errors are systematic, and go into the colour correction.
LOG_SCATTER_FACTOR_PRIORS = ((-0.5, 0.6), (0.0, 0.5), (0.0, 0.5))
# The prior standard deviation of the colour correction, relative to the models' and the photometric errors.
CORRECTION_PRIOR_FACTOR = 1.5
# The scale of the Cauchy distribution of the field stars' colours about the sequence.
FIELD_COLOUR_SCALE_MAG = 0.3


@dataclass(frozen=True)
class BinaryFit:
    """The result of `fit_binary_fraction`.

    Attributes:
        fractions: (n_draws,) posterior draws of the binary fraction.
        probabilities: (n_stars,) probabilities of a companion. They are the binary fraction for stars outside the
            usable part of the main sequence.
        n_fitted_stars: The number of stars that constrain the fraction.
    """

    fractions: np.ndarray
    probabilities: np.ndarray
    n_fitted_stars: int


@dataclass(frozen=True)
class _ColourModel:
    """The distribution of the colours of stars, given their G.

    Its parameters are the log binary odds, the logs of the three scatter factors, and the correction at each node.

    Attributes:
        residuals: (n_stars, n_ratios) BP-RP minus that of the sequence of each of MASS_RATIOS, in mag.
        abundances: (n_stars, n_ratios) relative numbers of stars at that G, for a binary fraction of one half.
        variances: (n_stars, 3) colour variances of the sources in LOG_SCATTER_FACTOR_PRIORS, in mag^2.
        node_weights: (n_stars, n_nodes) interpolation weights of the colour correction.
        field_densities: (n_stars,) density of field stars per cluster star, per mag.
    """

    residuals: np.ndarray
    abundances: np.ndarray
    variances: np.ndarray
    node_weights: np.ndarray
    field_densities: np.ndarray

    def select_stars(self, indices: np.ndarray) -> _ColourModel:
        """Return the model of the stars at `indices`."""
        return _ColourModel(*(values[indices] for values in vars(self).values()))

    def evaluate(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each star's log likelihood, its (n_stars, n_parameters) gradient, and its binary probability."""
        log_odds, log_factors, corrections = np.split(parameters, [1, 1 + len(LOG_SCATTER_FACTOR_PRIORS)])
        priors = self.abundances * np.exp(log_odds * (MASS_RATIOS > 0))
        priors /= priors.sum(axis=1, keepdims=True)
        variance_terms = self.variances * np.exp(2 * log_factors)
        std = np.sqrt(variance_terms.sum(axis=1, keepdims=True))
        z = (self.residuals - (self.node_weights @ corrections)[:, None]) / std
        densities = priors * np.exp(-0.5 * np.minimum(z * z, 200)) / (np.sqrt(2 * np.pi) * std)
        likelihoods = densities.sum(axis=1) + self.field_densities
        responsibilities = densities / likelihoods[:, None]
        gradients = np.column_stack(
            [
                priors[:, 0] * responsibilities.sum(axis=1) - responsibilities[:, 0],
                (responsibilities * (z * z - 1)).sum(axis=1, keepdims=True) * variance_terms / std**2,
                (responsibilities * z).sum(axis=1, keepdims=True) * self.node_weights / std,
            ]
        )
        return np.log(likelihoods), gradients, 1 - densities[:, 0] / densities.sum(axis=1)


def fit_binary_fraction(
    posterior: Posterior,
    parameters: np.ndarray,
    g: np.ndarray,
    colour: np.ndarray,
    is_counted: np.ndarray,
    standard_normals: np.ndarray,
) -> BinaryFit:
    """Fit the fraction of stars that have a companion of any mass ratio.

    Args:
        posterior: The cluster's posterior.
        parameters: (N_PARAMETERS,) the fitted values.
        g: (n_stars,) ascending G, in mag.
        colour: (n_stars,) BP-RP, in mag, or NaN where it is missing.
        is_counted: (n_stars,) mask of the stars that may constrain the fit.
        standard_normals: (n_draws,) random numbers, which become the draws.
    """
    isochrone = posterior.grid.interpolate_isochrone(parameters[LOG_AGE], parameters[METALLICITY])
    primaries = isochrone[: isochrones.find_turn_off_index(isochrone) + 1]
    absolute_g, intrinsic_colour = physics.add_companion_light(isochrone, primaries, MASS_RATIOS[:, None])
    sequence_g, sequence_colour = physics.apply_extinction(
        absolute_g + parameters[MODULUS], intrinsic_colour, parameters[EXTINCTION]
    )
    # A pre-main-sequence isochrone doubles back in G, and interpolation requires a strictly monotonic one.
    sequence_g = np.minimum.accumulate(sequence_g, axis=1) - 1e-4 * np.arange(len(primaries))
    is_usable = ~np.isnan(colour) & (g > sequence_g[0, -1] + TURN_OFF_MARGIN_MAG) & (g < sequence_g[-1, 0])
    fitted_indices = np.flatnonzero(is_counted[is_usable])[:MAX_FITTED_STARS]

    def interpolate_sequence(values: np.ndarray, at_g: np.ndarray, ratio_index: int = 0) -> np.ndarray:
        return np.interp(-at_g, -sequence_g[ratio_index], values)

    usable_g, nodes = g[is_usable], np.arange(sequence_g[0, -1], posterior.g_limit + NODE_SPACING_MAG, NODE_SPACING_MAG)
    counts = physics.compute_cumulative_count(primaries[:, isochrones.LOG_MASS])
    luminosity_functions = np.gradient(counts) / -np.gradient(sequence_g, axis=1) + 1e-12
    luminosity_functions[1:] /= len(MASS_RATIOS) - 1
    model_colours, abundances = (
        np.column_stack([interpolate_sequence(values, usable_g, index) for index, values in enumerate(sequences)])
        for sequences in (sequence_colour, luminosity_functions)
    )
    variances = _compute_colour_variances(posterior, parameters, sequence_g[0], sequence_colour[0], intrinsic_colour[0])
    residuals = colour[is_usable, None] - model_colours
    field_densities = FIELD_COLOUR_SCALE_MAG / np.pi / (FIELD_COLOUR_SCALE_MAG**2 + residuals[:, 0] ** 2)
    model = _ColourModel(
        residuals,
        abundances,
        np.column_stack([interpolate_sequence(variance, usable_g) for variance in variances]),
        np.maximum(1 - np.abs(usable_g[:, None] - nodes) / NODE_SPACING_MAG, 0),
        np.exp(parameters[LOG_FIELD_ODDS]) * field_densities,
    )
    correction_stds = CORRECTION_PRIOR_FACTOR * np.sqrt(interpolate_sequence(variances[0] + variances[2], nodes))
    priors = [LOG_BINARY_ODDS_PRIOR, *LOG_SCATTER_FACTOR_PRIORS, *((0, std) for std in correction_stds)]
    mode, log_odds_std = _find_mode(model.select_stars(fitted_indices), *np.transpose(priors))

    probabilities = np.full(len(g), special.expit(mode[0]))
    probabilities[is_usable] = model.evaluate(mode)[2]
    return BinaryFit(special.expit(mode[0] + log_odds_std * standard_normals), probabilities, len(fitted_indices))


def _compute_colour_variances(
    posterior: Posterior, parameters: np.ndarray, g: np.ndarray, colour: np.ndarray, intrinsic_colour: np.ndarray
) -> np.ndarray:
    """Return the (3, n_points) variances of BP-RP at fixed G, at the observed points (`g`, `colour`) of single stars.

    The rows are the sources in LOG_SCATTER_FACTOR_PRIORS.
    """
    slope = np.clip(np.gradient(colour) / np.gradient(g), 0, 1)
    g_variance, colour_variance = components.compute_model_variances(
        parameters[LOG_AGE], np.arange(len(g)), intrinsic_colour
    )
    reddening_std = np.exp(parameters[LOG_EXTINCTION_STD]) * (
        physics.REDDENING_RATIO - slope * physics.G_EXTINCTION_RATIO
    )
    # The photometric variance is the part of the components' variance that depends on the noise parameters.
    noiseless_parameters = parameters.copy()
    noiseless_parameters[[LOG_NOISE_FACTOR, BACKGROUND_BP]] = -np.inf, np.inf
    noisy, noiseless = (
        posterior.observe_components(values)[components.COLOUR_VARIANCE, : len(g)]
        for values in (parameters, noiseless_parameters)
    )
    return np.array(
        [
            colour_variance + slope**2 * g_variance,
            reddening_std**2 + (slope * posterior.prior.parallax.depth_mag) ** 2,
            np.maximum(noisy - noiseless, 0),
        ]
    )


def _find_mode(model: _ColourModel, prior_means: np.ndarray, prior_stds: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the mode of the posterior, and the marginal standard deviation of the log binary odds."""

    def compute_loss(standardised: np.ndarray) -> tuple[float, np.ndarray]:
        log_likelihoods, gradients, _ = model.evaluate(prior_means + prior_stds * standardised)
        loss = standardised @ standardised / 2 - log_likelihoods.sum()
        return loss, standardised - prior_stds * gradients.sum(axis=0)

    start = np.zeros(len(prior_means))
    result = optimize.minimize(compute_loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6})
    mode = prior_means + prior_stds * result.x
    # The outer product of the stars' gradients estimates the Fisher information.
    gradients = model.evaluate(mode)[1] * prior_stds
    covariance = np.linalg.inv(gradients.T @ gradients + np.eye(len(mode)))
    return mode, float(prior_stds[0] * np.sqrt(covariance[0, 0]))
