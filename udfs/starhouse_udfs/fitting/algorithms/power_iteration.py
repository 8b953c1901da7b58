"""The graph for power iteration clustering (Lin & Cohen 2010). `steps.power_iteration` clusters it with MLlib."""

import numpy as np
import pyarrow as pa
from sklearn.neighbors import kneighbors_graph

from starhouse_udfs.fitting.points import Points

# The maximum number of nearest neighbours to which a point is connected.
_NEIGHBOUR_COUNT = 15
# The values within a cluster take about 100 iterations to converge, and MLlib runs several Spark jobs for each. Edges
# are therefore weighted by random walks of this many steps, which makes one iteration equivalent to that many.
_WALK_LENGTH = 32
# Edges with at most this weight are dropped.
_MIN_EDGE_WEIGHT = 1e-4


def build_edge_table(points: Points) -> pa.Table:
    """Return the undirected similarity graph as the columns `src`, `dst` (row indices) and `weight`."""
    adjacency = kneighbors_graph(points.rows, min(_NEIGHBOUR_COUNT, max(1, len(points) // 10))).toarray()
    # Self-loops make the random walk aperiodic.
    adjacency = np.maximum(adjacency, adjacency.T) + np.eye(len(points))
    degrees = adjacency.sum(axis=1, keepdims=True)
    weights = np.triu(degrees * np.linalg.matrix_power(adjacency / degrees, _WALK_LENGTH), 1)
    sources, targets = np.nonzero(weights > _MIN_EDGE_WEIGHT)
    return pa.table({"src": sources, "dst": targets, "weight": weights[sources, targets]})
