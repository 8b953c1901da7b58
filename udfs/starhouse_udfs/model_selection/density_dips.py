"""Measure the density dip between two groups along Fisher's discriminant axis."""

from typing import NamedTuple

import numpy as np

from starhouse_udfs.model_selection.evidence import GaussianGroups, get_prior_weight

# The number of neighbours with which each group is compared. Two cover both sides of a group in a chain, and keep the
# number of boundaries linear in k.
_NEIGHBOUR_COUNT = 2
# The width of the window in which a dip's rows are counted, as a fraction of the distance between the centres. It is
# wide enough to contain rows, and narrow enough to lie within the dip.
_WINDOW_WIDTH = 0.2
# The radius about a group's centre within which its peak density is estimated, in standard deviations.
_PEAK_RADIUS = 0.75
# The distance from a group's centre at which its tail starts, in standard deviations. A uniform group ends before it.
_TAIL_START = 1.75
# The fraction of a Gaussian's rows beyond _TAIL_START on one side.
_GAUSSIAN_TAIL_FRACTION = 0.04


class DensityDip(NamedTuple):
    """The statistics of the boundary between two groups.

    Attributes:
        ratio: The row count in the window, divided by the minimum count that a unimodal density would have there.
        significance: The deficit of rows in the window, in standard errors.
        tail_ratio: The row count in the two groups' outer tails, divided by the count that Gaussians would have.
        overlap: The increase of the log-likelihood, in nats, if each row may belong to both groups.
    """

    ratio: float
    significance: float
    tail_ratio: float
    overlap: float


def find_neighbour_pairs(groups: GaussianGroups, group_indices: np.ndarray) -> np.ndarray:
    """Pair each of the groups `group_indices` with its two nearest, and return the (m, 2) distinct pairs.

    The distance between two centres is measured in units of the groups' mean standard deviation in that direction.
    """
    displacements = groups.means[group_indices] - groups.means[group_indices, None]
    precisions = np.linalg.inv(groups.covariances[group_indices])
    deviations = ((displacements @ precisions) * displacements).sum(axis=2).clip(1e-18) ** -0.5
    proximity = deviations + deviations.T
    np.fill_diagonal(proximity, -1)
    nearest = np.argsort(-proximity, axis=1, kind="stable")[:, : min(_NEIGHBOUR_COUNT, len(group_indices) - 1)]
    pairs = np.column_stack([np.arange(len(group_indices)).repeat(nearest.shape[1]), nearest.ravel()])
    return group_indices[np.unique(np.sort(pairs, axis=1), axis=0)]


def measure_density_dip(groups: GaussianGroups, a: int, b: int, noise_rows: np.ndarray) -> DensityDip:
    """Measure the density dip between the groups with the indices `a` and `b`.

    The null hypothesis is any unimodal density f for which 1/sqrt(f) is convex, a class that includes the Gaussian,
    uniform, exponential and Student's t distributions (Koenker & Mizera 2010). Between the centres, 1/sqrt(f) then lies
    below its chord u(t). The window from t1 to t2 therefore contains at least the integral of 1/u^2, which is
    (t2 - t1) / (u(t1) u(t2)). The window contains the point that is equally many standard deviations from both centres.

    The (n, p) `noise_rows` are counted too. Otherwise labelling the rows of a boundary as noise would create a dip.
    """
    sizes = groups.sizes[[a, b]]
    positions, deviations, noise_positions = _project_on_fisher_axis(groups, a, b, noise_rows)
    in_tails = (positions < -_TAIL_START * deviations[0]) | (positions > 1 + _TAIL_START * deviations[1])
    log_densities = np.log(sizes / deviations) - ((positions[:, None] - [0, 1]) / deviations) ** 2 / 2
    overlap = np.log1p(np.exp(-np.abs(log_densities[:, 0] - log_densities[:, 1]))).sum()
    shape_statistics = float(in_tails.mean() / _GAUSSIAN_TAIL_FRACTION), float(overlap)
    # Centres that are at most two standard deviations apart have no dip between them.
    if deviations.sum() >= 1:
        return DensityDip(1.0, 0.0, *shape_statistics)

    positions = np.concatenate([positions, noise_positions])
    start = (1 - _WINDOW_WIDTH) * deviations[0] / deviations.sum()
    observed = np.count_nonzero((positions >= start) & (positions <= start + _WINDOW_WIDTH))
    # A group that merges several clusters may be sparse at its centre, so the peak density is bounded below by that of
    # a uniform distribution with the same variance.
    peak_counts = (np.abs(positions[:, None] - [0, 1]) < _PEAK_RADIUS * deviations).sum(axis=0)
    u = np.sqrt(2 * _PEAK_RADIUS * deviations / np.maximum(peak_counts, _PEAK_RADIUS / 3**0.5 * sizes))
    expected = _WINDOW_WIDTH / (u[0] + start * (u[1] - u[0])) / (u[0] + (start + _WINDOW_WIDTH) * (u[1] - u[0]))
    # A peak count has about half of its group's rows. Its Poisson error propagates to `expected` in proportion to the
    # peak's weight in the chord at the window.
    weights = deviations[::-1] * u / (deviations[::-1] @ u)
    relative_variance = (2 * weights**2 / sizes).sum()
    # By Anscombe's transform, sqrt(count + 3/8) has variance 1/4 for a Poisson count.
    significance = 2 * (expected**0.5 - (observed + 3 / 8) ** 0.5) / (1 + expected * relative_variance) ** 0.5
    return DensityDip(float(observed / expected), float(significance), *shape_statistics)


def _project_on_fisher_axis(
    groups: GaussianGroups, a: int, b: int, noise_rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Project two groups on Fisher's axis, scaled so that the centre of `a` is at 0 and that of `b` at 1.

    With many features and few rows, any two groups are separable along some axis. So each row is projected on the axis
    that is fitted without it. Fisher's axis is a linear regression of the group indicator on the features, in which
    leaving out a row of leverage h moves its prediction away from its target by h / (1 - h) times its residual.

    Returns:
        The positions of the two groups' rows, the (2,) standard deviations, and the positions of `noise_rows`.
    """
    sizes, means, covariances = groups.sizes[[a, b]], groups.means[[a, b]], groups.covariances[[a, b]]
    fractions, displacement = sizes / sizes.sum(), means[1] - means[0]
    precision = np.linalg.inv(fractions[0] * covariances[0] + fractions[1] * covariances[1])
    squared_distance = max(displacement @ precision @ displacement, 1e-12)
    axis = precision @ displacement / squared_distance

    indicators = np.repeat([0, 1], sizes)
    residuals = np.concatenate([groups.rows[a] - means[0], groups.rows[b] - means[1]])
    offsets = residuals @ axis
    orthogonal_squares = np.einsum("ij,ij->i", residuals @ precision, residuals) - offsets**2 * squared_distance
    leverages = (orthogonal_squares / (sizes.sum() + 2 * get_prior_weight(len(displacement)))).clip(0, 0.5)
    targets = (indicators - fractions[1]) / (fractions.prod() * squared_distance)
    offsets -= (targets - offsets) * leverages / (1 - leverages)
    # Adding the posterior covariance with a weight of two rows keeps the variance of a one-row group positive.
    variances = (np.bincount(indicators, offsets**2) + 2 * covariances @ axis @ axis) / (sizes + 2)
    return indicators + offsets, np.sqrt(variances).clip(1e-12), (noise_rows - means[0]) @ axis
