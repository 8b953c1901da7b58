"""A split-and-merge search that fits all values of k together.

Lloyd's iteration and EM stop at a local optimum, typically with one centre across two clusters and two centres in
another. So the search also initialises k from the best fit at k - 1 with one cluster split, and from the best fit at k
+ 1 with two clusters merged, and repeats this whenever those fits improve. A split followed by a merge moves one centre
to another cluster.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from starhouse_udfs.fitting.model import Model, Settings, Solution
from starhouse_udfs.fitting.points import Points
from starhouse_udfs.fitting.sampling import draw_weighted_sample, sort_by_locality

# Losses are logarithms, so the next two constants are fractions of the inertia or of the likelihood per point.
# The change in loss below which a run has converged sufficiently to be ranked.
SEARCH_TOLERANCE = 2e-4
# The improvement after which a fit is split or merged again.
_MIN_IMPROVEMENT = 1e-3
# The search runs many candidates for each final fit, so it samples at most this many points.
_SEARCH_SAMPLE_SIZE = 50_000


@dataclass(frozen=True)
class SearchResult[M: Model]:
    """A loosely converged model, with the `loss` by which the search ranks it."""

    model: M
    loss: float
    iterations: int
    converged: bool


@dataclass(frozen=True)
class Split[M: Model]:
    """The best two-cluster model of one cluster, and the `gain` by which it reduces the objective."""

    halves: M
    gain: float


def group_indices_by_label(labels: np.ndarray, k: int) -> list[np.ndarray]:
    """Return, for each label from 0 to `k` - 1, the indices at which it occurs in the (n,) `labels`."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels, minlength=k))[:-1])


class SplitMergeSearch[M: Model](ABC):
    """The search on one set of distinct points. A subclass implements the operations for its model type."""

    max_rounds: int

    def __init__(self, points: Points, settings: Settings) -> None:
        self.settings = settings
        self.rng = np.random.default_rng(settings["seed"])
        self.all_points = sort_by_locality(points)
        sample = draw_weighted_sample(self.all_points, _SEARCH_SAMPLE_SIZE, self.rng)
        self.points = sample if sample is self.all_points else sort_by_locality(sample)
        self.best_results: dict[int, SearchResult[M]] = {}
        self._split_cache: dict[int, Split[M] | None] = {}

    @abstractmethod
    def generate_starts(self, k: int) -> Iterable[M]:
        """Return initial models with `k` clusters that are not derived from the fit at another k."""

    @abstractmethod
    def evaluate_start(self, start: M, max_iterations: int) -> SearchResult[M]:
        """Iterate from `start` to SEARCH_TOLERANCE on the search's sample, and compute the loss."""

    @abstractmethod
    def refine_model(self, start: M, max_iterations: int) -> Solution:
        """Iterate from `start` to a tight tolerance on all points, with the unpenalised objective."""

    @abstractmethod
    def split_cluster(self, cluster: Points) -> Split[M]:
        """Return the best split of `cluster`, which has at least two points."""

    @abstractmethod
    def apply_splits(self, model: M, halves: dict[int, M]) -> M:
        """Return `model` with each cluster in `halves` replaced by its two-cluster model."""

    @abstractmethod
    def merge_closest_pair(self, model: M) -> M:
        """Return `model` with its two most similar clusters merged."""

    def fit_models(self, ks: Sequence[int]) -> list[Solution]:
        """Return the best fit found for each of the ascending `ks`."""
        self.search_optima(ks)
        return [self._refine_result(self.best_results[k]) for k in ks]

    def search_optima(self, ks: Sequence[int]) -> None:
        """Fill `best_results` with a loosely converged fit for each of `ks`."""
        for k in ks:
            for start in self.generate_starts(k):
                self._try_start(start)
        all_ks = sorted({*ks, *(k + 1 for k in ks if 1 < k < len(self.points))})
        adjacent_ks = list(pairwise(all_ks))
        moves = [(low, high) for low, high in adjacent_ks if high <= 2 * low]
        moves += [(high, low) for low, high in reversed(adjacent_ks) if high == low + 1 and low > 1]
        loss_when_tried: dict[tuple[int, int], float] = {}
        for _ in range(self.max_rounds):
            for source, target in moves:
                result = self.best_results.get(source)
                if result and result.loss < loss_when_tried.get((source, target), np.inf) - _MIN_IMPROVEMENT:
                    loss_when_tried[source, target] = result.loss
                    self._try_start(
                        self._split_to_k(result.model, target)
                        if target > source
                        else self.merge_closest_pair(result.model)
                    )

    def _try_start(self, start: M | None) -> None:
        """Run the optimiser from `start`, and record the result if it is the best for its k."""
        if start is not None:
            # A quarter of the iterations are reserved for `refine_model`.
            result = self.evaluate_start(start, max(1, 3 * self.settings["max_iterations"] // 4))
            if start.k not in self.best_results or result.loss < self.best_results[start.k].loss:
                self.best_results[start.k] = result

    def _split_to_k(self, model: M, k: int) -> M | None:
        """Return `model` with its highest-gain splits applied to reach `k` clusters, or None if there are too few."""
        splits = {}
        for label, members in enumerate(group_indices_by_label(model.predict_labels(self.points), model.k)):
            # Well-separated clusters recur at successive k, so their splits are cached.
            key = hash(members.tobytes())
            if key not in self._split_cache:
                self._split_cache[key] = self.split_cluster(self.points.take(members)) if len(members) > 1 else None
            if split := self._split_cache[key]:
                splits[label] = split
        selected = sorted(splits, key=lambda label: -splits[label].gain)[: k - model.k]
        if len(selected) < k - model.k:
            return None
        return self.apply_splits(model, {label: splits[label].halves for label in selected})

    def _refine_result(self, result: SearchResult[M]) -> Solution:
        remaining_iterations = self.settings["max_iterations"] - result.iterations
        if not remaining_iterations:
            return Solution(result.model, result.iterations, result.converged)
        final = self.refine_model(result.model, remaining_iterations)
        return Solution(final.model, result.iterations + (final.iterations or 0), final.converged)
