"""Lloyd's iteration, with distance bounds that skip most of the computations.

For each block of points and each centre, the state holds a margin: a lower bound on the distance from a point to that
centre minus the distance to its assigned centre. An update reduces the margin by at most this centre's shift plus the
largest shift among the block's assigned centres, so the distances to a centre are recomputed only when its margin
reaches zero. These are the bounds of Elkan (2003), applied to 64 points at a time. They are most effective after
`sort_by_locality`. The cluster sums are updated only for the points whose label changes.
"""

import math
from typing import NamedTuple

import numpy as np

from starhouse_udfs.fitting.centres import compute_squared_distances, fill_nearest_centres
from starhouse_udfs.fitting.points import Points
from starhouse_udfs.kernels.jit import compile_kernel
from starhouse_udfs.kernels.simd import (
    LANE_COUNT,
    allocate_aligned_zeros,
    broadcast_scalar,
    compute_less_mask,
    load_lanes,
    min_lanes,
    pop_lane,
    prefetch_lanes,
    select_if_less,
    store_lanes,
    sum_lanes,
)

# A margin below this distance is treated as zero.
_MIN_MARGIN = 1e-30
# The number of columns of a later block that are prefetched for each centre whose distances are computed.
_PREFETCH_COLUMN_COUNT = 2


class LloydState(NamedTuple):
    """The state that is carried between iterations.

    Attributes:
        labels: (blocks, LANE_COUNT) cluster labels, initially -1.
        margins: (blocks, ceil(k / LANE_COUNT), LANE_COUNT) the margin of each block and centre.
        centres: (k, p) the centres for which the margins hold.
        sums: (k, p + 1) each cluster's weighted coordinate sums, followed by its total weight.
    """

    labels: np.ndarray
    margins: np.ndarray
    centres: np.ndarray
    sums: np.ndarray

    @classmethod
    def from_centres(cls, points: Points, centres: np.ndarray) -> LloydState:
        """Return the initial state for `points` and (k, p) `centres`, in which no point is assigned."""
        (k, p), shape = centres.shape, points.block_weights.shape
        margins = np.zeros((shape[0], math.ceil(k / LANE_COUNT), LANE_COUNT), np.float32)
        margins.reshape(shape[0], -1)[:, k:] = np.inf
        labels = allocate_aligned_zeros(math.prod(shape)).reshape(shape)
        labels[:] = -1
        return cls(labels, margins, centres.copy(), np.zeros((k, p + 1)))


@compile_kernel
def reassign_points(
    blocks: np.ndarray, weights: np.ndarray, centres: np.ndarray, state: LloydState
) -> tuple[float, int]:
    """Update `state` for (k, p) float32 `centres`. Return the inertia and the number of labels that changed."""
    labels, margins, sums = state.labels, state.margins, state.sums
    (k, p), n_chunks = centres.shape, margins.shape[1]
    scratch = allocate_aligned_zeros((k + n_chunks + 1) * LANE_COUNT).reshape(-1, LANE_COUNT)
    candidate_distances, shifts, old_labels = scratch[:k], scratch[k:-1], scratch[-1:]
    candidates = np.zeros(k, np.int64)
    for centre in range(k):
        squared_shift = 0.0
        for j in range(p):
            squared_shift += (centres[centre, j] - state.centres[centre, j]) ** 2
            state.centres[centre, j] = centres[centre, j]
        shifts[centre // LANE_COUNT, centre % LANE_COUNT] = math.sqrt(squared_shift)

    inertia, n_changed = 0.0, 0
    for block in range(len(blocks)):
        assigned_shifts = broadcast_scalar(0)
        for chunk in range(n_chunks):
            chunk_shifts = select_if_less(
                load_lanes(margins, (block, chunk)), _MIN_MARGIN, load_lanes(shifts, (chunk,)), 0
            )
            assigned_shifts = select_if_less(assigned_shifts, chunk_shifts, chunk_shifts, assigned_shifts)
        max_shift = -min_lanes(0 - assigned_shifts)

        min_distances, label, n_candidates, n_prefetched = broadcast_scalar(np.inf), broadcast_scalar(0), 0, 0
        for chunk in range(n_chunks):
            margin = load_lanes(margins, (block, chunk)) - load_lanes(shifts, (chunk,)) - max_shift
            store_lanes(margins, (block, chunk), margin)
            candidate_mask = compute_less_mask(margin, _MIN_MARGIN)
            while candidate_mask:
                lane, candidate_mask = pop_lane(candidate_mask)
                centre = chunk * LANE_COUNT + lane
                # Prefetch a later block, so that memory access overlaps with the arithmetic on this one.
                for j in range(n_prefetched, min(n_prefetched + _PREFETCH_COLUMN_COUNT, p)):
                    prefetch_lanes(blocks, (block + 2, j))
                n_prefetched += _PREFETCH_COLUMN_COUNT
                distance = compute_squared_distances(blocks, block, centres, centre)
                store_lanes(candidate_distances, (n_candidates,), distance)
                candidates[n_candidates] = centre
                n_candidates += 1
                label = select_if_less(distance, min_distances, centre, label)
                min_distances = select_if_less(distance, min_distances, distance, min_distances)

        # Let u <= U be the distance to the assigned centre and d that to another. If d^2 - u^2 >= m in every lane, then
        # d - u >= sqrt(U^2 + m) - U.
        max_distance = -min_lanes(0 - min_distances)
        for slot in range(n_candidates):
            min_excess = min_lanes(load_lanes(candidate_distances, (slot,)) - min_distances)
            margins[block, candidates[slot] // LANE_COUNT, candidates[slot] % LANE_COUNT] = math.sqrt(
                max_distance + min_excess
            ) - math.sqrt(max_distance)

        weight = load_lanes(weights, (block,))
        inertia += sum_lanes(weight * min_distances)
        change = label - load_lanes(labels, (block,))
        changed_mask = compute_less_mask(0, change * change * weight)
        if changed_mask:
            store_lanes(old_labels, (0,), load_lanes(labels, (block,)))
            store_lanes(labels, (block,), label)
        while changed_mask:
            lane, changed_mask = pop_lane(changed_mask)
            n_changed += 1
            old_label, new_label, point_weight = (
                int(old_labels[0, lane]),
                int(labels[block, lane]),
                np.float64(weights[block, lane]),
            )
            for j in range(p):
                sums[new_label, j] += point_weight * blocks[block, j, lane]
            sums[new_label, p] += point_weight
            if old_label >= 0:
                for j in range(p):
                    sums[old_label, j] -= point_weight * blocks[block, j, lane]
                sums[old_label, p] -= point_weight
    return inertia, n_changed


@compile_kernel
def _relocate_empty_centre(blocks: np.ndarray, centres: np.ndarray, centre: int) -> bool:
    """Move an empty cluster's centre to the point farthest from any centre. Return whether that distance is > 0."""
    distances = np.empty((len(blocks), LANE_COUNT), np.float32)
    fill_nearest_centres(blocks, centres, np.empty_like(distances), distances)
    block, lane = divmod(np.argmax(distances), LANE_COUNT)
    for j in range(blocks.shape[1]):
        centres[centre, j] = blocks[block, j, lane]
    return distances[block, lane] > 0


@compile_kernel
def _iterate_until_converged(
    blocks: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    state: LloydState,
    max_iterations: int,
    tolerance: float,
) -> tuple[float, int, bool]:
    (k, p), inertia = centres.shape, np.inf
    for iteration in range(1, max_iterations + 1):
        previous = inertia
        inertia, n_changed = reassign_points(blocks, weights, centres, state)
        converged = n_changed == 0 or previous - inertia < tolerance * inertia
        for centre in range(k):
            # A point's weight is at least 1, so a smaller total is the rounding residue of an empty cluster.
            if state.sums[centre, p] > 0.5:
                for j in range(p):
                    centres[centre, j] = state.sums[centre, j] / state.sums[centre, p]
            elif _relocate_empty_centre(blocks, centres, centre):
                converged = False
        if converged:
            return inertia, iteration, True
    return inertia, max_iterations, False


def run_lloyd(
    points: Points, start: np.ndarray, max_iterations: int, tolerance: float
) -> tuple[np.ndarray, float, int, bool]:
    """Iterate from the (k, p) centres `start` until no label changes or the inertia's relative gain is < `tolerance`.

    Returns:
        The (k, p) centres, the inertia before their last update, the iteration count, and whether they converged.
    """
    centres = np.array(start, np.float32, order="C")
    state = LloydState.from_centres(points, centres)
    return centres, *_iterate_until_converged(
        points.blocks, points.block_weights, centres, state, max_iterations, float(tolerance)
    )
