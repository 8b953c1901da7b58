"""Fit an elliptical King (1962) profile and a uniform background to the positions of a cluster's members.

The density is proportional to ((1 + r^2 / r_c^2)^-1/2 - (1 + r_t^2 / r_c^2)^-1/2)^2 inside the tidal radius r_t, where
r is the geometric mean of the semi-axes of the ellipse through a point. Lengths are in units of the members' median
distance from their median position, so the priors do not depend on the cluster's distance.
"""

import numpy as np
from scipy.special import expit

from starhouse_udfs.dynamics.footprint import compute_boundary_nodes

# Indices into a parameter vector. Logarithms are natural.
X = 0  # offset of the centre to the east
Y = 1  # offset of the centre to the north
LOG_CORE_RADIUS = 2
LOG_RADIUS_RATIO = 3  # log of r_t / r_c - 1
SHEAR_1 = 4  # log of the major over the minor axis, times the cosine of twice the major axis's angle from the east
SHEAR_2 = 5  # the same, times the sine
LOG_BACKGROUND_ODDS = 6  # log odds that a member inside the footprint belongs to the uniform background

# The mean of the normal prior of each parameter. r_t / r_c is 3 to 18 for most open clusters.
PRIOR_MEANS = np.array([0.0, 0.0, -0.3, 1.9, 0.0, 0.0, -3.5])
# The standard deviation of each prior.
PRIOR_STDS = np.array([0.7, 0.7, 1.0, 0.9, 0.3, 0.3, 1.5])

# The number of Markov chains, which share one proposal distribution.
N_CHAINS = 192
# Each tempering stage keeps this fraction of the effective sample size.
MIN_EFFECTIVE_FRACTION = 0.4
# The increments of the likelihood's exponent from which each stage selects.
EXPONENT_STEPS = np.geomspace(1e-6, 1, 60)
# The number of Metropolis steps in each tempering stage.
STEPS_PER_STAGE = 2
# The number of Metropolis steps on the posterior, all of whose states are returned.
N_FINAL_STEPS = 8
# The degrees of freedom of the proposal, a Student's t with the chains' mean and covariance.
PROPOSAL_DEGREES_OF_FREEDOM = 8


class KingModel:
    """The likelihood of the points inside a convex footprint. `parameters` has the shape (n_models, 7) in each method.

    Args:
        points: (n_points, 2) positions.
        weights: (n_points,) membership probabilities.
        vertices: (n_vertices, 2) the footprint's vertices, counterclockwise.
    """

    def __init__(self, points: np.ndarray, weights: np.ndarray, vertices: np.ndarray) -> None:
        self.weights = weights.astype(np.float32)
        self._nodes, self._steps = compute_boundary_nodes(vertices)
        self.area = float(self._compute_triangle_areas(np.zeros((1, 2))).sum())
        self._point_terms, self._node_terms = (_expand_quadratic(values) for values in (points, self._nodes))

    def _compute_triangle_areas(self, centres: np.ndarray) -> np.ndarray:
        """Return the (n_models, n_nodes) signed areas between each of `centres` and each piece of the boundary."""
        normals = np.array([self._steps[:, 1], -self._steps[:, 0]])
        return ((self._nodes.T * normals).sum(axis=0) - centres @ normals) / 2

    def integrate_profile(self, parameters: np.ndarray) -> np.ndarray:
        """Return the (n_models,) integrals of King's formula over the footprint.

        The integral over a thin triangle from the centre is its area times the mean density within the radius of its
        base, and that mean has a closed form (King 1962, eq. 18).
        """
        squared_radii = np.maximum(_compute_quadratic_forms(parameters) @ self._node_terms, 1e-9)
        edge = _compute_edge_value(parameters)[:, None]
        inner = np.minimum(squared_radii, edge**-2 - 1)
        mean_density = (np.log1p(inner) - 4 * edge * (np.sqrt(1 + inner) - 1) + edge**2 * inner) / squared_radii
        return np.maximum((mean_density * self._compute_triangle_areas(parameters[:, [X, Y]])).sum(axis=1), 1e-12)

    def compute_log_likelihood(self, parameters: np.ndarray) -> np.ndarray:
        """Return the (n_models,) log likelihoods."""
        background = expit(parameters[:, LOG_BACKGROUND_ODDS])
        amplitude = (1 - background) / self.integrate_profile(parameters)
        # The array is updated in place and in single precision, since this is most of the fit's time.
        density = np.abs(_compute_quadratic_forms(parameters) @ self._point_terms, dtype=np.float32)
        density += 1
        np.reciprocal(np.sqrt(density, out=density), out=density)
        density -= _compute_edge_value(parameters).astype(np.float32)[:, None]
        density *= np.maximum(density, 0)
        density += (background / self.area / amplitude).astype(np.float32)[:, None]
        return np.log(density, out=density) @ self.weights + np.log(amplitude) * self.weights.sum()


def _expand_quadratic(points: np.ndarray) -> np.ndarray:
    x, y = points.T
    return np.array([x * x, 2 * x * y, y * y, -2 * x, -2 * y, np.ones_like(x)])


def _compute_quadratic_forms(parameters: np.ndarray) -> np.ndarray:
    """Return the (n_models, 6) coefficients of (r / r_c)^2 in the terms of `_expand_quadratic`."""
    x, y, log_core_radius, _, shear_1, shear_2, _ = parameters.T
    shear = np.hypot(shear_1, shear_2) + 1e-12
    diagonal, scale = np.cosh(shear), np.sinh(shear) / shear
    xx, xy, yy = np.exp(-2 * log_core_radius) * [
        diagonal - scale * shear_1,
        -scale * shear_2,
        diagonal + scale * shear_1,
    ]
    linear_x, linear_y = xx * x + xy * y, xy * x + yy * y
    return np.array([xx, xy, yy, linear_x, linear_y, linear_x * x + linear_y * y]).T


def _compute_edge_value(parameters: np.ndarray) -> np.ndarray:
    """Return (1 + r_t^2 / r_c^2)^-1/2."""
    return 1 / np.hypot(1, 1 + np.exp(parameters[:, LOG_RADIUS_RATIO]))


def sample_posterior(model: KingModel, rng: np.random.Generator) -> np.ndarray:
    """Return (n_draws, 7) posterior draws, by sequential Monte Carlo from the prior."""
    states = rng.normal(PRIOR_MEANS, PRIOR_STDS, (N_CHAINS, len(PRIOR_MEANS)))
    log_likelihood, exponent = model.compute_log_likelihood(states), 0.0
    while exponent < 1:
        steps = np.minimum(EXPONENT_STEPS, 1 - exponent)
        weights = np.exp(steps[:, None] * (log_likelihood - log_likelihood.max()))
        weights /= weights.sum(axis=1, keepdims=True)
        effective_fractions = 1 / (weights**2).sum(axis=1) / N_CHAINS
        index = max(int(np.sum(effective_fractions > MIN_EFFECTIVE_FRACTION)) - 1, 0)
        exponent += steps[index]
        selected = rng.choice(N_CHAINS, N_CHAINS, p=weights[index])
        states, log_likelihood = states[selected], log_likelihood[selected]
        for _ in range(STEPS_PER_STAGE):
            states, log_likelihood = _advance_chains(model, states, log_likelihood, exponent, rng)
    draws = []
    for _ in range(N_FINAL_STEPS):
        states, log_likelihood = _advance_chains(model, states, log_likelihood, 1.0, rng)
        draws.append(states)
    return np.concatenate(draws)


def _advance_chains(
    model: KingModel, states: np.ndarray, log_likelihood: np.ndarray, exponent: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Make one independence Metropolis step on prior * likelihood^exponent, and return the states and likelihoods."""
    degrees, mean = PROPOSAL_DEGREES_OF_FREEDOM, states.mean(axis=0)
    factor = np.linalg.cholesky(np.cov(states.T) + 1e-9 * np.eye(len(mean)))
    offsets = rng.standard_normal(states.shape) / np.sqrt(rng.chisquare(degrees, (len(states), 1)) / degrees)
    proposals = mean + offsets @ factor.T
    proposed_log_likelihood = model.compute_log_likelihood(proposals)
    both = np.array([states, proposals])
    log_weights = (
        exponent * np.array([log_likelihood, proposed_log_likelihood])
        - 0.5 * (((both - PRIOR_MEANS) / PRIOR_STDS) ** 2).sum(axis=2)
        + (degrees + len(mean)) / 2 * np.log1p((((both - mean) @ np.linalg.inv(factor).T) ** 2).sum(axis=2) / degrees)
    )
    is_accepted = -rng.exponential(size=len(states)) < log_weights[1] - log_weights[0]
    return np.where(is_accepted[:, None], proposals, states), np.where(
        is_accepted, proposed_log_likelihood, log_likelihood
    )
