"""Sky directions and cones. An array of vectors has shape (3, n), in ICRS axes unless its name says otherwise."""

from dataclasses import dataclass

import numpy as np

from starhouse_udfs.astrometry import compute_normal_triad
from starhouse_udfs.errors import ConfigurationError

_GALACTIC_POLE_DEG = (192.85948, 27.12825)  # (ra, dec) of the north Galactic pole
_NODE_LONGITUDE_DEG = 32.93192  # Galactic longitude of the plane's ascending node on the equator


def compute_triad(ra_deg: np.ndarray | float, dec_deg: np.ndarray | float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the outward, east and north unit vectors at a sky position. Each has shape (3,) or (3, n)."""
    return compute_normal_triad(np.radians(ra_deg), np.radians(dec_deg))


def to_spherical_degrees(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Convert `vectors` (3, n) to longitudes in [0, 360) and latitudes, in degrees."""
    x, y, z = vectors
    return (np.degrees(np.arctan2(y, x)) + 360) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))


def _compute_galactic_axes() -> np.ndarray:
    # The Galactic plane crosses the equator 90 degrees east of the Galactic pole, at _NODE_LONGITUDE_DEG.
    pole, node, beyond_node = compute_triad(*_GALACTIC_POLE_DEG)
    cos, sin = np.cos(np.radians(_NODE_LONGITUDE_DEG)), np.sin(np.radians(_NODE_LONGITUDE_DEG))
    return np.array([cos * node - sin * beyond_node, sin * node + cos * beyond_node, pole])


ICRS_TO_GALACTIC = _compute_galactic_axes()


@dataclass(frozen=True)
class Cone:
    """A circle on the sky. The default is the whole sky, centred on the north Galactic pole."""

    ra_deg: float = _GALACTIC_POLE_DEG[0]
    dec_deg: float = _GALACTIC_POLE_DEG[1]
    radius_deg: float = 180.0

    def __post_init__(self) -> None:
        if not (0 <= self.ra_deg <= 360 and -90 <= self.dec_deg <= 90 and 0.001 <= self.radius_deg <= 180):
            raise ConfigurationError(
                f"({self.ra_deg}, {self.dec_deg}, {self.radius_deg}) is not a cone; "
                "use RA from 0 to 360, Dec from -90 to 90 and a radius from 0.001 to 180, in degrees"
            )

    @property
    def depth(self) -> float:
        """The height 1 - cos(radius) of the spherical cap, computed without cancellation for narrow cones."""
        return float(2 * np.sin(np.radians(self.radius_deg) / 2) ** 2)

    def compute_directions(self, area_fraction: np.ndarray, azimuth_fraction: np.ndarray) -> np.ndarray:
        """Map points of the unit square to unit vectors (3, n) in the cone, preserving area.

        `area_fraction` (n,) is 0 at the centre and 1 at the edge. `azimuth_fraction` (n,) is in full revolutions.
        """
        depth = area_fraction * self.depth
        sin_separation, azimuth = np.sqrt(depth * (2 - depth)), 2 * np.pi * azimuth_fraction
        local = np.array([1 - depth, sin_separation * np.sin(azimuth), sin_separation * np.cos(azimuth)])
        return np.array(compute_triad(self.ra_deg, self.dec_deg)).T @ local

    def contains(self, vectors: np.ndarray) -> np.ndarray:
        """Return a mask (n,) of the `vectors` (3, n), of any length, that point into the cone."""
        centre = compute_triad(self.ra_deg, self.dec_deg)[0]
        return 1 - centre @ vectors / np.linalg.norm(vectors, axis=0) <= self.depth
