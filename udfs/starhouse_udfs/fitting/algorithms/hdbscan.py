"""HDBSCAN, by scikit-learn. A row outside the sample takes the nearest sampled row's label, within a radius."""

from collections.abc import Sequence

import numpy as np
from sklearn.cluster import HDBSCAN

from starhouse_udfs.fitting.model import Settings, Solution
from starhouse_udfs.fitting.neighbours import Neighbours, compute_core_distances
from starhouse_udfs.fitting.points import Points

# The default minimum cluster size is the row count divided by this, so a larger sample does not give more clusters.
_CLUSTER_SIZE_DIVISOR = 200
# The lower bound of that default, in rows.
_MIN_CLUSTER_SIZE = 5


def fit_models(points: Points, ks: Sequence[int], settings: Settings) -> list[Solution]:
    """Return one solution, whose reference points are all of `points`."""
    neighbour_count, distances = compute_core_distances(points, settings)
    min_cluster_size = settings["hdbscan_min_size"] or max(_MIN_CLUSTER_SIZE, len(points) // _CLUSTER_SIZE_DIVISOR)
    fitted = HDBSCAN(min_cluster_size=min_cluster_size, min_samples=neighbour_count, copy=True).fit(points.rows)
    k = int(fitted.labels_.max()) + 1
    # A cluster's radius is the largest core distance of its members. The last element is for the label -1.
    radii = np.zeros(k + 1)
    np.maximum.at(radii, fitted.labels_, distances)
    return [
        Solution(Neighbours.from_labels(points.rows, fitted.labels_, k, radii[fitted.labels_], fitted.probabilities_))
    ]
