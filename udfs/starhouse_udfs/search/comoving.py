"""Fit an extended group of stars that share a space velocity: a cluster's tidal tails, or a moving group.

The model describes each star's velocity, given its position, so it needs no footprint or selection function. It covers
the stars whose tangential velocity lies in a disc around the group's. Their velocities are a mixture of

- the field, which is uniform in the disc;
- a stream, a broad Gaussian that stands for the field's own structure in velocity, with constant odds;
- a halo, the same Gaussian with odds that follow the group's spatial profile;
- the group, a narrow Gaussian whose mean is linear in position, as in a sheared tail or an expanding association.

The profile is a Student-t ellipsoid. A radial velocity, where a star has one, is a third velocity component.
"""

import math
from dataclasses import dataclass

import numpy as np

from starhouse_udfs.search.phase_space import PhaseSpace

DISC_RADIUS_KM_S = 7.0  # of the tangential velocities, around the seed's space velocity
FIELD_DISPERSION_KM_S = 20.0  # of the field's radial velocities
STREAM_DISPERSION_KM_S = 3.0  # of the stream and the halo

# The group's intrinsic dispersion along one axis starts at the first value, and is fitted between the other two.
INITIAL_DISPERSION_KM_S = 0.7
MIN_DISPERSION_KM_S = 0.35
MAX_DISPERSION_KM_S = 1.2
GRADIENT_KM_S_PER_PC = 0.02  # prior standard deviation of each velocity gradient; Oort's constants are about 0.015

# Orbital motion displaces the velocities of binaries. Proper motions average over much of an orbit.
BINARY_FRACTION = 0.15
BINARY_RADIAL_KM_S = 10.0
BINARY_TANGENTIAL_KM_S = 1.0

PROFILE_DEGREES_OF_FREEDOM = 4.0
PROFILE_EXPONENT = -(PROFILE_DEGREES_OF_FREEDOM + 3) / 2
# The central density of a three-dimensional Student-t distribution of unit scale.
PROFILE_NORMALISATION = (
    math.gamma(-PROFILE_EXPONENT)
    / math.gamma(PROFILE_DEGREES_OF_FREEDOM / 2)
    / (math.pi * PROFILE_DEGREES_OF_FREEDOM) ** 1.5
)
MAX_PROFILE_RADIUS = 4.0  # in units of the profile's scale; it contains 93% of the stars
PRIOR_SCALE_PC = 15.0  # of the profile along each axis
PRIOR_STAR_COUNT = 5.0  # the weight in stars of each prior, and of the whole seed

MAX_ITERATIONS = 30
MIN_LOG_LIKELIHOOD_GAIN = 0.2  # per iteration, below which the fit has converged
ODDS_ITERATIONS = 8  # updates of the three odds in each iteration
SEED_VELOCITY_ITERATIONS = 8


@dataclass(frozen=True)
class ComovingGroup:
    """The result of a fit, with one array entry for each star in the disc."""

    rows: np.ndarray  # indices into the star matrix
    probability: np.ndarray
    evidence: float  # log likelihood ratio against the mixture without the group
    dispersion_km_s: float
    centre: np.ndarray  # (3,) pc
    scale: np.ndarray  # (3, 3) pc^2, the profile's scale matrix
    coefficients: np.ndarray  # (4, 3): the velocity at `centre` in km/s, and its gradient in km/s/pc

    def shares_velocity(self, stars: PhaseSpace) -> bool:
        """Return whether most of `stars` have a velocity that is likelier in the group than in the stream or field."""
        velocity = self.coefficients[0] + (stars.position - self.centre) @ self.coefficients[1:]
        single, binary = _compute_group_densities(stars, stars.compute_residuals(velocity), self.dispersion_km_s)
        background = _compute_stream_density(stars, velocity) + _compute_field_density(stars, velocity)
        return bool(np.mean(single + binary > background) > 0.5)

    def contains_position(self, position: np.ndarray) -> bool:
        """Return whether `position` (3,) is within MAX_PROFILE_RADIUS of the centre."""
        offset = position - self.centre
        return bool(offset @ np.linalg.solve(self.scale, offset) < MAX_PROFILE_RADIUS**2)

    def compute_density(self, position: np.ndarray) -> float:
        """Return the group's number of stars per cubic parsec at `position` (3,)."""
        profile = _compute_profile_base(position[None] - self.centre, self.scale)[0] ** PROFILE_EXPONENT
        return float(self.probability.sum() * PROFILE_NORMALISATION * profile / np.sqrt(np.linalg.det(self.scale)))


def fit_comoving_group(stars: PhaseSpace, seed: PhaseSpace, is_available: np.ndarray) -> ComovingGroup:
    """Fit the group around `seed` by expectation maximisation.

    Args:
        stars: The stars around the seed.
        seed: The stars that give the group's initial position and velocity, and keep a small weight in the fit.
        is_available: Whether each row of the star matrix may be a member.
    """
    centre, seed_velocity = seed.centre, _fit_seed_velocity(seed)
    is_in_disc = stars.compute_residuals(seed_velocity)[0] < DISC_RADIUS_KM_S**2
    stars = stars.select_stars(is_in_disc & is_available[stars.rows])
    if len(stars.rows) == 0:
        return ComovingGroup(stars.rows, np.zeros(0), 0.0, INITIAL_DISPERSION_KM_S, centre, np.eye(3), np.zeros((4, 3)))
    terms, seed_terms = (np.insert(part.position - centre, 0, 1.0, axis=1) for part in (stars, seed))
    seed_single, seed_binary = _compute_group_densities(
        seed, seed.compute_residuals(seed_velocity), INITIAL_DISPERSION_KM_S
    )
    seed_weight = min(PRIOR_STAR_COUNT / len(seed.rows), 1.0) * seed_single / (seed_single + seed_binary)
    seed_precision, seed_projection = _sum_normal_equations(seed, seed_terms, seed_weight, INITIAL_DISPERSION_KM_S)

    field_density = _compute_field_density(stars, seed_velocity)
    stream_density = _compute_stream_density(stars, seed_velocity)
    coefficients = np.vstack([seed_velocity, np.zeros((3, 3))])  # (4, 3): the velocity at `centre`, and its gradient
    mean, scale, dispersion = np.zeros(3), PRIOR_SCALE_PC**2 * np.eye(3), INITIAL_DISPERSION_KM_S
    odds, previous_log_likelihood = np.array([0.3, 0.3, 1.0]), -np.inf
    for _ in range(MAX_ITERATIONS):
        profile_base = _compute_profile_base(terms[:, 1:] - mean, scale)
        profile = profile_base**PROFILE_EXPONENT
        residuals = stars.compute_residuals(terms @ coefficients)
        single_density, binary_density = _compute_group_densities(stars, residuals, dispersion)
        profiles = np.stack([np.ones(len(profile)), profile, profile])
        ratios = np.stack([stream_density, stream_density, single_density + binary_density]) / field_density
        odds, log_likelihood = _fit_odds(odds, profiles, ratios, ODDS_ITERATIONS)
        probability_per_density = odds[2] * profile / field_density / (1 + odds @ (profiles * ratios))
        probability = probability_per_density * (single_density + binary_density)
        if abs(log_likelihood - previous_log_likelihood) < MIN_LOG_LIKELIHOOD_GAIN:
            break
        previous_log_likelihood = log_likelihood

        single_probability = probability_per_density * single_density
        precision, projection = _sum_normal_equations(stars, terms, single_probability, dispersion)
        coefficients = _solve_velocity_field(precision + seed_precision, projection + seed_projection, seed_velocity)
        dispersion = _update_dispersion(stars, residuals[0], single_probability, dispersion)
        mean, scale = _update_profile(terms[:, 1:], probability, profile_base)
    _, null_log_likelihood = _fit_odds(odds[:2] + odds[2], profiles[:2], ratios[:2], MAX_ITERATIONS)
    coefficients[0] += mean @ coefficients[1:]
    evidence = log_likelihood - null_log_likelihood
    return ComovingGroup(stars.rows, probability, evidence, dispersion, centre + mean, scale, coefficients)


def _fit_seed_velocity(seed: PhaseSpace) -> np.ndarray:
    """Return the common space velocity (3,) of `seed`, by least squares that are reweighted against outliers."""
    has_radial = np.isfinite(seed.radial_variance)
    weight, radial_weight = np.ones(len(has_radial)), has_radial / BINARY_RADIAL_KM_S
    for _ in range(SEED_VELOCITY_ITERATIONS):
        precision = (weight.sum() + FIELD_DISPERSION_KM_S**-2) * np.eye(3)
        precision += (seed.direction.T * (radial_weight - weight)) @ seed.direction
        velocity = np.linalg.solve(precision, weight @ seed.tangential + (radial_weight * seed.radial) @ seed.direction)
        tangential2, radial2 = seed.compute_residuals(velocity)
        weight = 1 / (INITIAL_DISPERSION_KM_S**2 + tangential2 / 2)
        radial_weight = 1 / (seed.radial_variance + radial2)
    return velocity


def _compute_profile_base(offsets: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Return the values (n,) whose power PROFILE_EXPONENT is the profile at `offsets` (n, 3) from its mean."""
    return 1 + np.einsum("ni,ni->n", offsets @ np.linalg.inv(scale), offsets) / PROFILE_DEGREES_OF_FREEDOM


def _compute_radial_density(stars: PhaseSpace, radial2: np.ndarray, intrinsic_variance: float) -> np.ndarray:
    """Return the normal density (n,) of the squared radial residuals `radial2`, or 1 where a star has none."""
    variance = stars.radial_variance + intrinsic_variance
    # The limit keeps the field's density positive for any radial velocity.
    exponent = np.minimum(radial2, (5 * FIELD_DISPERSION_KM_S) ** 2) / (2 * variance)
    return np.where(np.isfinite(variance), np.exp(-exponent) / np.sqrt(2 * np.pi * variance), 1.0)


def _compute_tangential_density(tangential2: np.ndarray, variance: np.ndarray | float) -> np.ndarray:
    return np.exp(-tangential2 / (2 * variance)) / (2 * np.pi * variance)


def _compute_field_density(stars: PhaseSpace, velocity: np.ndarray) -> np.ndarray:
    # The radial velocities are centred on the group's, because they correlate with the tangential velocities.
    radial2 = stars.compute_residuals(velocity)[1]
    return _compute_radial_density(stars, radial2, FIELD_DISPERSION_KM_S**2) / (np.pi * DISC_RADIUS_KM_S**2)


def _compute_stream_density(stars: PhaseSpace, velocity: np.ndarray) -> np.ndarray:
    (tangential2, radial2), variance = stars.compute_residuals(velocity), STREAM_DISPERSION_KM_S**2
    fraction_in_disc = -np.expm1(-(DISC_RADIUS_KM_S**2) / (2 * variance))
    tangential_density = _compute_tangential_density(tangential2, variance) / fraction_in_disc
    return tangential_density * _compute_radial_density(stars, radial2, variance)


def _compute_group_densities(
    stars: PhaseSpace, residuals: tuple[np.ndarray, np.ndarray], dispersion: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the terms (n,) of the group's velocity density for single stars and for binaries."""
    (tangential2, radial2), variance = residuals, stars.tangential_variance + dispersion**2
    single = _compute_tangential_density(tangential2, variance) * _compute_radial_density(stars, radial2, dispersion**2)
    binary = _compute_tangential_density(tangential2, variance + BINARY_TANGENTIAL_KM_S**2)
    binary *= _compute_radial_density(stars, radial2, BINARY_RADIAL_KM_S**2)
    return (1 - BINARY_FRACTION) * single, BINARY_FRACTION * binary + np.finfo(float).tiny


def _fit_odds(
    odds: np.ndarray, profiles: np.ndarray, ratios: np.ndarray, iteration_count: int
) -> tuple[np.ndarray, float]:
    """Return each component's central odds (k,) against the field, and the log likelihood ratio against the field.

    `profiles` and `ratios` (k, n) are the components' spatial profiles, and their velocity densities over the field's.
    A star's likelihood ratio is (1 + sum(odds * profile * ratio)) / (1 + sum(odds * profile)). At its maximum, each
    component's posterior star count equals its prior star count, so the odds are multiplied by the ratio of the two.
    """
    weighted_ratios = profiles * ratios
    for _ in range(iteration_count):
        odds = odds * (weighted_ratios @ (1 / (1 + odds @ weighted_ratios))) / (profiles @ (1 / (1 + odds @ profiles)))
    return odds, float(np.log((1 + odds @ weighted_ratios) / (1 + odds @ profiles)).sum())


def _sum_normal_equations(
    stars: PhaseSpace, terms: np.ndarray, weight: np.ndarray, dispersion: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the matrix (12, 12) and vector (12,) of least squares for the velocity `terms @ coefficients`.

    A star measures the velocity with the precision matrix t I + (r - t) d d', where d is its direction, and t and r
    are its tangential and radial weights.
    """
    tangential_weight = weight / (stars.tangential_variance + dispersion**2)
    radial_weight = weight / (stars.radial_variance + dispersion**2)
    radial_terms = (terms[:, :, None] * stars.direction[:, None, :]).reshape(len(terms), -1)
    precision = np.einsum("ij,kl->ikjl", (terms.T * tangential_weight) @ terms, np.eye(3)).reshape(12, 12)
    precision += (radial_terms.T * (radial_weight - tangential_weight)) @ radial_terms
    projection = ((terms.T * tangential_weight) @ stars.tangential).ravel()
    return precision, projection + (radial_weight * stars.radial) @ radial_terms


def _solve_velocity_field(precision: np.ndarray, projection: np.ndarray, seed_velocity: np.ndarray) -> np.ndarray:
    """Return the coefficients (4, 3) that solve the normal equations, with priors on the velocity and its gradient."""
    prior_precision = np.repeat([STREAM_DISPERSION_KM_S**-2, GRADIENT_KM_S_PER_PC**-2], [3, 9])
    prior_mean = np.concatenate([seed_velocity, np.zeros(9)])
    return np.linalg.solve(precision + np.diag(prior_precision), projection + prior_precision * prior_mean).reshape(
        4, 3
    )


def _update_dispersion(stars: PhaseSpace, tangential2: np.ndarray, weight: np.ndarray, dispersion: float) -> float:
    """Return the inverse-variance mean of the tangential scatter in excess of the errors, as a dispersion in km/s."""
    weight = weight * (dispersion**2 / (dispersion**2 + stars.tangential_variance)) ** 2
    excess = weight @ (tangential2 / 2 - stars.tangential_variance) + PRIOR_STAR_COUNT * INITIAL_DISPERSION_KM_S**2
    variance = excess / (weight.sum() + PRIOR_STAR_COUNT)
    return float(np.sqrt(np.clip(variance, MIN_DISPERSION_KM_S**2, MAX_DISPERSION_KM_S**2)))


def _update_profile(
    offsets: np.ndarray, probability: np.ndarray, profile_base: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the Student-t profile's mean (3,) and scale matrix (3, 3), from `offsets` (n, 3) to the seed's centre."""
    weight = probability * (1 + 3 / PROFILE_DEGREES_OF_FREEDOM) / profile_base
    mean = weight @ offsets / (weight.sum() + PRIOR_STAR_COUNT)
    scatter = ((offsets - mean).T * weight) @ (offsets - mean) + PRIOR_STAR_COUNT * PRIOR_SCALE_PC**2 * np.eye(3)
    return mean, scatter / (probability.sum() + PRIOR_STAR_COUNT)
