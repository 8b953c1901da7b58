"""The positions and measured velocity components of the stars whose distances are precise."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from starhouse_udfs.astrometry import KM_S_PER_AU_YR
from starhouse_udfs.search.sphere import compute_motion_vectors
from starhouse_udfs.search.stars import C00, C11, C22, PARALLAX

# A star is used only if its position and tangential velocity are precise.
MIN_PARALLAX_MAS = 1.5
MAX_DISTANCE_ERROR_PC = 10.0
MAX_VELOCITY_ERROR_KM_S = 1.5
DEFAULT_RADIAL_ERROR_KM_S = 1.5  # for a radial velocity with no error


@dataclass(frozen=True)
class PhaseSpace:
    """Stars in ICRS Cartesian coordinates, with one array entry for each star."""

    rows: np.ndarray  # (n,) ascending indices into the star matrix
    position: np.ndarray  # (n, 3) pc
    direction: np.ndarray  # (n, 3) unit vectors
    tangential: np.ndarray  # (n, 3) km/s, perpendicular to `direction`
    tangential_variance: np.ndarray  # (n,) (km/s)^2 along one axis
    radial: np.ndarray  # (n,) km/s; 0 if it is missing
    radial_variance: np.ndarray  # (n,) (km/s)^2; infinite if the radial velocity is missing

    @cached_property
    def centre(self) -> np.ndarray:
        """The median position (3,) in pc."""
        return np.asarray(np.median(self.position, axis=0))

    @cached_property
    def squared_distance(self) -> np.ndarray:
        """The squared distances (n,) from the Sun, in pc^2."""
        return _compute_squared_norms(self.position)

    def select_stars(self, indices: np.ndarray) -> PhaseSpace:
        """Return the stars at `indices`, which are ascending integers or a mask."""
        indices = np.flatnonzero(indices) if indices.dtype == bool else indices
        return PhaseSpace(*(getattr(self, field.name).take(indices, axis=0) for field in fields(self)))

    def select_sphere(self, centre: np.ndarray, radius_pc: float) -> PhaseSpace:
        """Return the stars within `radius_pc` of the position `centre` (3,)."""
        return self.select_stars(self.squared_distance - self.position @ (2 * centre) < radius_pc**2 - centre @ centre)

    def select_rows(self, rows: np.ndarray) -> PhaseSpace:
        """Return the stars whose row of the star matrix is one of the distinct `rows`."""
        indices = np.searchsorted(self.rows, np.sort(rows))
        return self.select_stars(indices[np.searchsorted(self.rows, np.sort(rows), "right") > indices])

    def compute_residuals(self, velocity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the squared tangential and radial differences (n,) from a space `velocity`, (3,) or (n, 3) in km/s."""
        expected_radial = np.einsum("...i,...i", self.direction, velocity)
        tangential2 = _compute_squared_norms(self.tangential - velocity) - expected_radial**2
        return tangential2, (self.radial - expected_radial) ** 2


def _compute_squared_norms(vectors: np.ndarray) -> np.ndarray:
    """Return the squared length (n,) of each of `vectors` (n, k)."""
    return np.asarray(np.einsum("ni,ni->n", vectors, vectors))


def build_phase_space(stars: np.ndarray, radial: np.ndarray) -> PhaseSpace:
    """Return the precise stars of the star matrix `stars` (n, 13).

    `radial` (n, 2) holds radial velocities and their errors in km/s, or NaN.
    """
    parallax = stars[:, PARALLAX]
    rows = np.flatnonzero(
        (parallax > MIN_PARALLAX_MAS) & (1000 * np.sqrt(stars[:, C00]) < MAX_DISTANCE_ERROR_PC * parallax**2)
    )
    stars, (radial_velocity, radial_error) = stars[rows].astype(float), radial[rows].T
    direction, parallax = stars[:, :3], stars[:, PARALLAX]
    to_km_s = KM_S_PER_AU_YR / parallax
    tangential = compute_motion_vectors(stars) * to_km_s[:, None]
    # The variance has a term from the proper motion error and a term from the parallax error.
    variance = to_km_s**2 * (stars[:, C11] + stars[:, C22]) / 2
    variance += (tangential**2).sum(axis=1) * stars[:, C00] / parallax**2 / 2
    has_radial = np.isfinite(radial_velocity)
    return PhaseSpace(
        rows,
        direction * 1000 / parallax[:, None],
        direction,
        tangential,
        variance,
        np.where(has_radial, radial_velocity, 0.0),
        np.where(has_radial, np.nan_to_num(radial_error, nan=DEFAULT_RADIAL_ERROR_KM_S) ** 2, np.inf),
    ).select_stars(variance < MAX_VELOCITY_ERROR_KM_S**2)
