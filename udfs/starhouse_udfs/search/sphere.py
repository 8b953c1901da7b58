"""Vector operations on the directions and proper motions of many stars."""

import numpy as np

from starhouse_udfs.astrometry import compute_normal_triad
from starhouse_udfs.search.stars import PMDEC, PMRA


def compute_motion_vectors(stars: np.ndarray) -> np.ndarray:
    """Return the proper motions of the star matrix's rows as ICRS vectors (n, 3), in mas/yr."""
    x, y, z = stars[:, :3].astype(float).T
    _, east, north = compute_normal_triad(np.arctan2(y, x), np.arctan2(z, np.hypot(x, y)))
    return (stars[:, PMRA] * east + stars[:, PMDEC] * north).T


def project_on_sky(vector: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return the components (n, 3) of `vector` (3,) perpendicular to each of the unit vectors `directions` (n, 3)."""
    return vector - (directions @ vector)[:, None] * directions


def compute_half_radius_pc(stars: np.ndarray, parallax: float) -> float:
    """Return the projected radius that contains half of the star matrix's rows, at `parallax` in mas."""
    directions = stars[:, :3].astype(float)
    return float(np.median(np.linalg.norm(directions - np.median(directions, axis=0), axis=1))) * 1000 / parallax
