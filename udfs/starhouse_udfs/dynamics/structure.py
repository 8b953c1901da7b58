"""Measure one cluster's structure and internal motion, in angular units, and summarise them as an output row."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import ConvexHull, QhullError
from scipy.special import expit

from starhouse_udfs.astrometry import compute_normal_triad
from starhouse_udfs.dynamics import king
from starhouse_udfs.dynamics.dispersion import measure_dispersion
from starhouse_udfs.dynamics.footprint import compute_ray_intervals
from starhouse_udfs.dynamics.segregation import measure_mass_segregation
from starhouse_udfs.intervals import summarise_draws
from starhouse_udfs.thresholds import MEMBER_PROBABILITY

# The minimum number of members for King's profile. About eight of them define the footprint and are not fitted.
MIN_KING_STARS = 20
# The minimum number of stars that remain to be fitted. With fewer, the result would be the prior.
MIN_INTERIOR_STARS = 8
# A wider group is so near that its distribution on the sky does not describe its structure.
MAX_HALF_RADIUS_DEG = 15.0
# A richer cluster's profile is fitted to this many stars: the brightest, of which crowding hides the fewest.
MAX_KING_STARS = 1000


def measure_structure(stars: pd.DataFrame, seed: int = 0) -> dict[str, Any]:
    """Measure the King profile, the proper-motion dispersion and the mass segregation of one cluster.

    Args:
        stars: The cluster's rows of `int_structure__members`, in any order.
        seed: The seed of the random draws.

    Returns:
        A row of `int_structure__fits`, by column name. It omits the quantities that `stars` cannot determine.
    """
    stars, rng = stars.sort_values(["ra_deg", "dec_deg", "source_id"]), np.random.default_rng(seed)
    is_member = stars["probability"].to_numpy() >= MEMBER_PROBABILITY
    directions = compute_normal_triad(*np.radians(stars[["ra_deg", "dec_deg"]].to_numpy().T))[0]
    frame = np.array(compute_normal_triad(*_to_spherical(directions.mean(axis=1))))
    outward, east, north = frame @ directions
    row: dict[str, Any] = measure_dispersion(stars[is_member])
    if np.median(outward) < np.cos(np.radians(MAX_HALF_RADIUS_DEG)):
        return row

    # Lambert's azimuthal projection preserves areas, and therefore densities.
    points_deg = np.degrees(np.sqrt(2 / (1 + outward)) * [east, north]).T
    row |= measure_mass_segregation(points_deg[is_member], stars["g_mag"].to_numpy(float)[is_member], rng)
    if is_member.sum() < MIN_KING_STARS:
        return row
    try:
        hull = ConvexHull(points_deg)
    except QhullError:
        # The stars are collinear, so they have no surface density.
        return row
    if len(stars) - len(hull.vertices) < MIN_INTERIOR_STARS:
        return row
    profile, centre_deg = _fit_profile(hull, stars, rng)
    row["footprint_entries_deg"], row["footprint_exits_deg"] = compute_ray_intervals(hull.equations, centre_deg)
    squared_chord = np.sum(np.radians(centre_deg) ** 2)
    centre = np.r_[1 - squared_chord / 2, np.radians(centre_deg) * np.sqrt(1 - squared_chord / 4)] @ frame
    row["king_ra_deg"], row["king_dec_deg"] = np.degrees(_to_spherical(centre)).tolist()
    return row | profile | {"boundary_source_ids": stars["source_id"].to_numpy()[hull.vertices]}


def _to_spherical(vector: np.ndarray) -> tuple[float, float]:
    x, y, z = vector
    return np.arctan2(y, x) % (2 * np.pi), np.arctan2(z, np.hypot(x, y))


def _fit_profile(
    hull: ConvexHull, stars: pd.DataFrame, rng: np.random.Generator
) -> tuple[dict[str, float], np.ndarray]:
    """Fit the points strictly inside `hull`, and return the profile's columns and its centre (2,) in degrees."""
    probabilities, g = stars[["probability", "g_mag"]].to_numpy(float).T
    origin = np.median(hull.points, axis=0)
    distances = np.hypot(*(hull.points - origin).T)
    scale = np.median(distances[distances > 0])
    points, interior = (hull.points - origin) / scale, np.delete(np.arange(len(probabilities)), hull.vertices)
    sample = interior[np.lexsort([rng.random(len(interior)), g[interior]])[:MAX_KING_STARS]]
    model = king.KingModel(points[sample], probabilities[sample], points[hull.vertices])
    draws = king.sample_posterior(model, rng)

    core_radii = scale * np.exp(draws[:, king.LOG_CORE_RADIUS])
    shears = draws[:, [king.SHEAR_1, king.SHEAR_2]] @ [1, 1j]
    row = summarise_draws("core_radius", "_deg", core_radii)
    row |= summarise_draws("tidal_radius", "_deg", core_radii * (1 + np.exp(draws[:, king.LOG_RADIUS_RATIO])))
    row |= summarise_draws("ellipticity", "", 1 - np.exp(-np.abs(shears)))
    row["position_angle_deg"] = float(90 - np.angle(shears.mean(), deg=True) / 2) % 180

    # The curve has the reported radii, and is normalised to the number of stars inside the footprint.
    medians = np.median(draws, axis=0)
    medians[king.LOG_RADIUS_RATIO] = np.log(row["tidal_radius_deg"] / row["core_radius_deg"] - 1)
    background, count = expit(medians[king.LOG_BACKGROUND_ODDS]), probabilities[interior].sum() / scale**2
    row["king_amplitude_per_deg2"] = float(count * (1 - background) / model.integrate_profile(medians[None])[0])
    row["background_per_deg2"] = float(count * background / model.area)
    return row, origin + scale * medians[[king.X, king.Y]]
