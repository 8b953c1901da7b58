"""Estimate a cluster's total mass and Jacobi radius from its members and its fitted isochrone.

The total is the members' own mass plus that of the stars too faint to observe. The second part comes from a broken
power law that is fitted to the members' luminosity function. The slopes' prior is that of real clusters of the same
age, so a sample that stops at bright stars gets a wide interval and not Kroupa's mass.
"""

import numpy as np
import pandas as pd

from starhouse_udfs.astrometry import (
    CIRCULAR_SPEED_KM_S,
    GRAVITY_PC_KM2_S2_PER_MSUN,
    SUN_RADIUS_PC,
    compute_normal_triad,
)
from starhouse_udfs.intervals import list_interval_columns, summarise_draws
from starhouse_udfs.isochrone_fitting import physics
from starhouse_udfs.isochrone_fitting.isochrones import LOG_MASS, IsochroneGrid

MASS_COLUMNS = (
    *list_interval_columns("mass", "_msun"),
    *list_interval_columns("observed_mass", "_msun"),
    "mean_stellar_mass_msun",
    "completeness_mass_msun",
    "jacobi_radius_pc",
    "jacobi_mass_msun",
)

# The masses at which the slope of the present-day mass function may change.
BREAK_MASSES_MSUN = (physics.BREAK_MASS_MSUN, 1.0, 2.0)
# The interpolation nodes of the slopes' prior, where dN/dm is proportional to m^-slope.
SLOPE_PRIOR_LOG_AGES = (8.5, 9.5)
# The prior mean in each mass range, at each node. These are rounded from a maximum of the marginal likelihood of real
# clusters, which lose their lightest stars first.
SLOPE_PRIOR_MEANS = ((1.3, 2.1, 2.7, 2.6), (0.5, 0.7, 1.4, 2.6))
# The prior standard deviation in each mass range, at each node.
SLOPE_PRIOR_STDS = ((0.4, 0.3, 0.4, 0.4), (0.7, 0.8, 0.7, 0.4))
# The prior correlation between the slopes of adjacent mass ranges.
SLOPE_PRIOR_CORRELATION = 0.4

# Member lists lose stars fainter than this G, whose astrometry no longer separates them from the field.
COMPLETENESS_LIMIT_MAG = 18.0
# The number of bins of the luminosity function, which have equal star counts.
N_BINS = 8
# The luminosity function has the weight of at most this many stars, since the errors of the mass-luminosity relation
# and of the completeness do not average out.
MAX_EFFECTIVE_STARS = 300
# The relative error of the models' mass-luminosity relation, which applies to all the stars together.
MODEL_ERROR = 0.05
# The mass ratios that represent single stars and five equally probable ranges of binaries.
MASS_RATIOS = np.array([[0.0], [0.1], [0.3], [0.5], [0.7], [0.9]])
# The number of posterior draws of the isochrone that are used.
N_ISOCHRONES = 16
# The number of draws from the slopes' prior, which are weighted by the likelihood.
N_SLOPE_DRAWS = 1024
# The number of weighted slope draws that are resampled for each isochrone.
DRAWS_PER_ISOCHRONE = 128
# The nodes, in log10 of the mass, on which the mass function is integrated below the isochrone's first point.
N_LOW_MASS_NODES = 16
# The fractions of the stars whose mean position is the density peak in successive iterations.
PEAK_STAR_FRACTIONS = np.geomspace(0.9, 0.3, 10)


def estimate_cluster_mass(
    grid: IsochroneGrid, draws: pd.DataFrame, stars: pd.DataFrame, rng: np.random.Generator
) -> dict[str, float]:
    """Estimate the mass of a cluster's stars and their companions, without remnants.

    Args:
        grid: The isochrones.
        draws: Posterior draws, with the columns log_age, metallicity_dex, distance_modulus_mag, extinction_v_mag and
            binary_fraction.
        stars: The members, with the columns g_mag, mass_msun (NaN if unknown), star_ra_deg and star_dec_deg, and
            the cluster's l_deg and b_deg.
        rng: The source of the slope draws and the counting errors.

    Returns:
        The values of MASS_COLUMNS.
    """
    g, star_masses = stars.dropna(subset="mass_msun")[["g_mag", "mass_msun"]].sort_values("g_mag").to_numpy().T
    g_limit = float(np.clip(COMPLETENESS_LIMIT_MAG, np.median(g), g[-1]))
    n_complete = np.count_nonzero(g <= g_limit)
    edges = np.r_[np.quantile(g[:n_complete], np.arange(1, N_BINS) / N_BINS), g_limit]
    bin_counts = np.diff(np.searchsorted(g, edges, side="right"), prepend=0)
    # The mass depends most on the apparent modulus, so the isochrones are taken at equally spaced quantiles of it.
    order = np.argsort(draws["distance_modulus_mag"] + physics.G_EXTINCTION_RATIO * draws["extinction_v_mag"])
    draws = draws.iloc[np.asarray(order)[(2 * np.arange(N_ISOCHRONES) + 1) * len(draws) // (2 * N_ISOCHRONES)]]
    slopes = _sample_slope_prior(draws["log_age"].median(), rng)

    # Each array has one row for each isochrone.
    bright_mean_mass, faint_mass, faint_count = np.array(
        [_extrapolate_mass_function(grid, draw, edges, bin_counts, slopes, rng) for _, draw in draws.iterrows()]
    ).transpose(1, 0, 2)
    # The stellar masses are those of the median isochrone, and scale with the mean mass of each other one.
    mass_scale = bright_mean_mass.mean(axis=1, keepdims=True) * rng.lognormal(0, MODEL_ERROR, faint_mass.shape)
    mass_scale /= np.median(mass_scale)
    counting_error = rng.gamma(n_complete, 1 / n_complete, faint_mass.shape)
    faint_mass = np.maximum(n_complete * counting_error * faint_mass, mass_scale * star_masses[n_complete:].sum())
    primary_mass = mass_scale * star_masses[:n_complete].sum() + faint_mass
    total_mass = primary_mass * (1 + draws[["binary_fraction"]].to_numpy() / 2)
    star_count = np.maximum(n_complete * (1 + counting_error * faint_count), len(g))

    row = summarise_draws("mass", "_msun", total_mass)
    row |= summarise_draws("observed_mass", "_msun", mass_scale * star_masses.sum())
    row["mean_stellar_mass_msun"] = float(np.median(total_mass / star_count))
    row["completeness_mass_msun"] = float(star_masses[:n_complete].min())
    # The mass that is not observed is assumed to have the members' distribution on the sky.
    member_masses = stars["mass_msun"].fillna(0).to_numpy() + (row["mass_msun"] - star_masses.sum()) / len(stars)
    row["jacobi_radius_pc"], row["jacobi_mass_msun"] = compute_jacobi_radius(
        member_masses,
        compute_offsets_from_peak(*stars[["star_ra_deg", "star_dec_deg"]].to_numpy().T),
        10 ** (1 + draws["distance_modulus_mag"].median() / 5),
        *stars.iloc[0][["l_deg", "b_deg"]],
    )
    return row


def _sample_slope_prior(log_age: float, rng: np.random.Generator) -> np.ndarray:
    """Return (N_SLOPE_DRAWS, n_ranges) draws of the slopes, in antithetic pairs."""
    weight = np.interp(log_age, SLOPE_PRIOR_LOG_AGES, [0, 1])
    mean, std = np.array([1 - weight, weight]) @ [SLOPE_PRIOR_MEANS, SLOPE_PRIOR_STDS]
    indices = np.arange(len(mean))
    correlation = SLOPE_PRIOR_CORRELATION ** np.abs(indices[:, None] - indices)
    offsets = rng.multivariate_normal(0 * indices, correlation, N_SLOPE_DRAWS // 2, method="cholesky")
    return mean + np.r_[offsets, -offsets] * std


def _extrapolate_mass_function(
    grid: IsochroneGrid,
    draw: pd.Series,
    edges: np.ndarray,
    bin_counts: np.ndarray,
    slopes: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Fit the slopes under one isochrone, and extrapolate to the stars fainter than the last of `edges`.

    Args:
        grid: The isochrones.
        draw: One posterior draw.
        edges: (N_BINS,) the faint edge of each bin, in mag of G.
        bin_counts: (N_BINS,) the number of members in each bin.
        slopes: (n_slope_draws, n_ranges) draws from the slopes' prior.
        rng: The source of the resampling.

    Returns:
        (3, DRAWS_PER_ISOCHRONE) draws of the mass of the bright primaries, and of the mass and the number of the faint
        primaries, each per bright star. Masses are in solar masses.
    """
    log_mass, widths, bright_fractions = _tabulate_segments(grid, draw, edges)
    bounds = np.log10([physics.MIN_MASS_MSUN, *BREAK_MASSES_MSUN, np.inf])
    # This holds the length in log mass that each range contributes between 1 solar mass and each segment.
    lengths = np.clip(log_mass, bounds[:-1, None], bounds[1:, None]) - np.clip(0, bounds[:-1], bounds[1:])[:, None]
    counts = widths * np.exp((np.log(10) * (1 - slopes) @ lengths).astype(np.float32))
    expected_counts = np.maximum(counts @ np.diff(bright_fractions, prepend=0), 1e-30)
    bright_counts = expected_counts.sum(axis=1)
    log_likelihood = np.log(expected_counts / bright_counts[:, None]) @ bin_counts
    weights = np.exp((log_likelihood - log_likelihood.max()) / (1 + bin_counts.sum() / MAX_EFFECTIVE_STARS))
    selected = rng.choice(len(slopes), DRAWS_PER_ISOCHRONE, p=weights / weights.sum())
    is_bright = bright_fractions[:, -1]
    moments = np.array([10**log_mass * is_bright, 10**log_mass * (1 - is_bright), 1 - is_bright])
    return moments @ counts[selected].T / bright_counts[selected]


def _tabulate_segments(
    grid: IsochroneGrid, draw: pd.Series, edges: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Divide the mass range of the isochrone of `draw` into segments, from MIN_MASS_MSUN upwards.

    Returns:
        The segments' (n_segments,) centres and widths in log10 of the mass, and the (n_segments, N_BINS) fractions of
        their stars that are brighter than each of `edges`.
    """
    isochrone = grid.interpolate_isochrone(draw["log_age"], draw["metallicity_dex"])
    g, _ = physics.apply_extinction(
        *physics.add_companion_light(isochrone, isochrone, MASS_RATIOS), draw["extinction_v_mag"]
    )
    g += draw["distance_modulus_mag"]
    bright_end, extent = np.minimum(g[:, 1:], g[:, :-1])[..., None], np.abs(np.diff(g))[..., None]
    fractions = np.clip((edges - bright_end) / np.maximum(extent, 1e-6), 0, 1)
    fractions = (1 - draw["binary_fraction"]) * fractions[0] + draw["binary_fraction"] * fractions[1:].mean(axis=0)
    min_log_mass = np.log10(physics.MIN_MASS_MSUN)
    nodes = np.maximum(isochrone[:, LOG_MASS], min_log_mass)
    nodes = np.r_[np.linspace(min_log_mass, nodes[0], N_LOW_MASS_NODES, endpoint=False), nodes]
    return (nodes[1:] + nodes[:-1]) / 2, np.diff(nodes), np.pad(fractions, ((N_LOW_MASS_NODES, 0), (0, 0)))


def compute_offsets_from_peak(ra_deg: np.ndarray, dec_deg: np.ndarray) -> np.ndarray:
    """Return the (n_stars,) angles in degrees between the stars and their density peak.

    Unequal tidal tails displace the mean position by more than the Jacobi radius. The peak is found by repeatedly
    dropping the stars farthest from the mean of those that remain (Power et al. 2003).
    """
    directions = compute_normal_triad(np.radians(ra_deg), np.radians(dec_deg))[0].T
    centre = directions.mean(axis=0)
    for fraction in PEAK_STAR_FRACTIONS:
        centre = directions[np.argsort(directions @ centre)[int((1 - fraction) * len(directions)) :]].mean(axis=0)
    return np.degrees(np.arccos(np.clip(directions @ centre / np.linalg.norm(centre), -1, 1)))


def compute_jacobi_radius(
    masses_msun: np.ndarray, offsets_deg: np.ndarray, distance_pc: float, l_deg: float, b_deg: float
) -> tuple[float, float]:
    """Find the largest radius that is the Jacobi radius of the mass that it encloses.

    On a circular orbit of angular speed Omega in a flat rotation curve, r^3 = G M / (2 Omega^2).

    Args:
        masses_msun: (n_stars,) the mass that each member represents.
        offsets_deg: (n_stars,) angular separations of the members from the centre.
        distance_pc: The cluster's distance from the Sun.
        l_deg: The Galactic longitude of the centre.
        b_deg: The Galactic latitude of the centre.

    Returns:
        The radius in pc and the enclosed mass in solar masses, or (NaN, 0) if no such radius exists.
    """
    longitude, latitude = np.radians([l_deg, b_deg])
    galactic_x_pc = distance_pc * np.cos(latitude) * np.cos(longitude)
    orbit_radius_pc = np.sqrt(SUN_RADIUS_PC**2 + distance_pc**2 - 2 * SUN_RADIUS_PC * galactic_x_pc)
    order = np.argsort(offsets_deg, kind="stable")
    enclosed_masses = np.cumsum(masses_msun[order])
    radii_pc = np.cbrt(GRAVITY_PC_KM2_S2_PER_MSUN * enclosed_masses * (orbit_radius_pc / CIRCULAR_SPEED_KM_S) ** 2 / 2)
    bound_indices = np.flatnonzero(np.radians(offsets_deg[order]) * distance_pc <= radii_pc)
    return (
        (float(radii_pc[bound_indices[-1]]), float(enclosed_masses[bound_indices[-1]]))
        if len(bound_indices)
        else (np.nan, 0.0)
    )
