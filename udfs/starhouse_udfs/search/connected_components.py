"""Split stars into connected regions of sky, so that the result for one cone is independent of other cones."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

# Edges per star in the nearest-neighbour graph. About 0.5 ln(n) edges keep a continuous field of any density connected
# (Balister et al. 2005), so only a real gap separates two components.
NEIGHBOUR_COUNT = 16
SPACING_NEIGHBOUR_COUNT = 8  # the distance to this neighbour measures the local spacing
MAX_EDGE_LENGTH_RATIO = 3.0  # an edge's length over its expected length
MAX_SAMPLE_SIZE = 4000  # stars in one graph


def find_connected_components(directions: np.ndarray) -> list[np.ndarray]:
    """Return the row indices of each connected component of `directions` (n, 3), ordered by first row.

    A component that is too small to appear in the sample is first labelled like its nearest neighbour. It is separated
    in a later pass, because each component is sampled again until it no longer splits.
    """
    components, pending = [], [np.arange(len(directions))]
    while pending:
        rows = pending.pop()
        labels = _label_components(directions[rows])
        if labels.any():
            order = np.argsort(labels, kind="stable")
            pending += np.split(rows[order], np.flatnonzero(np.diff(labels[order])) + 1)
        else:
            components.append(rows)
    return sorted(components, key=lambda rows: rows[:1].tolist())


def _label_components(directions: np.ndarray) -> np.ndarray:
    """Return component labels (n,), from the neighbour graph of a sample of `directions` (n, 3)."""
    stride = 1 + len(directions) // MAX_SAMPLE_SIZE
    sample = np.unique(directions[::stride], axis=0)
    if len(sample) <= 2 * NEIGHBOUR_COUNT:
        return np.zeros(len(directions), int)
    sample_tree = KDTree(sample)
    distances, neighbours = sample_tree.query(sample, NEIGHBOUR_COUNT + 1)
    # A small cone has so few sampled stars that their nearest neighbours lie in other cones, and those edges would
    # merge the cones. An edge is therefore limited to a multiple of the length that the spacing of all stars predicts
    # at its sparser end. In two dimensions, the distance to the k-th neighbour grows as sqrt(k / density).
    full_tree = KDTree(directions, leafsize=64, balanced_tree=False, compact_nodes=False)
    expected_length = full_tree.query(sample, [SPACING_NEIGHBOUR_COUNT + 1])[0] * np.sqrt(
        stride * NEIGHBOUR_COUNT / SPACING_NEIGHBOUR_COUNT
    )
    sources, ranks = np.nonzero(
        distances <= MAX_EDGE_LENGTH_RATIO * np.maximum(expected_length, expected_length[neighbours, 0])
    )
    graph = coo_array((np.ones(len(sources)), (sources, neighbours[sources, ranks])), shape=(len(sample), len(sample)))
    component_count, labels = connected_components(graph, directed=False)
    return labels[sample_tree.query(directions)[1]] if component_count > 1 else np.zeros(len(directions), int)
