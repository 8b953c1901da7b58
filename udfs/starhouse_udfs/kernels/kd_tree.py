"""A k-d tree over the leading columns of a matrix, whose nodes are ranges of its reordered rows."""

from typing import NamedTuple

import numpy as np

from starhouse_udfs.kernels.jit import compile_fastmath_kernel

# The column indices of `KdTree.nodes`.
NODE_START = 0
NODE_STOP = 1
NODE_LEFT_CHILD = 2
# The capacity, in nodes, of the stack of a depth-first traversal. It must exceed MAX_DEPTH.
STACK_SIZE = 256
# A node at this depth is a leaf, whatever its row count.
MAX_DEPTH = 100


class KdTree(NamedTuple):
    """A tree of m nodes over n rows in d dimensions.

    Attributes:
        order: (n,) the original row index at each position.
        nodes: (m, 3) each node's start, stop and left child (0 in a leaf). The right child follows the left.
        low: (m, d) the lower corner of each node's bounding box.
        high: (m, d) the upper corner.
        mean: (m, d) the mean of each node's rows.
    """

    order: np.ndarray
    nodes: np.ndarray
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray


def build_tree(points: np.ndarray, unit: np.ndarray, leaf_size: int) -> KdTree:
    """Build a tree by splitting each node at the mean of its column of highest variance.

    Args:
        points: (n, d) coordinates.
        unit: (d,) the length by which each column is divided when variances are compared.
        leaf_size: The maximum row count of a leaf.
    """
    points = np.array(points, np.float32, order="C")
    n, d = points.shape
    order, nodes = np.arange(n), np.zeros((2 * n + 1, 3), np.int64)
    node_count = _split_nodes(points, order, nodes, np.zeros(len(nodes), np.int8), 1.0 / unit, leaf_size)
    tree = KdTree(order, nodes[:node_count].copy(), *(np.empty((node_count, d), np.float32) for _ in range(3)))
    _compute_bounds(points, *tree[1:])
    return tree


@compile_fastmath_kernel
def _split_nodes(
    points: np.ndarray, order: np.ndarray, nodes: np.ndarray, depth: np.ndarray, weight: np.ndarray, leaf_size: int
) -> int:
    """Fill `nodes` breadth first, reorder `points` and `order` in place, and return the node count."""
    nodes[0, NODE_STOP] = len(points)
    node, node_count = -1, 1
    while node + 1 < node_count:
        node += 1
        start, stop = nodes[node, NODE_START], nodes[node, NODE_STOP]
        if stop - start <= leaf_size or depth[node] == MAX_DEPTH:
            continue
        # A sample of at most 48 rows is sufficient to select the column and the threshold.
        step = 1 + (stop - start) // 48
        max_scatter, column, threshold = -1.0, 0, 0.0
        for k in range(points.shape[1]):
            total, sum_of_squares, count = 0.0, 0.0, 0
            for i in range(start, stop, step):
                offset = np.float64(points[i, k]) - points[start, k]
                total, sum_of_squares, count = total + offset, sum_of_squares + offset * offset, count + 1
            scatter = (sum_of_squares - total * total / count) * weight[k] ** 2
            if scatter > max_scatter:
                max_scatter, column, threshold = scatter, k, points[start, k] + total / count
        middle = start
        for i in range(start, stop):
            # Swap every row and advance only for those below the threshold, so there is no branch to mispredict.
            is_below = points[i, column] < threshold
            for k in range(points.shape[1]):
                points[i, k], points[middle, k] = points[middle, k], points[i, k]
            order[i], order[middle] = order[middle], order[i]
            middle += is_below
        if not start < middle < stop:
            middle = (start + stop) // 2
        nodes[node, NODE_LEFT_CHILD] = node_count
        nodes[node_count, NODE_START], nodes[node_count, NODE_STOP] = start, middle
        nodes[node_count + 1, NODE_START], nodes[node_count + 1, NODE_STOP] = middle, stop
        depth[node_count] = depth[node_count + 1] = depth[node] + 1
        node_count += 2
    return node_count


@compile_fastmath_kernel
def _compute_bounds(points: np.ndarray, nodes: np.ndarray, low: np.ndarray, high: np.ndarray, mean: np.ndarray) -> None:
    """Fill each node's bounding box and mean, from the leaves to the root."""
    for node in range(len(nodes) - 1, -1, -1):
        start, stop, left = nodes[node, NODE_START], nodes[node, NODE_STOP], nodes[node, NODE_LEFT_CHILD]
        for k in range(points.shape[1]):
            if left:
                left_fraction = (nodes[left, NODE_STOP] - start) / (stop - start)
                low[node, k] = min(low[left, k], low[left + 1, k])
                high[node, k] = max(high[left, k], high[left + 1, k])
                mean[node, k] = left_fraction * mean[left, k] + (1 - left_fraction) * mean[left + 1, k]
            else:
                minimum, maximum, total = points[start, k], points[start, k], 0.0
                for i in range(start, stop):
                    minimum, maximum, total = (
                        min(minimum, points[i, k]),
                        max(maximum, points[i, k]),
                        total + points[i, k],
                    )
                low[node, k], high[node, k], mean[node, k] = minimum, maximum, total / (stop - start)


def select_partition_nodes(tree: KdTree, max_rows: int) -> np.ndarray:
    """Return the indices of the largest nodes with at most `max_rows` rows, in row order. They partition the rows."""
    size = tree.nodes[:, NODE_STOP] - tree.nodes[:, NODE_START]
    is_split = (size > max_rows) & (tree.nodes[:, NODE_LEFT_CHILD] > 0)
    left = tree.nodes[is_split, NODE_LEFT_CHILD]
    candidates = np.concatenate([[0], left, left + 1])
    selected = candidates[~is_split[candidates]]
    return selected[np.argsort(tree.nodes[selected, NODE_START])]
