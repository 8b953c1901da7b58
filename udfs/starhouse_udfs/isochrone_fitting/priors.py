"""The prior of one cluster's population parameters, which includes its parallax."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from starhouse_udfs.isochrone_fitting.isochrones import IsochroneGrid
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
    N_PARAMETERS,
    SLOPE_OFFSET,
)
from starhouse_udfs.isochrone_fitting.systematics import compute_metallicity_error

# The support of the age prior. Few clusters in Gaia are younger than 3 Myr, and none is older than the Universe.
LOG_AGE_RANGE = (6.5, 10.14)
# The upper bound of the prior on A_V.
MAX_EXTINCTION_MAG = 12.0
# The scale of the exponential prior on A_V.
EXTINCTION_SCALE_MAG = 2.0
# The support of the uniform prior on the distance modulus.
MODULUS_RANGE_MAG = (1.0, 21.0)
# The fraction of clusters with an outlying parallax zero point, which occurs mostly for faint stars in crowded fields.
ZERO_POINT_OUTLIER_FRACTION = 0.15
# The additional error of those clusters' mean parallax.
ZERO_POINT_OUTLIER_ERROR_MAS = 0.04
# That error is at most this multiple of the stated error, so it decreases with a release's systematic errors.
MAX_OUTLIER_ERROR_RATIO = 3.0
# The interpolation nodes of the metallicity prior.
METALLICITY_PRIOR_LOG_AGES = (8.7, 9.3, 9.9, 10.05)
# The prior mean at each node. Young clusters are nearly solar, and the oldest include the globular clusters.
METALLICITY_PRIOR_MEANS_DEX = (0.04, -0.1, -0.25, -1.0)
# The prior standard deviation at each node.
METALLICITY_PRIOR_STDS_DEX = (0.11, 0.2, 0.3, 0.7)
# The prior median of the differential extinction at A_V = 0.
EXTINCTION_STD_FLOOR_MAG = 0.02
# That median increases by this fraction of A_V.
EXTINCTION_STD_FRACTION = 0.07
# The prior standard deviation of LOG_EXTINCTION_STD.
LOG_EXTINCTION_STD_PRIOR_WIDTH = 0.7
# The normal priors of the other nuisance parameters, each as (mean, standard deviation).
LOG_FIELD_ODDS_PRIOR = (-3.2, 1.0)
SLOPE_OFFSET_PRIOR = (0.0, 0.4)
LOG_INCOMPLETENESS_PRIOR = (-0.5, 1.8)
LOG_NOISE_FACTOR_PRIOR = (0.0, 0.4)
LOG_INCOMPLETENESS_SCALE_PRIOR = (np.log(0.7), 0.35)
BACKGROUND_BP_PRIOR = (24.0, 1.3)
HOT_COLOUR_OFFSET_PRIOR = (0.01, 0.035)
# That standard deviation increases in quadrature by this much for each mag of A_V.
HOT_COLOUR_STD_PER_EXTINCTION = 0.015
# The interpolation nodes of BRANCH_PRIOR_MEANS.
BRANCH_PRIOR_METALLICITIES_DEX = (-1.6, -1.0, -0.5)
# The prior mean of BRANCH_POSITION. A metal-poor cluster has a blue horizontal branch, and a metal-rich one a clump.
BRANCH_PRIOR_MEANS = (5.0, 0.0, -7.0)
# The prior standard deviation of BRANCH_POSITION, which is the "second parameter" of globular clusters.
BRANCH_PRIOR_STD = 3.5
# Without these bounds, a poor fit could assign every star to the field, or broaden the isochrone arbitrarily.
UPPER_BOUNDS = {LOG_FIELD_ODDS: -1.0, LOG_EXTINCTION_STD: np.log(1.0)}


@dataclass(frozen=True)
class Parallax:
    """A cluster's mean parallax.

    Attributes:
        value_mas: The mean parallax, corrected for the zero point.
        error_mas: Its standard error.
        relative_depth: The members' spread along the line of sight, as a fraction of the distance.
    """

    value_mas: float
    error_mas: float
    relative_depth: float = 0.0

    @property
    def depth_mag(self) -> float:
        """The members' spread in distance modulus."""
        return float(5 / np.log(10) * self.relative_depth)

    @property
    def outlier_std_mas(self) -> float:
        """The error of the mean parallax if its zero point is an outlier."""
        outlier_error_mas = min(ZERO_POINT_OUTLIER_ERROR_MAS, MAX_OUTLIER_ERROR_RATIO * self.error_mas)
        return float(np.hypot(self.error_mas, outlier_error_mas))

    def compute_outlier_log_likelihood(self, modulus: np.ndarray) -> np.ndarray:
        """Return the log likelihood, up to a constant, of each `modulus` (mag) if the zero point is an outlier."""
        return -0.5 * ((10 ** (2 - modulus / 5) - self.value_mas) / self.outlier_std_mas) ** 2

    def compute_log_mixture_ratio(self, modulus: np.ndarray) -> np.ndarray:
        """Return the log of the mixture of both errors at each `modulus` (mag), relative to the outlier error alone."""
        std_ratio = self.outlier_std_mas / self.error_mas
        inlier_term = (std_ratio**2 - 1) * self.compute_outlier_log_likelihood(modulus)
        inlier_term += np.log((1 - ZERO_POINT_OUTLIER_FRACTION) * std_ratio)
        return np.logaddexp(inlier_term, np.log(ZERO_POINT_OUTLIER_FRACTION))


class Prior:
    """The prior of one cluster. In every method, `parameters` has the shape (n_models, N_PARAMETERS).

    It has only the wider of the parallax's two errors, so that the first particles also cover a distance that the
    photometry may prefer. `Posterior.compute_log_likelihood` has the remaining factor.

    Args:
        grid: The isochrones.
        parallax: The cluster's mean parallax.
        known_values: The user's (value, error) by parameter index. A known metallicity replaces the default prior.
    """

    def __init__(
        self, grid: IsochroneGrid, parallax: Parallax, known_values: Mapping[int, tuple[float, float]]
    ) -> None:
        self.grid, self.parallax, self.known_values = grid, parallax, known_values
        self.log_age_range = max(grid.log_ages[0], LOG_AGE_RANGE[0]), min(grid.log_ages[-1], LOG_AGE_RANGE[1])

    def _iterate_normal_priors(
        self, parameters: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray | float, np.ndarray | float]]:
        """Yield (parameter index, mean, standard deviation). Each depends only on the parameters before it."""
        if METALLICITY in self.known_values:
            metallicity, error = self.known_values[METALLICITY]
            yield METALLICITY, metallicity, np.hypot(error, compute_metallicity_error(metallicity))
        else:
            means = np.interp(parameters[:, LOG_AGE], METALLICITY_PRIOR_LOG_AGES, METALLICITY_PRIOR_MEANS_DEX)
            stds = np.interp(parameters[:, LOG_AGE], METALLICITY_PRIOR_LOG_AGES, METALLICITY_PRIOR_STDS_DEX)
            yield METALLICITY, np.clip(means, self.grid.metallicities[0], self.grid.metallicities[-1]), stds
        extinction_std = EXTINCTION_STD_FLOOR_MAG + EXTINCTION_STD_FRACTION * np.abs(parameters[:, EXTINCTION])
        yield LOG_EXTINCTION_STD, np.log(extinction_std), LOG_EXTINCTION_STD_PRIOR_WIDTH
        yield LOG_FIELD_ODDS, *LOG_FIELD_ODDS_PRIOR
        yield SLOPE_OFFSET, *SLOPE_OFFSET_PRIOR
        yield LOG_INCOMPLETENESS, *LOG_INCOMPLETENESS_PRIOR
        yield LOG_NOISE_FACTOR, *LOG_NOISE_FACTOR_PRIOR
        yield LOG_INCOMPLETENESS_SCALE, *LOG_INCOMPLETENESS_SCALE_PRIOR
        yield BACKGROUND_BP, *BACKGROUND_BP_PRIOR
        positions = np.interp(parameters[:, METALLICITY], BRANCH_PRIOR_METALLICITIES_DEX, BRANCH_PRIOR_MEANS)
        yield BRANCH_POSITION, positions, BRANCH_PRIOR_STD
        hot_colour_std = np.hypot(HOT_COLOUR_OFFSET_PRIOR[1], HOT_COLOUR_STD_PER_EXTINCTION * parameters[:, EXTINCTION])
        yield HOT_COLOUR_OFFSET, HOT_COLOUR_OFFSET_PRIOR[0], hot_colour_std

    def compute_log_density(self, parameters: np.ndarray) -> np.ndarray:
        """Return the (n_models,) log densities, up to a constant. They are -inf outside the support.

        A metallicity outside the grid is allowed, and uses the isochrone at the grid's nearest edge.
        """
        log_density = self.parallax.compute_outlier_log_likelihood(np.clip(parameters[:, MODULUS], *MODULUS_RANGE_MAG))
        log_density -= parameters[:, EXTINCTION] / EXTINCTION_SCALE_MAG
        for index, mean, std in self._iterate_normal_priors(parameters):
            log_density -= 0.5 * ((parameters[:, index] - mean) / std) ** 2 + np.log(std)
        ranges = {LOG_AGE: self.log_age_range, EXTINCTION: (0, MAX_EXTINCTION_MAG), MODULUS: MODULUS_RANGE_MAG}
        for index, (minimum, maximum) in ranges.items():
            log_density[(parameters[:, index] < minimum) | (parameters[:, index] > maximum)] = -np.inf
        for index, upper_bound in UPPER_BOUNDS.items():
            log_density[parameters[:, index] > upper_bound] = -np.inf
        return log_density

    def sample(self, rng: np.random.Generator, n_draws: int) -> np.ndarray:
        """Return (n_draws, N_PARAMETERS) draws. A draw above its upper bound is reflected about it."""
        parameters = np.empty((n_draws, N_PARAMETERS))
        parameters[:, LOG_AGE] = rng.uniform(*self.log_age_range, n_draws)
        parameters[:, EXTINCTION] = rng.exponential(EXTINCTION_SCALE_MAG, n_draws) % MAX_EXTINCTION_MAG
        moduli, step = np.linspace(*MODULUS_RANGE_MAG, 8000, endpoint=False, retstep=True)
        log_density = self.parallax.compute_outlier_log_likelihood(moduli + step / 2)
        density = np.exp(log_density - log_density.max())
        parameters[:, MODULUS] = rng.choice(moduli, n_draws, p=density / density.sum()) + step * rng.random(n_draws)
        for index, mean, std in self._iterate_normal_priors(parameters):
            parameters[:, index] = rng.normal(mean, std, n_draws)
        for index, upper_bound in UPPER_BOUNDS.items():
            parameters[:, index] = upper_bound - np.abs(upper_bound - parameters[:, index])
        return parameters
