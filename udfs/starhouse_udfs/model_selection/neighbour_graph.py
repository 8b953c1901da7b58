"""Count the edges between groups in the nearest-neighbour graph, which detects separate rings and crescents."""

import numpy as np
from scipy.spatial import KDTree

from starhouse_udfs.fitting.model import NOISE_LABEL

# The number of edges from each row.
_NEIGHBOUR_COUNT = 10
# A group with fewer rows is relabelled as noise, because it cannot contain all neighbours of its rows.
_MIN_GROUP_SIZE = 2 * _NEIGHBOUR_COUNT
# Every group has noise at its boundary, so one edge in this many may lead to noise without counting as a contact.
_EDGES_PER_NOISE_EDGE = 20


def find_nearest_neighbours(features: np.ndarray) -> np.ndarray:
    """Return the (n, min(10, n - 1)) indices of the nearest other rows of each row of the (n, p) `features`."""
    return KDTree(features).query(features, k=list(range(1, min(_NEIGHBOUR_COUNT + 1, len(features)) + 1)))[1][:, 1:]


def count_contacts(neighbours: np.ndarray, labels: np.ndarray) -> float | None:
    """Count the edges that join different groups, plus each group's excess of edges to noise.

    Args:
        neighbours: (n, m) row indices, from `find_nearest_neighbours`.
        labels: (n,) group labels, with NOISE_LABEL for noise.

    Returns:
        The count, or None if fewer than two groups have _MIN_GROUP_SIZE rows.
    """
    groups = np.where(np.bincount(labels - NOISE_LABEL)[labels - NOISE_LABEL] < _MIN_GROUP_SIZE, NOISE_LABEL, labels)
    is_member = groups != NOISE_LABEL
    source_labels, target_labels = groups[is_member], groups[neighbours[is_member]]
    if len(np.unique(source_labels)) < 2:
        return None
    excess_noise_edges = np.bincount(
        source_labels, (target_labels == NOISE_LABEL).sum(axis=1) - neighbours.shape[1] / _EDGES_PER_NOISE_EDGE
    )
    return float(
        ((target_labels != source_labels[:, None]) & (target_labels != NOISE_LABEL)).sum()
        + excess_noise_edges.clip(0).sum()
    )
