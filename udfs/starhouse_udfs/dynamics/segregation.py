"""Measure mass segregation with minimum spanning trees (Allison et al. 2009)."""

import numpy as np

from starhouse_udfs.intervals import summarise_draws

# The number of stars in each tree.
N_TREE_STARS = 10
# The minimum number of members. With fewer, the random samples consist largely of the massive stars.
MIN_STARS = 30
# The number of random samples.
N_SAMPLES = 400


def measure_mass_segregation(points: np.ndarray, g: np.ndarray, rng: np.random.Generator) -> dict[str, float]:
    """Divide the tree lengths of random samples of members by that of the brightest, which are the most massive.

    Args:
        points: (n_stars, 2) positions on the tangent plane.
        g: (n_stars,) G in mag, or NaN. A star without it is ignored.
        rng: The source of the random samples.

    Returns:
        mass_segregation_ratio with its _low and _high, or an empty mapping if fewer than MIN_STARS members have a G.
    """
    points = points[np.argsort(g, kind="stable")[: np.count_nonzero(np.isfinite(g))]]
    if len(points) < MIN_STARS:
        return {}
    samples = [np.arange(N_TREE_STARS), *(rng.choice(len(points), N_TREE_STARS, False) for _ in range(N_SAMPLES))]
    lengths = compute_tree_lengths(points[np.array(samples)])
    return summarise_draws("mass_segregation_ratio", "", lengths[1:] / lengths[0]) if lengths[0] > 0 else {}


def compute_tree_lengths(samples: np.ndarray) -> np.ndarray:
    """Return the (n_samples,) lengths of the minimum spanning trees of `samples` (n_samples, n_points, 2).

    This is Prim's algorithm on all the samples at once, since SciPy's takes a millisecond for each.
    """
    rows, latest = np.arange(len(samples)), np.zeros(len(samples), int)
    gaps, is_linked = np.full(samples.shape[:2], np.inf), np.zeros(samples.shape[:2], bool)
    lengths = np.zeros(len(samples))
    for _ in range(samples.shape[1] - 1):
        is_linked[rows, latest] = True
        distances = np.linalg.norm(samples - samples[rows, latest][:, None], axis=2)
        gaps = np.where(is_linked, np.inf, np.minimum(gaps, distances))
        latest = gaps.argmin(axis=1)
        lengths += gaps[rows, latest]
    return lengths
