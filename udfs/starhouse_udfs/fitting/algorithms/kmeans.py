"""k-means, by Lloyd's iteration within the split-and-merge search."""

from collections.abc import Iterable, Sequence

import numpy as np

from starhouse_udfs.fitting.centres import Means, find_nearest_centres, seed_centres
from starhouse_udfs.fitting.lloyd import run_lloyd
from starhouse_udfs.fitting.model import Settings, Solution
from starhouse_udfs.fitting.points import Points
from starhouse_udfs.fitting.split_merge import SEARCH_TOLERANCE, SearchResult, Split, SplitMergeSearch

# The final run stops when an iteration reduces the inertia by less than this fraction.
_FINAL_TOLERANCE = 2e-6
# A split only initialises another run, so it has a low iteration limit and a loose relative tolerance.
SPLIT_ITERATIONS = 10
SPLIT_TOLERANCE = 1e-3


def bisect_cluster(
    cluster: Points, rng: np.random.Generator, restarts: int, max_iterations: int, tolerance: float
) -> Split[Means]:
    """Return the best 2-means split of `cluster`.

    Runs are initialised along the principal axis, from the farthest point, and `restarts` times by k-means++.
    """
    variances, axes = np.linalg.eigh(cluster.covariance)
    axis_offset = np.sqrt(variances[-1]) * axes[:, -1]
    farthest = cluster.rows[find_nearest_centres(cluster, cluster.mean[None])[1].argmax()]
    starts = [np.array([cluster.mean - axis_offset, cluster.mean + axis_offset]), np.array([cluster.mean, farthest])]
    starts += [seed_centres(cluster, 2, rng) for _ in range(restarts)]
    runs = (run_lloyd(cluster, start, max_iterations, tolerance) for start in starts)
    centres, inertia, *_ = min(runs, key=lambda run: run[1])
    return Split(Means(centres), cluster.total_weight * variances.sum() - inertia)


class KMeansSearch(SplitMergeSearch[Means]):
    """The split-and-merge search for k-means. The loss is the logarithm of the inertia."""

    max_rounds = 8

    def generate_starts(self, k: int) -> Iterable[Means]:
        return (Means(seed_centres(self.points, k, self.rng)) for _ in range(self.settings["restarts"]))

    def evaluate_start(self, start: Means, max_iterations: int) -> SearchResult[Means]:
        centres, inertia, iterations, converged = run_lloyd(
            self.points, start.centres, max_iterations, SEARCH_TOLERANCE
        )
        return SearchResult(Means(centres), np.log(max(inertia, 1e-300)), iterations, converged)

    def refine_model(self, start: Means, max_iterations: int) -> Solution:
        centres, _, iterations, converged = run_lloyd(self.all_points, start.centres, max_iterations, _FINAL_TOLERANCE)
        return Solution(Means(centres), iterations, converged)

    def split_cluster(self, cluster: Points) -> Split[Means]:
        return bisect_cluster(cluster, self.rng, restarts=0, max_iterations=SPLIT_ITERATIONS, tolerance=SPLIT_TOLERANCE)

    def apply_splits(self, model: Means, halves: dict[int, Means]) -> Means:
        return Means(
            np.vstack([np.delete(model.centres, list(halves), axis=0), *(split.centres for split in halves.values())])
        )

    def merge_closest_pair(self, model: Means) -> Means:
        # By Ward's criterion, merging two clusters adds n_a n_b / (n_a + n_b) times the squared distance between their
        # centres to the inertia.
        centres = model.centres
        sizes = np.bincount(model.predict_labels(self.points), self.points.weights, model.k) + 1e-9
        a, b = np.triu_indices(model.k, 1)
        costs = sizes[a] * sizes[b] / (sizes[a] + sizes[b]) * ((centres[a] - centres[b]) ** 2).sum(axis=1)
        pair = [a[costs.argmin()], b[costs.argmin()]]
        return Means(np.vstack([np.delete(centres, pair, axis=0), np.average(centres[pair], 0, sizes[pair])]))


def fit_models(points: Points, ks: Sequence[int], settings: Settings) -> list[Solution]:
    """Return the best k-means solution found for each of `ks`."""
    return KMeansSearch(points, settings).fit_models(ks)
