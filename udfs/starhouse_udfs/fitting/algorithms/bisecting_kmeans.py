"""Bisecting k-means. One tree, grown by the split that reduces the inertia most, gives the fit for every k."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from starhouse_udfs.fitting.algorithms.kmeans import bisect_cluster
from starhouse_udfs.fitting.centres import compute_squared_distances, find_nearest_centres
from starhouse_udfs.fitting.lloyd import run_lloyd
from starhouse_udfs.fitting.model import Model, Settings, Solution
from starhouse_udfs.fitting.points import Points
from starhouse_udfs.kernels.jit import compile_kernel
from starhouse_udfs.kernels.simd import LANE_COUNT, broadcast_scalar, compute_less_mask, select_if_less, store_lanes


@compile_kernel
def _descend_tree(blocks: np.ndarray, parents: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> None:
    """Fill the (blocks, LANE_COUNT) `labels` by applying the splits of a `Tree` in order."""
    for block in range(len(blocks)):
        label = broadcast_scalar(0)
        for split in range(len(parents)):
            parent_mismatch = (label - parents[split]) * (label - parents[split])
            if compute_less_mask(parent_mismatch, 0.5):
                left_distance = compute_squared_distances(blocks, block, centres, 2 * split)
                right_distance = compute_squared_distances(blocks, block, centres, 2 * split + 1)
                label = select_if_less(
                    parent_mismatch, 0.5, select_if_less(right_distance, left_distance, split + 1, label), label
                )
        store_lanes(labels, (block,), label)


@dataclass(frozen=True)
class Tree(Model):
    """A sequence of binary splits, with (k - 1,) `parents` and (2k - 2, p) `centres`.

    Split s gives label s + 1 to the points with label `parents[s]` that are nearer to centre 2s + 1 than to centre 2s.
    """

    parents: np.ndarray
    centres: np.ndarray

    @property
    def k(self) -> int:
        return len(self.parents) + 1

    def predict_labels(self, points: Points) -> np.ndarray:
        labels = np.empty((len(points.blocks), LANE_COUNT), np.float32)
        _descend_tree(points.blocks, self.parents, self.centres, labels)
        return points.to_row_values(labels).astype(np.int16)


@dataclass(frozen=True)
class _Leaf:
    """A cluster's points, with the (2, p) `centres` and the `gain` of its best split."""

    points: Points
    gain: float
    centres: np.ndarray
    iterations: int = 0
    converged: bool = True


def _build_leaf(points: Points, rng: np.random.Generator, settings: Settings) -> _Leaf:
    if len(points) < 2:
        return _Leaf(points, -np.inf, points.rows)
    split = bisect_cluster(points, rng, settings["restarts"], settings["max_iterations"], tolerance=1e-4)
    centres, _, iterations, converged = run_lloyd(points, split.halves.centres, settings["max_iterations"], tolerance=0)
    return _Leaf(points, split.gain, centres, iterations, converged)


def fit_models(points: Points, ks: Sequence[int], settings: Settings) -> list[Solution]:
    """Grow one tree to the largest of `ks`, and return its prefix for each k."""
    rng = np.random.default_rng(settings["seed"])
    leaves = [_build_leaf(points, rng, settings)]
    tree = Tree(np.empty(0, np.int64), points.rows[:0])
    solutions = [Solution(tree, iterations=0)]
    while tree.k < max(ks):
        parent = int(np.argmax([leaf.gain for leaf in leaves]))
        leaf, previous = leaves[parent], solutions[-1]
        sides = find_nearest_centres(leaf.points, leaf.centres)[0]
        leaves[parent], sibling = (
            _build_leaf(leaf.points.take(np.flatnonzero(sides == side)), rng, settings) for side in (0, 1)
        )
        leaves.append(sibling)
        tree = Tree(np.append(tree.parents, parent), np.vstack([tree.centres, leaf.centres]))
        solutions.append(
            Solution(tree, max(previous.iterations or 0, leaf.iterations), previous.converged and leaf.converged)
        )
    return [solutions[k - 1] for k in ks]
