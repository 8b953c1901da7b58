"""Simulated King clusters and real member lists, as input for `measure_structure`."""

from collections.abc import Iterator
from dataclasses import astuple

import numpy as np
import pandas as pd

from starhouse.simulation import Cluster, catalogue, cluster_stars
from starhouse.simulation.sky import Cone, compute_triad, to_spherical_degrees
from starhouse_udfs.search.stars import SYSTEMATIC_ERROR
from starhouse_udfs.search.tile import search_tile
from tests.support.search_tools import to_search_input

# The position of every simulated cluster. It straddles RA = 0.
CENTRE_DEG = (0.05, 40.0)
# The number of field stars around a planted cluster.
N_FIELD_STARS = 3000
# A planted cluster's distance gives it this half radius, up to MAX_DISTANCE_PC.
HALF_RADIUS_PC = 2.5
MAX_DISTANCE_PC = 3000.0


def to_structure_rows(stars: pd.DataFrame) -> pd.DataFrame:
    """Convert stars with the Gaia Archive's column names to rows of `int_structure__members`, approximating the SQL."""
    velocities = stars["radial_velocity"].dropna()
    return pd.DataFrame(
        {
            "source_id": np.arange(len(stars)),
            "probability": 1.0,
            "ra_deg": stars["ra"],
            "dec_deg": stars["dec"],
            "g_mag": stars["phot_g_mean_mag"],
            "parallax_mas": stars["parallax"],
            "pmra_mas_yr": stars["pmra"],
            "pmdec_mas_yr": stars["pmdec"],
            "parallax_variance": stars["parallax_error"] ** 2 + SYSTEMATIC_ERROR**2,
            "motion_variance": (stars["pmra_error"] ** 2 + stars["pmdec_error"] ** 2) / 2 + SYSTEMATIC_ERROR**2,
            "cluster_parallax_mas": stars["parallax"].median(),
            "parallax_zero_point_mas": 0.0,
            "cluster_velocity_km_s": velocities.median(),
            "cluster_velocity_error_km_s": velocities.sem(),
        }
    )


def draw_king_directions(
    rng: np.random.Generator,
    n_stars: int,
    core_radius_deg: float,
    tidal_radius_deg: float,
    ellipticity: float,
    angle_deg: float,
) -> np.ndarray:
    """Draw (3, n_stars) unit vectors from King's profile, whose major axis is `angle_deg` east of north."""
    radii = np.linspace(0, tidal_radius_deg, 4000)
    profile = (1 / np.hypot(1, radii / core_radius_deg) - 1 / np.hypot(1, tidal_radius_deg / core_radius_deg)) ** 2
    cumulative = np.cumsum(profile * radii)
    offsets = np.interp(rng.random(n_stars), cumulative / cumulative[-1], radii) * np.exp(
        2j * np.pi * rng.random(n_stars)
    )
    stretch = (1 - ellipticity) ** -0.5
    offsets = (offsets.real * stretch + 1j * offsets.imag / stretch) * np.exp(1j * np.radians(angle_deg))
    outward, east, north = compute_triad(*CENTRE_DEG)
    return outward[:, None] + np.outer(north, np.radians(offsets.real)) + np.outer(east, np.radians(offsets.imag))


def to_position_rows(directions: np.ndarray) -> pd.DataFrame:
    """Return rows of `int_structure__members` at `directions` (3, n), with no photometry and no motion."""
    ra, dec = to_spherical_degrees(directions)
    stars = pd.DataFrame({"ra": ra, "dec": dec, "parallax": 1.0, "pmra": 0.0, "pmdec": 0.0})
    errors = dict.fromkeys(("parallax_error", "pmra_error", "pmdec_error"), 0.1)
    return to_structure_rows(stars.assign(phot_g_mean_mag=np.nan, radial_velocity=np.nan, **errors))


def find_members_in_field(rng: np.random.Generator, directions: np.ndarray, cone: Cone) -> pd.DataFrame:
    """Plant a cluster at `directions` (3, n) among field stars in `cone`, and return the strongest detection."""
    distance_pc = HALF_RADIUS_PC / np.median(np.linalg.norm(directions.T - compute_triad(*CENTRE_DEG)[0], axis=1))
    cluster = Cluster(directions.shape[1], *CENTRE_DEG, min(distance_pc, MAX_DISTANCE_PC), *rng.normal(0, 3, 2))
    members = cluster_stars(cluster, rng)
    members["ra"], members["dec"] = to_spherical_degrees(directions)
    field = catalogue(N_FIELD_STARS, int(rng.integers(1000)), cone=astuple(cone), g_limit=18, clusters=0)
    stars = to_search_input(pd.concat([members, field]).assign(source_id=lambda rows: np.arange(len(rows))))
    detections = search_tile(stars, "DR3").query("significance == significance.max() and not is_tail")
    return to_structure_rows(stars.iloc[detections["row"]]).assign(probability=detections["probability"].to_numpy())


def simulate_king_clusters(
    n_clusters: int, seed: int, is_cut: bool, has_field: bool = False
) -> Iterator[tuple[dict[str, float], pd.DataFrame]]:
    """Yield (true values, rows) for clusters of 60 to 1,000 stars.

    With `is_cut`, only the stars in a cone of 1.5 to 4 core radii are kept. The cluster's centre is up to 0.7 of the
    cone's radius from the cone's. With `has_field`, the rows are those that the search finds among field stars.
    """
    rng = np.random.default_rng(seed)
    for _ in range(n_clusters):
        n_stars, core_radius, ratio = np.exp(rng.uniform(np.log([60, 0.02, 3]), np.log([1000, 0.3, 20])))
        truth = {"core_radius_deg": core_radius, "tidal_radius_deg": core_radius * ratio}
        truth["ellipticity"] = rng.uniform(0, 0.5)
        directions = draw_king_directions(rng, round(n_stars), angle_deg=rng.uniform(0, 180), **truth)
        cone = Cone(*CENTRE_DEG, 1.5 * truth["tidal_radius_deg"])
        if is_cut:
            radius = core_radius * rng.uniform(1.5, 4)
            cone = Cone(CENTRE_DEG[0], CENTRE_DEG[1] + radius * rng.uniform(0, 0.7), radius)
            directions = directions[:, cone.contains(directions)]
        yield truth, find_members_in_field(rng, directions, cone) if has_field else to_position_rows(directions)
