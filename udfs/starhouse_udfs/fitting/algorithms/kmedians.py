"""k-medians: each centre is its cluster's coordinate-wise median, and distances are Manhattan."""

from collections.abc import Sequence

import numpy as np

from starhouse_udfs.fitting.algorithms.kmeans import KMeansSearch
from starhouse_udfs.fitting.centres import Centres, seed_centres
from starhouse_udfs.fitting.model import Settings, Solution
from starhouse_udfs.fitting.points import Points
from starhouse_udfs.kernels.jit import compile_kernel
from starhouse_udfs.kernels.simd import LANE_COUNT, broadcast_scalar, load_lanes, select_if_less, store_lanes


@compile_kernel
def _fill_manhattan_labels(blocks: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> None:
    """Fill the (blocks, LANE_COUNT) `labels` with the index of the nearest centre by Manhattan distance."""
    for block in range(len(blocks)):
        min_distances, label = broadcast_scalar(np.inf), broadcast_scalar(0)
        for centre in range(len(centres)):
            distance = broadcast_scalar(0)
            for j in range(blocks.shape[1]):
                difference = load_lanes(blocks, (block, j)) - centres[centre, j]
                distance += select_if_less(difference, 0, 0 - difference, difference)
            label = select_if_less(distance, min_distances, centre, label)
            min_distances = select_if_less(distance, min_distances, distance, min_distances)
        store_lanes(labels, (block,), label)


@compile_kernel
def _update_medians(
    rows: np.ndarray,
    weights: np.ndarray,
    orders: np.ndarray,
    labels: np.ndarray,
    sizes: np.ndarray,
    centres: np.ndarray,
) -> None:
    """Set `centres` to the weighted medians, given each feature's sort order in the (p, n) `orders`.

    A cluster's median is the value at which its cumulative weight reaches half of its total in the (k,) `sizes`.
    """
    for j in range(len(orders)):
        cumulative_weights = np.zeros(len(centres))
        for i in orders[j]:
            if 2 * cumulative_weights[labels[i]] < sizes[labels[i]]:
                centres[labels[i], j] = rows[i, j]
            cumulative_weights[labels[i]] += weights[i]


class Medians(Centres):
    """A model that assigns each point to the nearest centre by Manhattan distance."""

    def predict_labels(self, points: Points) -> np.ndarray:
        labels = np.empty((len(points.blocks), LANE_COUNT), np.float32)
        _fill_manhattan_labels(points.blocks, self.centres, labels)
        return points.to_row_values(labels).astype(np.int16)


def _run_kmedians(points: Points, orders: np.ndarray, start: np.ndarray, max_iterations: int) -> tuple[float, Solution]:
    """Iterate from the centres `start` until they stop changing. Return the total distance and the solution."""
    model, iterations, converged = Medians(start), 0, False
    while iterations < max_iterations and not converged:
        labels, centres = model.predict_labels(points), model.centres.copy()
        sizes = np.bincount(labels, points.weights, model.k)
        _update_medians(points.rows, points.weights, orders, labels, sizes, centres)
        model, iterations, converged = Medians(centres), iterations + 1, np.array_equal(centres, model.centres)
    distances = np.abs(points.rows - model.centres[model.predict_labels(points)]).sum(axis=1, dtype=np.float64)
    return float(distances @ points.weights), Solution(model, iterations, converged)


def fit_models(points: Points, ks: Sequence[int], settings: Settings) -> list[Solution]:
    """Return, for each of `ks`, the best run from the k-means centres and from `restarts` k-means++ seedings."""
    kmeans = KMeansSearch(points, settings)
    kmeans.search_optima(ks)
    orders = np.argsort(points.rows.T, axis=1, kind="stable")

    def fit_at_k(k: int) -> Solution:
        starts = [kmeans.best_results[k].model.centres]
        starts += [seed_centres(points, k, kmeans.rng) for _ in range(settings["restarts"])]
        runs = (_run_kmedians(points, orders, start, settings["max_iterations"]) for start in starts)
        return min(runs, key=lambda run: run[0])[1]

    return [fit_at_k(k) for k in ks]
