"""DBSCAN, by scikit-learn. A row within the radius of a core point takes the label of the nearest core point."""

from collections.abc import Sequence

import numpy as np
from sklearn.cluster import DBSCAN

from starhouse_udfs.fitting.model import Settings, Solution
from starhouse_udfs.fitting.neighbours import Neighbours, compute_core_distances
from starhouse_udfs.fitting.points import Points

# Distances above this quantile are outliers, which would distort the chord, so they are excluded.
_KNEE_QUANTILE = 0.995
# The default radius is this multiple of the knee. At the knee, 10% of a Gaussian cluster would be noise.
_RADIUS_PER_KNEE = 1.15


def _find_knee(distances: np.ndarray) -> float:
    """Return the value at the knee of the sorted `distances`: the point farthest below their chord."""
    curve = np.sort(distances)[: 1 + int(_KNEE_QUANTILE * len(distances))]
    return float(curve[np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve)])


def fit_models(points: Points, ks: Sequence[int], settings: Settings) -> list[Solution]:
    """Return one solution, whose reference points are the core points."""
    neighbour_count, distances = compute_core_distances(points, settings)
    radius = points.space.scale_length(settings["dbscan_radius"]) or max(
        _find_knee(distances) * _RADIUS_PER_KNEE, 1e-12
    )
    # Equal rows are merged, because the neighbour lists of many duplicates would exhaust memory.
    rows, duplicate_counts = np.unique(points.rows, axis=0, return_counts=True)
    fitted = DBSCAN(radius, min_samples=neighbour_count).fit(rows.astype(np.float64), sample_weight=duplicate_counts)
    core_indices = fitted.core_sample_indices_
    return [
        Solution(
            Neighbours.from_labels(
                rows[core_indices], fitted.labels_[core_indices], int(fitted.labels_.max()) + 1, radius
            )
        )
    ]
