"""Nearest-centre kernels: assignment and k-means++ seeding."""

from dataclasses import dataclass

import numpy as np

from starhouse_udfs.fitting.model import Model
from starhouse_udfs.fitting.points import Points
from starhouse_udfs.kernels.jit import compile_kernel, inline_kernel
from starhouse_udfs.kernels.simd import (
    LANE_COUNT,
    Lanes,
    broadcast_scalar,
    compute_less_mask,
    load_lanes,
    min_lanes,
    pop_lane,
    select_if_less,
    store_lanes,
    sum_lanes,
    to_blocks,
)

# Another pass over all rows must reduce the inertia by more than this fraction.
_MIN_RELATIVE_GAIN = 2e-4
# A bound on a squared distance is multiplied by this factor, which exceeds float32's rounding error.
_BOUND_SAFETY_FACTOR = 1.01
# This term keeps such a bound positive.
_MIN_BOUND = 1e-30
# The lane mask with every bit set.
_ALL_LANES = np.uint64(2**LANE_COUNT - 1)


@inline_kernel
def compute_squared_distances(blocks: np.ndarray, block: int, centres: np.ndarray, centre: int) -> Lanes:
    """Return the squared Euclidean distances from the points of `blocks[block]` to `centres[centre]`."""
    # Subtract first: in float32, |x|^2 - 2 x.c + |c|^2 cancels for compact clusters far from the origin.
    distance = broadcast_scalar(0)
    for j in range(blocks.shape[1]):
        difference = load_lanes(blocks, (block, j)) - centres[centre, j]
        distance += difference * difference
    return distance


@compile_kernel
def fill_nearest_centres(blocks: np.ndarray, centres: np.ndarray, labels: np.ndarray, distances: np.ndarray) -> None:
    """Fill the (blocks, LANE_COUNT) `labels` and `distances` with each point's nearest centre and squared distance.

    If a block lies within u of a pivot centre, the triangle inequality excludes every centre more than 2u from the
    pivot. The pivot is a label of the previous block, so pruning is most effective after `sort_by_locality`.
    """
    centre_blocks, pivot = to_blocks(centres), 0
    for block in range(len(blocks)):
        min_distances, label = broadcast_scalar(np.inf), broadcast_scalar(0)
        pruning_bound = _MIN_BOUND - 4 * _BOUND_SAFETY_FACTOR * min_lanes(
            0 - compute_squared_distances(blocks, block, centres, pivot)
        )
        for chunk in range(len(centre_blocks)):
            candidate_mask = compute_less_mask(
                compute_squared_distances(centre_blocks, chunk, centres, pivot), pruning_bound
            )
            candidate_mask &= _ALL_LANES >> np.uint64(max(0, (chunk + 1) * LANE_COUNT - len(centres)))
            while candidate_mask:
                lane, candidate_mask = pop_lane(candidate_mask)
                centre = chunk * LANE_COUNT + lane
                distance = compute_squared_distances(blocks, block, centres, centre)
                label = select_if_less(distance, min_distances, centre, label)
                min_distances = select_if_less(distance, min_distances, distance, min_distances)
        store_lanes(labels, (block,), label)
        store_lanes(distances, (block,), min_distances)
        pivot = int(labels[block, LANE_COUNT - 1])


def find_nearest_centres(points: Points, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's nearest of the (k, p) `centres` and its squared distance, both (n,). k is at most 32,767."""
    labels, distances = np.empty((2, len(points.blocks), LANE_COUNT), np.float32)
    fill_nearest_centres(points.blocks, np.ascontiguousarray(centres, np.float32), labels, distances)
    return points.to_row_values(labels).astype(np.int16), points.to_row_values(distances)


@compile_kernel
def _select_seed_indices(blocks: np.ndarray, weights: np.ndarray, rows: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Return the (k,) row indices that greedy k-means++ selects, given (k, trials) uniform random `draws`."""
    k, n_trials = draws.shape
    seed_indices = np.zeros(k, np.int64)
    min_distances = np.zeros(weights.shape, np.float32)
    cumulative = np.zeros(len(blocks) + 1)
    for block in range(len(blocks)):
        store_lanes(min_distances, (block,), 1e30)
    for centre in range(k):
        for block in range(len(blocks)):
            cumulative[block + 1] = cumulative[block] + sum_lanes(
                load_lanes(weights, (block,)) * (load_lanes(min_distances, (block,)) if centre else broadcast_scalar(1))
            )
        min_potential = np.inf
        for trial in range(n_trials if centre else 1):
            target, block = draws[centre, trial] * cumulative[-1], 0
            while cumulative[block + 1] < target:
                block += 1
            row, running_total = block * LANE_COUNT, cumulative[block]
            for lane in range(LANE_COUNT):
                sampling_weight = weights[block, lane] * (min_distances[block, lane] if centre else 1)
                if sampling_weight > 0 and running_total <= target:
                    row = block * LANE_COUNT + lane
                running_total += sampling_weight
            potential = 0.0
            for block in range(len(blocks)):
                distance, previous = (
                    compute_squared_distances(blocks, block, rows, row),
                    load_lanes(min_distances, (block,)),
                )
                potential += sum_lanes(
                    load_lanes(weights, (block,)) * select_if_less(distance, previous, distance, previous)
                )
            if potential < min_potential:
                min_potential, seed_indices[centre] = potential, row
        for block in range(len(blocks)):
            distance, previous = (
                compute_squared_distances(blocks, block, rows, seed_indices[centre]),
                load_lanes(min_distances, (block,)),
            )
            store_lanes(min_distances, (block,), select_if_less(distance, previous, distance, previous))
    return seed_indices


def seed_centres(points: Points, k: int, rng: np.random.Generator) -> np.ndarray:
    """Return (k, p) initial centres by greedy k-means++ (Arthur & Vassilvitskii 2007).

    Each centre is the best of 2 + log k rows, drawn in proportion to their squared distance from the earlier centres.
    """
    draws = rng.random((k, 2 + int(np.log(k))))
    return points.rows[_select_seed_indices(points.blocks, points.block_weights, points.rows, draws)]


@dataclass(frozen=True)
class Centres(Model):
    """A model that assigns each point to the nearest of the (k, p) `centres`."""

    centres: np.ndarray

    @property
    def k(self) -> int:
        return len(self.centres)

    def predict_labels(self, points: Points) -> np.ndarray:
        return find_nearest_centres(points, self.centres)[0]


class Means(Centres):
    """Centres that are their clusters' means, so the sufficient statistics give one Lloyd iteration."""

    def run_iteration(self, statistics: np.ndarray) -> Means | None:
        weights = statistics[:, :1]
        means = np.divide(statistics[:, 2:], weights, out=self.centres.astype(np.float64), where=weights > 0)
        gain = (weights * (means - self.centres) ** 2).sum()
        return (
            Means(means.astype(np.float32)) if gain > _MIN_RELATIVE_GAIN * self.compute_objective(statistics) else None
        )
