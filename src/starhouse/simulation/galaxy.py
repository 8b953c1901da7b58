"""Draw field stars from a thin disc, a thick disc and a halo, down to a magnitude limit."""

from functools import lru_cache

import numpy as np

from starhouse.simulation import stellar
from starhouse.simulation.instrument import Stars
from starhouse.simulation.sky import ICRS_TO_GALACTIC, Cone
from starhouse_udfs.astrometry import CIRCULAR_SPEED_KM_S, SUN_RADIUS_PC

_SUN_VELOCITY_KM_S = np.array([[11.1], [CIRCULAR_SPEED_KM_S + 12.2], [7.3]])  # (3, 1) in Galactic axes

# The population arrays have one column each for the thin disc, thick disc, halo and young disc.
YOUNG_DISC = 3  # index of the population from which clusters are drawn
_DISPERSION_KM_S = np.array([[33.0, 62, 150, 13], [21, 42, 90, 10], [16, 38, 85, 6]])  # radial, azimuthal, vertical
_LAG_KM_S = np.array([10.0, 45, CIRCULAR_SPEED_KM_S, 2])  # asymmetric drift
_COLOUR_OFFSET_MAG = np.array([0, -0.06, -0.18])  # BP-RP relative to the thin disc

_MIN_DISTANCE_PC = 5.0
_MAX_DISTANCE_PC = 30_000.0


def _compute_densities(galactic_pc: np.ndarray) -> np.ndarray:
    """Return the densities (3, ...) of the field populations at `galactic_pc`, relative to the local thin disc."""
    x, y, z = galactic_pc
    radius = np.hypot(SUN_RADIUS_PC - x, y)
    disc = np.exp((SUN_RADIUS_PC - radius) / 2600)
    halo = (np.hypot(np.hypot(radius, z / 0.7), 1000) / SUN_RADIUS_PC) ** -2.8
    return np.array([disc * np.exp(-np.abs(z) / 280), 0.05 * disc * np.exp(-np.abs(z) / 900), 0.002 * halo])


def _to_distance_pc(depth_fraction: np.ndarray) -> np.ndarray:
    """Map `depth_fraction`, from 0 to 1, to a distance on a logarithmic scale."""
    return _MIN_DISTANCE_PC * (_MAX_DISTANCE_PC / _MIN_DISTANCE_PC) ** depth_fraction


@lru_cache(maxsize=4)
def _compute_cell_probabilities(cone: Cone, g_limit: float) -> np.ndarray:
    """Return the fraction of the visible stars in each cell of a grid with axes (population, area, azimuth, depth)."""
    shape = (160 if cone.radius_deg > 10 else 24, 48, 64)
    area_fraction, azimuth_fraction, depth_fraction = ((np.arange(size) + 0.5) / size for size in shape)
    directions = ICRS_TO_GALACTIC @ cone.compute_directions(
        np.repeat(area_fraction, len(azimuth_fraction)), np.tile(azimuth_fraction, len(area_fraction))
    )
    directions, distance = directions.reshape(3, *shape[:2], 1), _to_distance_pc(depth_fraction)
    visible_fraction = stellar.compute_fraction_brighter(
        g_limit
        - stellar.compute_apparent_modulus_mag(distance, stellar.compute_extinction_mag(distance, directions[2]))
    )
    # Cells are uniform in log distance, so their volume is proportional to the cube of the distance.
    counts = _compute_densities(directions * distance) * visible_fraction * distance**3
    return counts / counts.sum()


def draw_velocities(rng: np.random.Generator, position_pc: np.ndarray, population: np.ndarray) -> np.ndarray:
    """Draw heliocentric ICRS velocities (3, n) in km/s, for `position_pc` (3, n) and `population` indices (n,).

    The model is a flat rotation curve, minus the population's asymmetric drift, plus its Gaussian dispersion.
    """
    x, y, _ = ICRS_TO_GALACTIC @ position_pc
    cos, sin = np.array([SUN_RADIUS_PC - x, y]) / np.hypot(SUN_RADIUS_PC - x, y)
    inward, azimuthal, vertical = _DISPERSION_KM_S[:, population] * rng.standard_normal(position_pc.shape)
    azimuthal += CIRCULAR_SPEED_KM_S - _LAG_KM_S[population]
    galactic = np.array([inward * cos + azimuthal * sin, azimuthal * cos - inward * sin, vertical])
    return ICRS_TO_GALACTIC.T @ (galactic - _SUN_VELOCITY_KM_S)


def draw_field(rng: np.random.Generator, star_count: int, cone: Cone, g_limit: float) -> Stars:
    """Draw `star_count` field stars that are inside `cone` and brighter than `g_limit`."""
    probabilities = _compute_cell_probabilities(cone, g_limit)
    cells = np.repeat(np.arange(probabilities.size), rng.multinomial(star_count, probabilities.ravel()))
    population, *cell = np.unravel_index(cells, probabilities.shape)
    # A triangular offset from the cell's centre interpolates the density linearly, so the grid leaves no
    # discontinuities that a cluster search could detect. Offsets beyond an edge are reflected. The azimuth is periodic
    # and needs no reflection.
    area_fraction, azimuth_fraction, depth_fraction = (
        np.array(cell) + rng.triangular(-0.5, 0.5, 1.5, (3, star_count))
    ) / np.array(probabilities.shape[1:])[:, None]
    area_fraction, depth_fraction = 1 - np.abs(1 - np.abs([area_fraction, depth_fraction]))
    directions, distance = cone.compute_directions(area_fraction, azimuth_fraction), _to_distance_pc(depth_fraction)

    extinction = stellar.compute_extinction_mag(distance, ICRS_TO_GALACTIC[2] @ directions)
    apparent_modulus = stellar.compute_apparent_modulus_mag(distance, extinction)
    magnitude = stellar.draw_magnitudes(rng, g_limit - apparent_modulus)
    is_giant = rng.random(star_count) < np.where(
        population == 0, np.interp(magnitude, [0.8, 1.5, 3.3], [0.8, 0.3, 0]), magnitude < 3.3
    )
    # The scatter represents the variation of age, metallicity and dust along one line of sight.
    colour = (
        stellar.compute_colour(magnitude, is_giant) + _COLOUR_OFFSET_MAG[population] + rng.normal(0, 0.06, star_count)
    )
    colour += stellar.REDDENING_PER_EXTINCTION * extinction * rng.lognormal(0, 0.15, star_count)
    position = directions * distance
    return Stars(position, draw_velocities(rng, position, population), magnitude + apparent_modulus, colour)
