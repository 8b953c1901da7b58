"""The interface of a fitted model, and the result type of every algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from starhouse_udfs.fitting.points import Points
from starhouse_udfs.kernels.jit import compile_kernel

Settings = Mapping[str, Any]
# The label of a row that belongs to no cluster.
NOISE_LABEL = -1
# The maximum cluster count. `fit_id` has four decimal digits for k.
MAX_K = 9_999


@compile_kernel
def _sum_by_cluster(
    rows: np.ndarray, squared_norms: np.ndarray, weights: np.ndarray, labels: np.ndarray, k: int
) -> np.ndarray:
    """Return (k, p + 2) weighted sums by cluster: of 1, of the squared norms, and of each coordinate."""
    n, p = rows.shape
    sums = np.zeros((k, p + 2))
    for i in range(n):
        label = labels[i]
        if label != NOISE_LABEL:
            weight, row, coordinate_sums = np.float64(weights[i]), rows[i], sums[label, 2:]
            for j in range(p):
                coordinate_sums[j] += weight * np.float64(row[j])
            sums[label, 0] += weight
            sums[label, 1] += weight * squared_norms[i]
    return sums


class Model(ABC):
    """A rule that assigns any point to one of k clusters.

    By default, membership probabilities are 1 and the objective is the inertia: the within-cluster sum of squares.
    """

    @property
    @abstractmethod
    def k(self) -> int:
        """The number of clusters."""

    @abstractmethod
    def predict_labels(self, points: Points) -> np.ndarray:
        """Return (n,) int16 labels, from 0 to k - 1, or NOISE_LABEL."""

    def predict_memberships(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """Return the (n,) labels, and the (n,) float32 probabilities of membership in those clusters."""
        return self.predict_labels(points), np.ones(len(points), np.float32)

    def compute_statistics(self, points: Points) -> np.ndarray:
        """Return sufficient statistics, which are additive over disjoint sets of points.

        There is one row for each cluster. Its first column is the total weight of the points with that label.
        """
        return _sum_by_cluster(points.rows, points.squared_norms, points.weights, self.predict_labels(points), self.k)

    def compute_objective(self, statistics: np.ndarray, scale: float = 1.0) -> float:
        """Return the objective for `statistics` in feature units, given the coordinate transform's `scale`."""
        non_empty = statistics[statistics[:, 0] > 0]
        inertias = non_empty[:, 1] - (non_empty[:, 2:] ** 2).sum(axis=1) / non_empty[:, 0]
        return float(inertias.clip(0).sum()) * scale**2

    def run_iteration(self, statistics: np.ndarray) -> Model | None:
        """Return the model after one more iteration on `statistics`, or None if that is unsupported or gains little."""
        return None

    @property
    def n_parameters(self) -> int | None:
        """The number of free parameters, or None if the model has no likelihood."""
        return None


@dataclass(frozen=True)
class Solution:
    """A fitted model, with the iteration count (None if unknown) and whether the algorithm converged."""

    model: Model
    iterations: int | None = None
    converged: bool = True
