"""Draw open clusters from a population model, and draw the member stars of a cluster."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from starhouse.simulation import galaxy, stellar
from starhouse.simulation.instrument import Stars, compute_true_astrometry, observe_stars
from starhouse.simulation.sky import ICRS_TO_GALACTIC, Cone, compute_triad
from starhouse_udfs.astrometry import GRAVITY_PC_KM2_S2_PER_MSUN, KM_S_PER_AU_YR
from starhouse_udfs.isochrone_fitting import physics
from starhouse_udfs.isochrone_fitting.isochrones import LOG_MASS, load_bundled_grid

MIN_MEMBERS = 10  # of a drawn cluster
_COLOUR_SCATTER_MAG = 0.012  # intrinsic standard deviation of BP-RP
_TAIL_LENGTH_RADII = 8.0  # standard deviation of tail stars along the long axis, in cluster radii


@dataclass(frozen=True)
class Cluster:
    """A Plummer sphere whose stars share a space velocity, optionally elongated and with two tails."""

    n_members: int
    ra_deg: float
    dec_deg: float
    distance_pc: float
    pmra_mas_yr: float
    pmdec_mas_yr: float
    radial_velocity_km_s: float = 0.0
    radius_pc: float = 2.0  # contains half of the stars in projection, before elongation
    dispersion_km_s: float = 0.4  # along each axis
    age_myr: float = 200.0
    extinction_mag: float = 0.0  # A_V
    elongation: float = 1.0  # long axis over short
    tail_share: float = 0.0  # fraction of the members that are in the tails
    position_angle_deg: float = 0.0  # of the long axis and the tails, east of north
    metallicity_dex: float = 0.0
    binary_share: float = physics.BINARY_FRACTION
    extinction_spread_mag: float = 0.0  # the standard deviation of A_V among the members
    mass_function_slope: float = physics.HIGH_MASS_SLOPE  # dN/dm is proportional to m^-slope above 0.5 solar masses


def _draw_offsets(rng: np.random.Generator, cluster: Cluster, star_count: int) -> np.ndarray:
    """Draw offsets (3, star_count) from the centre, in radii: along the line of sight, the long and the short axis."""
    # A Plummer sphere contains the fraction (1 + r^-2)^(-3/2) of its stars within r. The outer 4% are omitted, as if
    # tidally stripped.
    radius = (rng.uniform(1e-12, 0.96, star_count) ** (-2 / 3) - 1) ** -0.5
    scatter = rng.standard_normal((3, star_count))
    body = scatter / np.linalg.norm(scatter, axis=0) * radius
    body[1] *= cluster.elongation
    scatter[1] *= _TAIL_LENGTH_RADII
    return np.where(rng.random(star_count) < cluster.tail_share, scatter, body)


def _draw_photometry(
    rng: np.random.Generator, cluster: Cluster, distance_pc: np.ndarray, g_limit: float
) -> tuple[np.ndarray, np.ndarray]:
    """Draw G and BP-RP (n,) for stars at `distance_pc` (n,).

    Each star's extinction and companion are drawn first. Its mass is then drawn by inverse transform sampling from the
    part of the mass function that is brighter than `g_limit`.
    """
    star_count, isochrone = len(distance_pc), _interpolate_isochrone(cluster)
    quantile = rng.random(star_count)
    extinction = np.maximum(rng.normal(cluster.extinction_mag, cluster.extinction_spread_mag, star_count), 0)
    mass_ratio = (rng.random(star_count) < cluster.binary_share) * rng.random(star_count)

    # g and colour have shape (star_count, n_isochrone_points).
    g, colour = physics.apply_extinction(
        *physics.add_companion_light(isochrone, isochrone, mass_ratio[:, None]), extinction[:, None]
    )
    g += stellar.compute_apparent_modulus_mag(distance_pc, 0)[:, None]
    start, end = _find_visible_intervals(g, g_limit)
    counts = (
        (end - start)
        * np.diff(physics.compute_cumulative_count(isochrone[:, LOG_MASS]))
        * _compute_tilt(cluster, isochrone)
    )
    # If no mass is visible, this selects the brightest segment. The star's G is then clipped to g_limit.
    counts[np.arange(star_count), g[:, 1:].argmin(axis=1)] += 1e-30
    cumulative_counts = np.cumsum(counts, axis=1)
    target_count = (1 - quantile) * cumulative_counts[:, -1]
    segment = np.arange(star_count), (cumulative_counts < target_count[:, None]).sum(axis=1)
    segment_fraction = (
        end[segment] - (end - start)[segment] * (cumulative_counts[segment] - target_count) / counts[segment]
    )
    g, colour = (values[segment] + segment_fraction * np.diff(values)[segment] for values in (g, colour))
    return np.minimum(g, g_limit), colour + rng.normal(0, _COLOUR_SCATTER_MAG, star_count)


def _interpolate_isochrone(cluster: Cluster) -> np.ndarray:
    return load_bundled_grid().interpolate_isochrone(np.log10(cluster.age_myr) + 6, cluster.metallicity_dex)


def _compute_tilt(cluster: Cluster, isochrone: np.ndarray) -> np.ndarray:
    """Return the ratio of the cluster's mass function to Kroupa's in each segment of `isochrone`."""
    masses = 10 ** ((isochrone[1:, LOG_MASS] + isochrone[:-1, LOG_MASS]) / 2)
    return np.maximum(masses / physics.BREAK_MASS_MSUN, 1) ** (physics.HIGH_MASS_SLOPE - cluster.mass_function_slope)


def _find_visible_intervals(g: np.ndarray, g_limit: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and end, from 0 to 1, of the part of each isochrone segment that is brighter than `g_limit`."""
    is_visible, steps = g <= g_limit, np.diff(g)
    crossing = np.clip((g_limit - g[..., :-1]) / np.where(steps == 0, 1, steps), 0, 1)
    return np.where(is_visible[..., :-1], 0, crossing), np.where(is_visible[..., 1:], 1, crossing)


def compute_expected_mass_msun(cluster: Cluster, g_limit: float) -> float:
    """Return the expected total mass of a cluster with `n_members` stars above `g_limit`, or NaN if none is visible."""
    isochrone, mass_ratios = _interpolate_isochrone(cluster), np.r_[0, np.linspace(0.05, 0.95, 10)]
    g, _ = physics.apply_extinction(
        *physics.add_companion_light(isochrone, isochrone, mass_ratios[:, None]), cluster.extinction_mag
    )
    start, end = _find_visible_intervals(g + stellar.compute_apparent_modulus_mag(cluster.distance_pc, 0), g_limit)
    tilt = _compute_tilt(cluster, isochrone)
    single, *binaries = (end - start) @ (tilt * np.diff(physics.compute_cumulative_count(isochrone[:, LOG_MASS])))
    visible_count = (1 - cluster.binary_share) * single + cluster.binary_share * np.mean(binaries)
    cumulative_mass = physics.compute_cumulative_mass(isochrone[:, LOG_MASS], cluster.binary_share)
    return float(cluster.n_members * (cumulative_mass[0] + tilt @ np.diff(cumulative_mass)) / (visible_count or np.nan))


def draw_members(rng: np.random.Generator, cluster: Cluster, g_limit: float, cone: Cone) -> Stars:
    """Draw exactly `cluster.n_members` stars, all inside `cone` and brighter than `g_limit`."""
    star_count = cluster.n_members
    outward, east, north = compute_triad(cluster.ra_deg, cluster.dec_deg)
    cos, sin = np.cos(np.radians(cluster.position_angle_deg)), np.sin(np.radians(cluster.position_angle_deg))
    axes = cluster.radius_pc * np.array([outward, sin * east + cos * north, cos * east - sin * north]).T
    position = np.empty((3, 0))
    while position.shape[1] < star_count:
        drawn_positions = cluster.distance_pc * outward[:, None] + axes @ _draw_offsets(rng, cluster, star_count)
        position = np.hstack([position, drawn_positions[:, cone.contains(drawn_positions)]])[:, :star_count]

    tangential_velocity = (
        (cluster.pmra_mas_yr * east + cluster.pmdec_mas_yr * north) * KM_S_PER_AU_YR * cluster.distance_pc / 1000
    )
    velocity = rng.normal(
        (tangential_velocity + cluster.radial_velocity_km_s * outward)[:, None],
        cluster.dispersion_km_s,
        (3, star_count),
    )
    return Stars(position, velocity, *_draw_photometry(rng, cluster, np.linalg.norm(position, axis=0), g_limit))


def cluster_stars(cluster: Cluster, seed: int | np.random.Generator, g_limit: float = 18.0) -> pd.DataFrame:
    """Simulate the observed stars of one cluster, for planting in any field.

    Returns the Gaia archive's columns without ids, for `cluster.n_members` stars brighter than G = `g_limit`.
    """
    rng = np.random.default_rng(seed)
    return pd.DataFrame(observe_stars(rng, draw_members(rng, cluster, g_limit, Cone())))


def _draw_centre(rng: np.random.Generator, cone: Cone, g_limit: float) -> np.ndarray:
    """Draw a position (3, 1) in the young disc, in pc.

    The distance is small enough for the main sequence to be visible, and large enough for the cluster to fit in `cone`.
    """
    max_distance_pc = float(np.clip(10 ** ((g_limit + 0.5) / 5), 300, 5000))
    min_distance_pc = float(np.clip(8 / np.radians(cone.radius_deg), 80, max_distance_pc / 2))
    area_fraction, azimuth_fraction = rng.random((2, 64))
    distance = rng.uniform(min_distance_pc, max_distance_pc, 64)
    positions = (
        cone.compute_directions(area_fraction * (1 if cone.radius_deg > 90 else 0.7), azimuth_fraction) * distance
    )
    log_weight = np.log(distance) - np.abs(ICRS_TO_GALACTIC[2] @ positions) / 100
    # The Gumbel-max trick selects a position with probability proportional to its weight.
    return positions[:, [np.argmax(log_weight + rng.gumbel(size=64))]]


def draw_shape(rng: np.random.Generator) -> dict[str, float]:
    """Draw the shape fields of a `Cluster`: 30% of clusters are elongated, and 20% have tails."""
    return {
        "elongation": rng.uniform(1.3, 2.5) if rng.random() < 0.3 else 1.0,
        "tail_share": rng.uniform(0.1, 0.35) if rng.random() < 0.2 else 0.0,
        "position_angle_deg": rng.uniform(0, 180),
    }


def draw_cluster(rng: np.random.Generator, cone: Cone, g_limit: float, max_members: int) -> Cluster:
    """Draw a cluster in `cone`, with MIN_MEMBERS to `max_members` stars brighter than `g_limit`."""
    position = _draw_centre(rng, cone, g_limit)
    velocity = galaxy.draw_velocities(rng, position, np.array([galaxy.YOUNG_DISC]))
    centre = {name: float(value[0]) for name, value in compute_true_astrometry(position, velocity).items()}
    distance = 1000 / centre["parallax"]
    extinction = float(stellar.compute_extinction_mag(distance, ICRS_TO_GALACTIC[2] @ position[:, 0] / distance))
    mass = 1 / rng.uniform(1 / 5000, 1 / 150)  # dN/dM ~ M^-2
    radius = 2 * (mass / 500) ** 0.2 * rng.lognormal(0, 0.3)
    visible_count = (
        mass
        / stellar.MEAN_MASS_MSUN
        * stellar.compute_fraction_brighter(g_limit - stellar.compute_apparent_modulus_mag(distance, extinction))
    )
    return Cluster(
        n_members=int(np.clip(visible_count, MIN_MEMBERS, max_members)),
        ra_deg=centre["ra"],
        dec_deg=centre["dec"],
        distance_pc=distance,
        pmra_mas_yr=centre["pmra"],
        pmdec_mas_yr=centre["pmdec"],
        radial_velocity_km_s=centre["radial_velocity"],
        radius_pc=min(radius, distance * np.radians(cone.radius_deg) / 3),
        # A Plummer sphere in equilibrium has the velocity variance pi G M / (32 a). Binary orbits add 0.2 km/s.
        dispersion_km_s=float(np.hypot(np.sqrt(np.pi * GRAVITY_PC_KM2_S2_PER_MSUN * mass / (32 * radius)), 0.2)),
        age_myr=10 ** rng.uniform(1.3, 3.5),
        extinction_mag=extinction / stellar.G_PER_V_EXTINCTION,
        **draw_shape(rng),
    )
