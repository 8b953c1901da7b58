"""Projection of a sky region onto a plane, valid at the poles and across right ascension 0."""

import numpy as np
from numpy.typing import ArrayLike


def compute_offsets(
    ra_deg: ArrayLike, dec_deg: ArrayLike, centre: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets east and north of `centre` (RA, Dec) in the azimuthal equidistant projection, in degrees."""
    ra, dec, dec0 = np.radians(np.asarray(ra_deg) - centre[0]), np.radians(np.asarray(dec_deg)), np.radians(centre[1])
    east = np.cos(dec) * np.sin(ra)
    north = np.sin(dec) * np.cos(dec0) - np.cos(dec) * np.sin(dec0) * np.cos(ra)
    radial = np.sin(dec) * np.sin(dec0) + np.cos(dec) * np.cos(dec0) * np.cos(ra)
    separation, bearing = np.degrees(np.arctan2(np.hypot(east, north), radial)), np.arctan2(east, north)
    return separation * np.sin(bearing), separation * np.cos(bearing)


def compute_mean_direction(ra_deg: ArrayLike, dec_deg: ArrayLike) -> tuple[float, float]:
    """Return the RA and Dec, in degrees, of the mean of the positions' unit vectors."""
    ra, dec = np.radians(np.asarray(ra_deg)), np.radians(np.asarray(dec_deg))
    equatorial_component = np.mean(np.cos(dec) * np.exp(1j * ra))
    return float(np.angle(equatorial_component, deg=True) % 360), float(
        np.degrees(np.arctan2(np.sin(dec).mean(), abs(equatorial_component)))
    )
