"""The likelihood of one cluster's population parameters, given its members' photometry."""

import numpy as np

from starhouse_udfs.isochrone_fitting import components, likelihood, physics
from starhouse_udfs.isochrone_fitting.parameters import (
    BACKGROUND_BP,
    BRANCH_POSITION,
    EXTINCTION,
    HOT_COLOUR_OFFSET,
    LOG_AGE,
    LOG_EXTINCTION_STD,
    LOG_FIELD_ODDS,
    LOG_INCOMPLETENESS,
    LOG_INCOMPLETENESS_SCALE,
    LOG_NOISE_FACTOR,
    METALLICITY,
    MODULUS,
    SLOPE_OFFSET,
)
from starhouse_udfs.isochrone_fitting.priors import Prior
from starhouse_udfs.isochrone_fitting.systematics import compute_systematic_errors
from starhouse_udfs.kernels import simd

# The brightest stars constrain the age, and this many have weight 1. The star of brightness rank n beyond them has the
# weight FULL_WEIGHT_STARS / n, since the models' errors along the lower main sequence do not average out.
FULL_WEIGHT_STARS = 40
# The likelihood is evaluated at no more than this many stars.
MAX_EVALUATED_STARS = 192
# A larger cluster is divided into strips of G, each of which is represented by this many quantiles of colour.
STARS_PER_STRIP = 8
# The interpolation nodes, in G, of BRIGHT_COMPLETENESS.
BRIGHT_G_MAG = (2.0, 4.0, 6.0)
# The fraction of bright stars that a member list contains. Saturation degrades their astrometry.
BRIGHT_COMPLETENESS = (0.01, 0.25, 1.0)
# The slope of the luminosity function of the field stars among the members.
FIELD_SLOPE_DEX_PER_MAG = 0.3
# The scale of those field stars' distribution in BP-RP.
FIELD_COLOUR_SCALE_MAG = 0.5
# The interpolation nodes of LOG_MASS_CUTOFFS.
MASS_CUTOFF_LOG_AGES = (9.7, 10.0)
# log10 of the mass, in solar masses, above which clusters are rare. Only globular clusters commonly exceed 30,000.
LOG_MASS_CUTOFFS = (4.5, 6.7)
# Above the cutoff, the prior decreases as this power of the mass.
MASS_CUTOFF_EXPONENT = 3.0
# The mass of a population, in solar masses, in the normalisation of `physics.compute_cumulative_count`.
UNIT_POPULATION_MASS_MSUN = float(physics.compute_cumulative_mass(np.zeros(())))


def select_representative_stars(colour: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Select at most MAX_EVALUATED_STARS stars by stratified sampling in magnitude and colour.

    Args:
        colour: (n_stars,) BP-RP in mag, in ascending order of G.
        weights: (n_stars,) non-increasing likelihood weights.

    Returns:
        The ascending indices of the selected stars, and their weights, which have the same sum as `weights`.
    """
    if len(weights) <= MAX_EVALUATED_STARS:
        return np.arange(len(weights)), weights
    # The first n stars are all selected, and the others share the remaining slots in proportion to their weights.
    candidates = np.arange(0, MAX_EVALUATED_STARS, STARS_PER_STRIP)
    slot_weights = np.cumsum(weights[::-1])[::-1][candidates] / (MAX_EVALUATED_STARS - candidates)
    n_kept = candidates[np.argmax(np.r_[weights[candidates[:-1]] <= slot_weights[:-1], True])]
    slot_weight, n_slots = slot_weights[n_kept // STARS_PER_STRIP], MAX_EVALUATED_STARS - n_kept
    strips = (np.cumsum(weights[n_kept:]) - weights[n_kept:] / 2) // (slot_weight * STARS_PER_STRIP)
    order = n_kept + np.lexsort((colour[n_kept:], strips))
    sampled = order[np.searchsorted(np.cumsum(weights[order]), (np.arange(n_slots) + 0.5) * slot_weight)]
    return np.r_[np.arange(n_kept), np.sort(sampled)], np.r_[weights[:n_kept], np.full(n_slots, slot_weight)]


class Posterior:
    """The posterior of one cluster. Unless stated, `parameters` has the shape (n_models, N_PARAMETERS).

    Args:
        prior: The cluster's prior.
        g: (n_stars,) ascending G, in mag. The last value is the faint limit.
        colour: (n_stars,) BP-RP, in mag.
    """

    def __init__(self, prior: Prior, g: np.ndarray, colour: np.ndarray) -> None:
        self.prior, self.grid, self.g_limit = prior, prior.grid, float(g[-1])
        weights = np.minimum(1, FULL_WEIGHT_STARS / np.arange(1, len(g) + 1))
        bin_centres = (np.arange(int((self.g_limit + 2) * likelihood.BINS_PER_MAG)) + 0.5) / likelihood.BINS_PER_MAG
        bin_weights = np.interp(bin_centres, g, weights) * np.interp(bin_centres, BRIGHT_G_MAG, BRIGHT_COMPLETENESS)
        self._weights_by_magnitude = bin_weights.astype(np.float32)

        selected, weights = select_representative_stars(colour, weights)
        field_counts = 10 ** (FIELD_SLOPE_DEX_PER_MAG * bin_centres) * bin_weights / likelihood.BINS_PER_MAG
        # The field's colours follow Student's t with two degrees of freedom.
        colour_offsets = (colour[selected] - np.median(colour)) / FIELD_COLOUR_SCALE_MAG
        field_density = (2 + colour_offsets**2) ** -1.5 / FIELD_COLOUR_SCALE_MAG
        field_density *= 10 ** (FIELD_SLOPE_DEX_PER_MAG * g[selected]) / field_counts[bin_centres < self.g_limit].sum()
        self.total_weight, self.field_log_likelihood = float(weights.sum()), float(np.log(field_density) @ weights)
        self._stars = simd.to_blocks(np.c_[g[selected], colour[selected], weights, field_density].astype(np.float32))
        self._stars[:, likelihood.STAR_WEIGHT] = simd.to_weight_blocks(weights)

    def _build_models(self, parameters: np.ndarray) -> np.ndarray:
        """Convert `parameters` to the columns that the kernels in `likelihood` require."""
        grid = self.grid
        columns = {
            likelihood.METALLICITY_POSITION: np.interp(
                parameters[:, METALLICITY], grid.metallicities, np.arange(len(grid.metallicities))
            ),
            likelihood.AGE_POSITION: np.interp(parameters[:, LOG_AGE], grid.log_ages, np.arange(len(grid.log_ages))),
            likelihood.MODULUS: parameters[:, MODULUS],
            likelihood.DEPTH_VARIANCE: self.prior.parallax.depth_mag**2,
            likelihood.EXTINCTION: parameters[:, EXTINCTION],
            likelihood.EXTINCTION_VARIANCE: np.exp(2 * parameters[:, LOG_EXTINCTION_STD]),
            likelihood.SLOPE_OFFSET: parameters[:, SLOPE_OFFSET] * np.log(10),
            likelihood.G_LIMIT: self.g_limit,
            likelihood.LOG_INCOMPLETENESS: parameters[:, LOG_INCOMPLETENESS],
            likelihood.INCOMPLETENESS_RATE: np.exp(-parameters[:, LOG_INCOMPLETENESS_SCALE]),
            likelihood.NOISE_FACTOR: np.exp(parameters[:, LOG_NOISE_FACTOR]),
            likelihood.BACKGROUND_BP: parameters[:, BACKGROUND_BP],
            likelihood.BRANCH_POSITION: parameters[:, BRANCH_POSITION],
            likelihood.HOT_COLOUR_OFFSET: parameters[:, HOT_COLOUR_OFFSET],
            likelihood.FIELD_ODDS: np.exp(parameters[:, LOG_FIELD_ODDS]),
        }
        models = np.empty((len(parameters), likelihood.REDDENING_RATIO + 4), np.float32)
        for index, values in columns.items():
            models[:, index] = values
        models[:, likelihood.G_RATIO :] = physics.compute_extinction_ratios(parameters[:, EXTINCTION]).reshape(-1, 8)
        return models

    def observe_components(self, parameters: np.ndarray) -> np.ndarray:
        """Return the (N_PROPERTIES, n_components) observed mixture of the (N_PARAMETERS,) `parameters`."""
        n_components = len(components.COMPONENT_TYPES)
        observed = simd.allocate_blocks(n_components, components.N_PROPERTIES)
        likelihood.observe_components(
            components.compute_components(self.grid), self._build_models(parameters[None])[0], observed
        )
        return np.hstack(list(observed))[:, :n_components]

    def evaluate_photometry(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (n_models,) weighted log likelihoods of the photometry, and the implied solar masses."""
        log_likelihoods, observed_counts = likelihood.compute_log_likelihoods(
            components.compute_components(self.grid),
            self._build_models(parameters),
            self._stars,
            self._weights_by_magnitude,
        )
        return log_likelihoods, UNIT_POPULATION_MASS_MSUN * self.total_weight / observed_counts

    def compute_log_likelihood(self, parameters: np.ndarray) -> np.ndarray:
        """Return the (n_models,) logs of the factors of the posterior that `prior` omits.

        They are the photometry, the parallax's narrow error, a known extinction or distance, and the prior on the mass.
        Without the last, a reddened globular cluster's giants also fit the supergiants of a remote young cluster.
        """
        log_likelihoods, masses_msun = self.evaluate_photometry(parameters)
        cutoffs_msun = 10 ** np.interp(parameters[:, LOG_AGE], MASS_CUTOFF_LOG_AGES, LOG_MASS_CUTOFFS)
        log_likelihoods -= MASS_CUTOFF_EXPONENT * np.log1p(masses_msun / cutoffs_msun)
        log_likelihoods += self.prior.parallax.compute_log_mixture_ratio(parameters[:, MODULUS])
        for index, (value, error) in self.prior.known_values.items():
            if index != METALLICITY:
                std = np.hypot(error, compute_systematic_errors(parameters)[:, index])
                log_likelihoods -= 0.5 * ((parameters[:, index] - value) / std) ** 2 + np.log(std)
        return log_likelihoods
