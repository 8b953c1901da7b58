"""The region of the sky in which a cluster's members are known to be complete: their convex hull.

A file may cover any part of a cluster, and a member list may stop at any radius. Given the hull of a random sample,
however, the points strictly inside it are a sample of the same density restricted to the hull. A fit to those points is
therefore valid for any convex footprint, and requires neither the footprint nor the field stars.
"""

import numpy as np

# The number of directions in which `compute_ray_intervals` measures the hull.
N_RAYS = 90
# The approximate number of nodes of `compute_boundary_nodes`.
N_BOUNDARY_NODES = 64


def compute_boundary_nodes(vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Divide the edges of the polygon `vertices` (n_vertices, 2) into pieces of similar length.

    Returns:
        The pieces' midpoints and their vectors from start to end, both (n_nodes, 2).
    """
    edges = np.roll(vertices, -1, axis=0) - vertices
    lengths = np.hypot(*edges.T)
    piece_counts = np.ceil(N_BOUNDARY_NODES * lengths / lengths.sum()).astype(int)
    steps = np.repeat(edges / piece_counts[:, None], piece_counts, axis=0)
    return vertices[0] + np.cumsum(steps, axis=0) - steps / 2, steps


def compute_ray_intervals(half_planes: np.ndarray, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N_RAYS,) distances at which equally spaced rays from `origin` (2,) enter and leave a convex polygon.

    The polygon is the set where a x + b y + c <= 0 for each row (a, b, c) of `half_planes`. For a ray that misses it,
    the two distances are equal.
    """
    angles = 2 * np.pi * (np.arange(N_RAYS) + 0.5) / N_RAYS
    rates = half_planes[:, :2] @ [np.cos(angles), np.sin(angles)]
    with np.errstate(divide="ignore"):
        crossings = -(half_planes @ [*origin, 1])[:, None] / rates
    entry = np.where(rates < 0, crossings, 0).max(axis=0, initial=0)
    return entry, np.maximum(np.where(rates >= 0, crossings, np.inf).min(axis=0), entry)
