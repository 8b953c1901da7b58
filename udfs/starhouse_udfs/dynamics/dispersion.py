"""Measure the intrinsic dispersion of a cluster's proper motions."""

import numpy as np
import pandas as pd

from starhouse_udfs.astrometry import KM_S_PER_AU_YR, compute_normal_triad
from starhouse_udfs.intervals import summarise_draws

# The minimum number of members. The mean motion alone takes three of their degrees of freedom.
MIN_STARS = 6
# Only this many stars are used: those with the smallest errors, which carry nearly all of the information.
MAX_STARS = 500
# The catalogue's errors are multiplied by an unknown factor, since they are 10 to 20% too small in crowded fields
# (Vasiliev & Baumgardt 2021). This is the mean of the normal prior of its natural logarithm.
LOG_ERROR_FACTOR_MEAN = 0.05
# The standard deviation of that prior.
LOG_ERROR_FACTOR_STD = 0.15
# The values at which that prior is evaluated, in standard deviations from its mean.
ERROR_FACTOR_NODES = np.linspace(-3, 3, 25)
# The fraction of the members that are outliers: field stars, and binaries with a perturbed proper motion.
OUTLIER_FRACTION = 0.02
# The variance of an outlier, relative to that of another member.
OUTLIER_VARIANCE_RATIO = 16.0
# The number of dispersions at which the likelihood is evaluated in each pass.
N_NODES = 32
# The second pass covers the dispersions whose log likelihood is within this distance of the maximum.
LOG_LIKELIHOOD_RANGE = 8.0
# A dispersion is resolved if its log likelihood exceeds that of zero by this much, which is two standard deviations.
MIN_LOG_LIKELIHOOD_RATIO = 2.0
# The standard deviation of the prior of a cluster's radial velocity, if no member has one.
UNKNOWN_VELOCITY_STD_KM_S = 100.0
# The error of a cluster's measured radial velocity is at least this.
MIN_VELOCITY_ERROR_KM_S = 0.5
# The lower bound on a star's parallax over the cluster's, which keeps an outlier's distance positive.
MIN_RELATIVE_PARALLAX = 0.1
# The number of iterations that fit the mean motion, each of which lowers the weights of the outliers.
N_ITERATIONS = 3


def measure_dispersion(members: pd.DataFrame) -> dict[str, float]:
    """Return the dispersion along one axis on the sky, corrected for the errors, the depth and the perspective.

    Args:
        members: The members' rows of `int_structure__members`.

    Returns:
        dispersion_mas_yr with its _low and _high, under a uniform prior. If the dispersion is not resolved, the value
        is omitted, _low is 0 and _high is the 84% upper limit. With fewer than MIN_STARS members, the result is empty.
    """
    if len(members) < MIN_STARS:
        return {}
    residuals, error_variances, depth_variances = _compute_residuals(members.nsmallest(MAX_STARS, "motion_variance"))
    # Fitting the mean removes one degree of freedom from each axis.
    squares = residuals**2 * len(residuals) / (len(residuals) - 1)
    factors = np.exp(2 * (LOG_ERROR_FACTOR_MEAN + LOG_ERROR_FACTOR_STD * ERROR_FACTOR_NODES))
    noise = (factors[:, None, None] * error_variances[:, None] + depth_variances).astype(np.float32)

    def compute_log_likelihood(dispersions: np.ndarray) -> np.ndarray:
        along, across = np.moveaxis(noise + dispersions.astype(np.float32)[:, None, None, None] ** 2, -1, 0)
        exponent = -0.5 * (squares[:, 0].astype(np.float32) / along + squares[:, 1].astype(np.float32) / across)
        outlier_exponent = exponent / OUTLIER_VARIANCE_RATIO
        mixture = np.exp(np.maximum(exponent - outlier_exponent, -40)) + OUTLIER_FRACTION / OUTLIER_VARIANCE_RATIO
        terms = (np.log(mixture / np.sqrt(along * across)) + outlier_exponent).sum(axis=-1, dtype=float)
        return np.logaddexp.reduce(terms - ERROR_FACTOR_NODES**2 / 2, axis=1)

    max_dispersion = 3 * np.sqrt(squares.mean() + error_variances.mean())
    nodes = np.r_[0, np.geomspace(1e-3, 1, N_NODES) * max_dispersion]
    coarse = compute_log_likelihood(nodes)
    indices = np.flatnonzero(coarse > coarse.max() - LOG_LIKELIHOOD_RANGE)
    nodes = np.linspace(nodes[max(indices[0] - 1, 0)], nodes[min(indices[-1] + 1, N_NODES)], N_NODES)
    log_likelihood = compute_log_likelihood(nodes)
    dispersions = np.linspace(nodes[0], nodes[-1], N_NODES**2)
    weights = np.exp(np.interp(dispersions, nodes, log_likelihood - log_likelihood.max()))
    row = summarise_draws("dispersion", "_mas_yr", dispersions, weights)
    if log_likelihood.max() - coarse[0] < MIN_LOG_LIKELIHOOD_RATIO:
        return {"dispersion_low_mas_yr": 0.0, "dispersion_high_mas_yr": row["dispersion_high_mas_yr"]}
    return row


def _compute_residuals(stars: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit one space velocity to `stars`, and subtract its projection from their proper motions.

    Returns:
        The (n_stars, 2) residuals along and across the predicted motion in mas/yr, the (n_stars,) variances of the
        measurements, and the (n_stars, 2) variances due to the stars' unknown distances. All are scaled to the
        cluster's distance.
    """
    cluster = stars.iloc[0]
    outward, east, north = compute_normal_triad(*np.radians(stars[["ra_deg", "dec_deg"]].to_numpy().T))
    centre = outward.mean(axis=1) / np.linalg.norm(outward.mean(axis=1))

    # A proper motion is proportional to the parallax. Each star's parallax, relative to the cluster's, combines its
    # measurement with a prior under which the cluster is as deep as it is wide.
    parallax = max(cluster["cluster_parallax_mas"] - cluster["parallax_zero_point_mas"], 0.0)
    prior_variance = np.mean(np.sum((outward.T - centre) ** 2, axis=1)) / 2
    parallax_variance = stars["parallax_variance"].to_numpy()
    total_variance = prior_variance * parallax**2 + parallax_variance
    offsets = stars["parallax_mas"].to_numpy() - cluster["cluster_parallax_mas"]
    relative_parallax = np.maximum(1 + prior_variance * parallax * offsets / total_variance, MIN_RELATIVE_PARALLAX)
    relative_variance = prior_variance * parallax_variance / total_variance

    # The unknown is the space velocity in mas/yr at the cluster's distance. Its radial component has a normal prior.
    design = np.array([east.T, north.T]).transpose(1, 0, 2) * relative_parallax[:, None, None]
    motions, error_variances = stars[["pmra_mas_yr", "pmdec_mas_yr"]].to_numpy(), stars["motion_variance"].to_numpy()
    velocity, velocity_error = cluster[["cluster_velocity_km_s", "cluster_velocity_error_km_s"]].to_numpy(float)
    if np.isnan(velocity + velocity_error):
        velocity, velocity_error = 0.0, UNKNOWN_VELOCITY_STD_KM_S
    to_mas_yr = max(parallax, 1e-3) / KM_S_PER_AU_YR
    prior_weight = (to_mas_yr * max(velocity_error, MIN_VELOCITY_ERROR_KM_S)) ** -2
    squares = np.sum((motions - np.median(motions, axis=0)) ** 2, axis=1)
    for _ in range(N_ITERATIONS):
        # These are the weights of Student's t with four degrees of freedom.
        weights = 1 / (error_variances + np.median(squares) / 2 + squares / 4)
        space_motion = np.linalg.solve(
            np.einsum("s,sai,saj->ij", weights, design, design) + prior_weight * np.outer(centre, centre),
            np.einsum("s,sai,sa->i", weights, design, motions) + prior_weight * to_mas_yr * velocity * centre,
        )
        predictions = design @ space_motion
        squares = np.sum((motions - predictions) ** 2, axis=1)

    # Multiplying by a unit complex number rotates each residual into the frame of the predicted motion.
    predicted = predictions @ [1, 1j]
    rotated = (motions @ [1, 1j] - predicted) * np.exp(-1j * np.angle(predicted)) / relative_parallax
    depth_variances = np.c_[relative_variance * np.abs(predicted) ** 2 / relative_parallax**4, np.zeros(len(stars))]
    return np.c_[rotated.real, rotated.imag], error_variances / relative_parallax**2, depth_variances
