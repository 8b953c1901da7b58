"""Astrometric geometry and constants shared by the search, the isochrone fit and the simulator."""

import numpy as np

# The transverse velocity in km/s is this constant times the proper motion (mas/yr) over the parallax (mas).
KM_S_PER_AU_YR = 4.740470463533
GRAVITY_PC_KM2_S2_PER_MSUN = 4.301e-3  # the gravitational constant
SUN_RADIUS_PC = 8200.0  # distance from the Sun to the Galactic centre
CIRCULAR_SPEED_KM_S = 232.0  # circular speed of the Galaxy at the Sun


def compute_normal_triad(
    ra_rad: np.ndarray | float, dec_rad: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the outward, east and north unit vectors at a sky position. Each has shape (3,) or (3, n)."""
    cos_ra, sin_ra, cos_dec, sin_dec = np.cos(ra_rad), np.sin(ra_rad), np.cos(dec_rad), np.sin(dec_rad)
    return (
        np.array([cos_dec * cos_ra, cos_dec * sin_ra, sin_dec]),
        np.array([-sin_ra, cos_ra, np.zeros_like(ra_rad)]),
        np.array([-sin_dec * cos_ra, -sin_dec * sin_ra, cos_dec]),
    )
