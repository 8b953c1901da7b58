"""Nearest-neighbour distances, and a model that extends the labels of a sample to all rows."""

from dataclasses import dataclass

import numpy as np

from starhouse_udfs.fitting.centres import compute_squared_distances, find_nearest_centres
from starhouse_udfs.fitting.model import NOISE_LABEL, Model, Settings
from starhouse_udfs.fitting.points import Points
from starhouse_udfs.kernels.jit import compile_kernel
from starhouse_udfs.kernels.simd import (
    LANE_COUNT,
    allocate_aligned_zeros,
    compute_less_mask,
    load_lanes,
    select_if_less,
    store_lanes,
)


@compile_kernel
def _find_min_distances(blocks: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """Return the (blocks, count, LANE_COUNT) smallest squared distances to `rows`, maintained by insertion sort."""
    min_distances = allocate_aligned_zeros(len(blocks) * count * LANE_COUNT).reshape(len(blocks), count, LANE_COUNT)
    for block in range(len(blocks)):
        for rank in range(count):
            store_lanes(min_distances, (block, rank), np.inf)
        for row in range(len(rows)):
            distance = compute_squared_distances(blocks, block, rows, row)
            if compute_less_mask(distance, load_lanes(min_distances, (block, count - 1))):
                for rank in range(count):
                    current = load_lanes(min_distances, (block, rank))
                    store_lanes(min_distances, (block, rank), select_if_less(distance, current, distance, current))
                    distance = select_if_less(distance, current, current, distance)
    return min_distances


def compute_neighbour_distances(points: Points, rows: np.ndarray, count: int) -> np.ndarray:
    """Return the (n, count) ascending distances from each point to its nearest of the (m, p) `rows`, by brute force."""
    min_distances = _find_min_distances(points.blocks, rows, count)
    return np.sqrt(min_distances.transpose(0, 2, 1).reshape(-1, count)[: len(points)])


def compute_core_distances(sample: Points, settings: Settings) -> tuple[int, np.ndarray]:
    """Return the neighbour count that defines a core point, and each point's (n,) distance to that neighbour."""
    # A larger sample has more random overdensities, so the customary count of 2p is raised to 2 log n.
    default_count = max(5, 2 * sample.rows.shape[1], round(2 * np.log(len(sample))))
    count = min(settings["min_neighbours"] or min(default_count, max(2, len(sample) // 10)), len(sample))
    return count, compute_neighbour_distances(sample, sample.rows, count)[:, -1]


@dataclass(frozen=True)
class Neighbours(Model):
    """A model that gives a point the label and probability of its nearest reference point.

    Attributes:
        reference_points: (m, p) coordinates.
        reference_labels: (m,) int16.
        radii: (m,) the distance from each reference point beyond which a point is noise.
        probabilities: (m,) float32.
        n_clusters: The number of clusters, which is 0 if every point is noise.
    """

    reference_points: np.ndarray
    reference_labels: np.ndarray
    radii: np.ndarray
    probabilities: np.ndarray
    n_clusters: int

    @classmethod
    def from_labels(
        cls,
        reference_points: np.ndarray,
        reference_labels: np.ndarray,
        n_clusters: int,
        radii: np.ndarray | float = np.inf,
        probabilities: np.ndarray | float = 1.0,
    ) -> Neighbours:
        """Build the model, broadcasting scalar `radii` and `probabilities` to all reference points."""
        ones = np.ones(len(reference_points), np.float32)
        return cls(
            reference_points,
            reference_labels.astype(np.int16),
            ones * radii,
            (ones * probabilities).astype(np.float32),
            n_clusters,
        )

    @property
    def k(self) -> int:
        return self.n_clusters

    def predict_labels(self, points: Points) -> np.ndarray:
        return self.predict_memberships(points)[0]

    def predict_memberships(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        if not self.k:
            return np.full(len(points), NOISE_LABEL, np.int16), np.zeros(len(points), np.float32)
        nearest, distances = find_nearest_centres(points, self.reference_points)
        # The factor allows for float32 rounding, so that a point at exactly the radius is included.
        labels = np.where(
            np.sqrt(distances) <= self.radii[nearest] * (1 + 1e-6), self.reference_labels[nearest], NOISE_LABEL
        )
        return labels, np.where(labels == NOISE_LABEL, 0, self.probabilities[nearest])
