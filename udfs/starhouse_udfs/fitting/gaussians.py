"""Gaussian mixture kernels: densities in log space, and expectation-maximisation.

A component's covariance is stored as its whitening matrix A, the inverse of its lower Cholesky factor, so that
log density = sum(log diag A) - p/2 log(2 pi) - |A (x - mean)|^2 / 2.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from starhouse_udfs.fitting.model import Model
from starhouse_udfs.fitting.points import Points
from starhouse_udfs.kernels.jit import compile_kernel
from starhouse_udfs.kernels.simd import (
    ACCUMULATOR_LANE_COUNT,
    LANE_COUNT,
    add_products,
    allocate_aligned_zeros,
    broadcast_scalar,
    compute_less_mask,
    exp,
    load_lanes,
    log,
    select_if_less,
    store_lanes,
    sum_accumulators,
    sum_lanes,
)

# The column indices of the statistics, which have one row for each component.
# The total weight of the points for which the component is the most probable.
_LABELLED_WEIGHT = 0
# The log-likelihood of all points, in the first row only.
_LOG_LIKELIHOOD = 1
# The classification entropy, in the first row only: minus the sum of the log of each point's highest probability.
_ENTROPY = 2
# The sum of the weighted responsibilities.
_RESPONSIBILITY = 3
# The start of the p first moments, which are followed by the lower triangle of the second moments in row-major order.
# Moments are about the component's current mean, which avoids cancellation in float32.
_MOMENTS = 4

# The float32 partial sums are added to the float64 totals after this many blocks.
_FLUSH_BLOCK_COUNT = 128
# A component is skipped if its log density is this far below the highest. At 1 less, its term is lost in float32.
_LOG_DENSITY_CUTOFF = 18.0
# The variance floor is at least this fraction of the feature's variance.
MIN_VARIANCE_FRACTION = 1e-6
# For rounded values, the floor may rise to this fraction.
_MAX_FLOOR_FRACTION = 1e-2
# Another pass over all rows must raise the log-likelihood per row by more than this.
_MIN_LOG_LIKELIHOOD_GAIN = 1e-4


@compile_kernel
def _run_e_step(
    blocks: np.ndarray,
    point_weights: np.ndarray,
    mixing_weights: np.ndarray,
    means: np.ndarray,
    whitening_matrices: np.ndarray,
    labels: np.ndarray,
    probabilities: np.ndarray,
    include_moments: bool,
) -> np.ndarray:
    """Fill the (blocks, LANE_COUNT) `labels` and `probabilities`, and return the sufficient statistics."""
    k, p = means.shape
    n_columns = _MOMENTS + p + p * (p + 1) // 2 if include_moments else _MOMENTS
    statistics = np.zeros((k, n_columns))
    partial = allocate_aligned_zeros(k * n_columns * ACCUMULATOR_LANE_COUNT).reshape(
        k, n_columns, ACCUMULATOR_LANE_COUNT
    )
    scratch = allocate_aligned_zeros(2 * max(k, p) * LANE_COUNT).reshape(2, max(k, p), LANE_COUNT)
    offsets, densities = scratch[0], scratch[1]
    log_peaks, candidates = np.zeros(k), np.zeros(k, np.int64)
    for component in range(k):
        log_peaks[component] = math.log(mixing_weights[component]) - p / 2 * math.log(2 * math.pi)
        for j in range(p):
            log_peaks[component] += math.log(whitening_matrices[component, j, j])

    first_component = 0
    for block in range(len(blocks)):
        # Adjacent rows usually have the same most probable component. Evaluating it first gives a tight limit, so the
        # distance to a far component is abandoned after a few features.
        max_density, label, n_candidates = broadcast_scalar(-np.inf), broadcast_scalar(0), 0
        for step in range(k):
            component = first_component + step if first_component + step < k else first_component + step - k
            limit = 2 * (log_peaks[component] + _LOG_DENSITY_CUTOFF - max_density)
            distance = broadcast_scalar(0)
            for i in range(p):
                offset = load_lanes(blocks, (block, i)) - means[component, i]
                store_lanes(offsets, (i,), offset)
                whitened = offset * whitening_matrices[component, i, i]
                for j in range(i):
                    whitened += load_lanes(offsets, (j,)) * whitening_matrices[component, i, j]
                distance += whitened * whitened
                if i % 4 == 3 and not compute_less_mask(distance, limit):
                    break
            if compute_less_mask(distance, limit):
                density = log_peaks[component] - 0.5 * distance
                store_lanes(densities, (n_candidates,), density)
                candidates[n_candidates] = component
                n_candidates += 1
                # A tie is resolved to the lower index, so that a row's label does not depend on the preceding rows.
                tied = select_if_less(density, max_density, label, select_if_less(component, label, component, label))
                label = select_if_less(max_density, density, component, tied)
                max_density = select_if_less(max_density, density, density, max_density)

        normaliser = broadcast_scalar(0)
        # Sum in order of component index, so that a row's result is bit-identical whatever the other rows are.
        lowest_slot = candidates[:n_candidates].argmin() if n_candidates else 0
        for step in range(n_candidates):
            slot = lowest_slot + step if lowest_slot + step < n_candidates else lowest_slot + step - n_candidates
            log_ratio = load_lanes(densities, (slot,)) - max_density
            density_ratio = select_if_less(log_ratio, 1 - _LOG_DENSITY_CUTOFF, 0, exp(log_ratio))
            store_lanes(densities, (slot,), density_ratio)
            normaliser += density_ratio
        weight = load_lanes(point_weights, (block,))
        store_lanes(labels, (block,), label)
        store_lanes(probabilities, (block,), 1 / normaliser)
        first_component = int(labels[block, LANE_COUNT - 1])
        entropy = sum_lanes(weight * log(normaliser))
        statistics[0, _ENTROPY] += entropy
        statistics[0, _LOG_LIKELIHOOD] += sum_lanes(weight * max_density) + entropy
        if not include_moments:
            continue

        weight /= normaliser
        for slot in range(n_candidates):
            component, density_ratio = candidates[slot], load_lanes(densities, (slot,))
            if not compute_less_mask(math.exp(-_LOG_DENSITY_CUTOFF), density_ratio):
                continue
            add_products(partial, (component, _RESPONSIBILITY), density_ratio, weight)
            responsibility = density_ratio * weight
            column = _MOMENTS + p
            for i in range(p):
                offset = load_lanes(blocks, (block, i)) - means[component, i]
                store_lanes(offsets, (i,), offset)
                add_products(partial, (component, _MOMENTS + i), responsibility, offset)
                offset *= responsibility
                for j in range(i + 1):
                    add_products(partial, (component, column + j), offset, load_lanes(offsets, (j,)))
                column += i + 1
        if (block + 1) % _FLUSH_BLOCK_COUNT == 0 or block + 1 == len(blocks):
            totals = sum_accumulators(partial.reshape(-1, ACCUMULATOR_LANE_COUNT))
            for i in range(len(totals)):
                statistics[i // n_columns, i % n_columns] += totals[i]
            partial.fill(0)
    return statistics


@compile_kernel
def _compute_whitening_matrices(covariances: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Return the (k, p, p) whitening matrices of `covariances`, reading only their lower triangles.

    A squared Cholesky pivot is a feature's variance conditional on the preceding features. Clamping it to the (p,)
    `floor` keeps every covariance invertible and, unlike adding to the diagonal, leaves a well-conditioned one
    unchanged.
    """
    k, p, _ = covariances.shape
    whitening_matrices, factor = np.zeros((k, p, p), np.float32), np.zeros((p, p))
    for component in range(k):
        for i in range(p):
            for j in range(i + 1):
                residual = covariances[component, i, j]
                for m in range(j):
                    residual -= factor[i, m] * factor[j, m]
                # A pivot below this fraction of the feature's variance in the component is rounding error.
                min_pivot = max(floor[i], MIN_VARIANCE_FRACTION * covariances[component, i, i])
                factor[i, j] = residual / factor[j, j] if j < i else math.sqrt(max(residual, min_pivot))
            for j in range(i + 1):
                residual = 1.0 if i == j else 0.0
                for m in range(j, i):
                    residual -= factor[i, m] * whitening_matrices[component, m, j]
                whitening_matrices[component, i, j] = residual / factor[i, i]
    return whitening_matrices


@compile_kernel
def _run_m_step(
    statistics: np.ndarray, means: np.ndarray, floor: np.ndarray, prior_rows: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the new weights, means and whitening matrices. An empty component keeps its mean and a tiny weight.

    Correlations are shrunk as if each component also had `prior_rows` uncorrelated points.
    """
    k, p = means.shape
    weights, new_means, covariances = np.zeros(k), np.zeros((k, p), np.float32), np.zeros((k, p, p))
    total_responsibility = 0.0
    for component in range(k):
        total_responsibility += statistics[component, _RESPONSIBILITY]
    for component in range(k):
        responsibility = max(statistics[component, _RESPONSIBILITY], 1e-30)
        weights[component] = responsibility / total_responsibility
        column = _MOMENTS + p
        for i in range(p):
            shift = statistics[component, _MOMENTS + i] / responsibility
            new_means[component, i] = means[component, i] + shift
            for j in range(i + 1):
                scatter = statistics[component, column + j] - shift * statistics[component, _MOMENTS + j]
                covariances[component, i, j] = scatter / (responsibility if i == j else responsibility + prior_rows)
            column += i + 1
    return weights, new_means, _compute_whitening_matrices(covariances, floor)


def compute_variance_floor(points: Points) -> np.ndarray:
    """Return the (p,) minimum variances, which prevent a component from collapsing onto a few points.

    The floor is 1e-6 of the feature's variance. For values rounded to a step h it is the rounding variance h^2 / 12, up
    to 1e-2 of the feature's variance. Otherwise a component on rows with one rounded value has an unbounded likelihood.
    """
    ordered = np.sort(points.rows, axis=0).astype(np.float64)
    # Outliers must not inflate the floor, so cap the variance at the squared range of the central 90% of values.
    span = ordered[-1 - len(ordered) // 20] - ordered[len(ordered) // 20]
    variances = np.minimum(np.diag(points.covariance), np.where(span > 0, span**2, np.inf)).clip(1e-14)
    gaps = np.diff(ordered, axis=0)
    steps = gaps.min(axis=0, where=gaps > 0, initial=np.inf)
    # A small sample has wide gaps by chance, so only ties are taken as evidence of rounding.
    rounding_variances = np.where((gaps == 0).any(axis=0), steps**2 / 12, 0)
    return np.clip(rounding_variances, MIN_VARIANCE_FRACTION * variances, _MAX_FLOOR_FRACTION * variances)


@dataclass(frozen=True)
class Mixture(Model):
    """A Gaussian mixture with full covariances.

    Attributes:
        weights: (k,) mixing proportions.
        means: (k, p) float32.
        whitening_matrices: (k, p, p) float32 inverses of the covariances' lower Cholesky factors.
        floor: (p,) minimum conditional variances.
    """

    weights: np.ndarray
    means: np.ndarray
    whitening_matrices: np.ndarray
    floor: np.ndarray

    @classmethod
    def from_covariances(
        cls, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray, floor: np.ndarray
    ) -> Mixture:
        """Build a mixture from (k,) relative `weights`, (k, p) `means` and (k, p, p) `covariances`."""
        whitening_matrices = _compute_whitening_matrices(np.ascontiguousarray(covariances, np.float64), floor)
        return cls(weights / weights.sum(), np.ascontiguousarray(means, np.float32), whitening_matrices, floor)

    @property
    def k(self) -> int:
        return len(self.weights)

    @property
    def n_parameters(self) -> int:
        p = self.means.shape[1]
        return self.k * (1 + p + p * (p + 1) // 2) - 1

    @property
    def covariances(self) -> np.ndarray:
        factors = np.linalg.inv(self.whitening_matrices.astype(np.float64))
        return factors @ factors.mT

    def _run_e_step(self, points: Points, include_moments: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        labels, probabilities = np.empty((2, *points.block_weights.shape), np.float32)
        parameters = self.weights, self.means, self.whitening_matrices
        statistics = _run_e_step(
            points.blocks, points.block_weights, *parameters, labels, probabilities, include_moments
        )
        return statistics, points.to_row_values(labels), points.to_row_values(probabilities)

    def run_m_step(self, statistics: np.ndarray, prior_rows: float = 0) -> Mixture:
        """Return the mixture after an M step on `statistics`, with correlations shrunk by `prior_rows` points."""
        return Mixture(*_run_m_step(statistics, self.means, self.floor, float(prior_rows)), self.floor)

    def predict_labels(self, points: Points) -> np.ndarray:
        return self.predict_memberships(points)[0]

    def predict_memberships(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        _, labels, probabilities = self._run_e_step(points, include_moments=False)
        return labels.astype(np.int16), probabilities

    def compute_statistics(self, points: Points) -> np.ndarray:
        statistics, labels, _ = self._run_e_step(points, include_moments=True)
        statistics[:, _LABELLED_WEIGHT] = np.bincount(labels.astype(np.intp), points.weights, self.k)
        return statistics

    def compute_objective(self, statistics: np.ndarray, scale: float = 1.0) -> float:
        """Return the negative log-likelihood in feature units."""
        jacobian = statistics[:, _LABELLED_WEIGHT].sum() * self.means.shape[1] * math.log(scale)
        return float(jacobian - statistics[0, _LOG_LIKELIHOOD])

    def run_iteration(self, statistics: np.ndarray) -> Mixture | None:
        # An EM step gains at least the Kullback-Leibler divergence of the new components from the old.
        updated_mixture = self.run_m_step(statistics)
        ratios = self.whitening_matrices @ np.linalg.inv(updated_mixture.whitening_matrices.astype(np.float64))
        shifts = np.einsum("kij,kj->ki", self.whitening_matrices, updated_mixture.means - self.means)
        spread = (ratios**2).sum(axis=(1, 2)) + (shifts**2).sum(axis=1) - self.means.shape[1]
        divergences = spread / 2 - np.linalg.slogdet(ratios).logabsdet + np.log(updated_mixture.weights / self.weights)
        return updated_mixture if updated_mixture.weights @ divergences > _MIN_LOG_LIKELIHOOD_GAIN else None


class EmResult(NamedTuple):
    """The result of EM. `loss` (the negative log-likelihood) and `entropy` are per point, before the last update."""

    mixture: Mixture
    loss: float
    entropy: float
    iterations: int
    converged: bool


def run_em(points: Points, mixture: Mixture, max_iterations: int, tolerance: float, prior_rows: float = 0) -> EmResult:
    """Run expectation-maximisation from `mixture` until the log-likelihood per point changes by < `tolerance`."""
    loss, iterations, converged = np.inf, 0, False
    while iterations < max_iterations and not converged:
        statistics = mixture._run_e_step(points, include_moments=True)[0]
        mixture = mixture.run_m_step(statistics, prior_rows)
        previous, loss = loss, -statistics[0, _LOG_LIKELIHOOD] / points.total_weight
        iterations, converged = iterations + 1, bool(abs(previous - loss) < tolerance)
    return EmResult(mixture, loss, statistics[0, _ENTROPY] / points.total_weight, iterations, converged)
