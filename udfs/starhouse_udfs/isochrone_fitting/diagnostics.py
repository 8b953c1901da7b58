"""Decide whether a fit is suspect. The checks use the sky position, which the fit itself does not."""

import numpy as np
import pandas as pd

from starhouse_udfs.astrometry import CIRCULAR_SPEED_KM_S, KM_S_PER_AU_YR, SUN_RADIUS_PC, compute_normal_triad
from starhouse_udfs.isochrone_fitting import components, isochrones, priors
from starhouse_udfs.isochrone_fitting.parameters import EXTINCTION, LOG_AGE, METALLICITY, MODULUS
from starhouse_udfs.isochrone_fitting.posterior import Posterior
from starhouse_udfs.isochrone_fitting.sampling import Samples
from starhouse_udfs.isochrone_fitting.systematics import compute_systematic_errors

# There is no fit if more than this fraction of the draws is at an age limit of the grid or at the maximum extinction.
MAX_EDGE_FRACTION = 0.05
# A draw is at an age limit if its log age is within this distance of it.
AGE_EDGE_MARGIN_DEX = 0.03
# A draw is at the maximum extinction if its A_V is within this distance of it.
EXTINCTION_EDGE_MARGIN_MAG = 0.5
# A fit is suspect if more than this fraction of the draws is at the minimum age or beyond the grid's metallicities.
SUSPECT_EDGE_FRACTION = 0.33
# The turn-off or the helium-burning stars must be this much brighter than the faint limit to fix the distance.
MIN_ANCHOR_MARGIN_MAG = 1.25
# A fit contradicts the parallax or a known value if they differ by more than this many standard deviations.
MAX_TENSION_SIGMAS = 3.0
# No cluster is faster than this in the Galaxy's rest frame. It is about the escape speed near the Sun.
MAX_SPEED_KM_S = 550.0
# A cluster younger than this belongs to the thin disc, unless it is in a satellite galaxy.
MAX_THIN_DISC_LOG_AGE = 9.0
# The nearest satellites with young clusters, the Magellanic Clouds, are beyond this distance.
MIN_SATELLITE_DISTANCE_PC = 40_000.0
# No cluster of the thin disc differs from a circular orbit by more than this.
MAX_PECULIAR_SPEED_KM_S = 100.0
# The unit vectors, in the ICRS, towards the Galactic centre and the north Galactic pole.
GALACTIC_CENTRE = compute_normal_triad(*np.radians([266.40499, -28.93617]))[0]
GALACTIC_POLE = compute_normal_triad(*np.radians([192.85948, 27.12825]))[0]
# The rows are the Galactic axes X, Y and Z in the ICRS.
GALACTIC_AXES = np.array([GALACTIC_CENTRE, np.cross(GALACTIC_POLE, GALACTIC_CENTRE), GALACTIC_POLE])
# The Sun's velocity in the Galaxy's rest frame, along those axes (Schönrich et al. 2010).
SUN_VELOCITY_KM_S = np.array([11.1, CIRCULAR_SPEED_KM_S + 12.24, 7.25])


def is_truncated(grid: isochrones.IsochroneGrid, draws: np.ndarray) -> bool:
    """Return whether the posterior is truncated by MAX_EXTINCTION_MAG, or by a grid age limit inside LOG_AGE_RANGE."""
    is_near_edge = draws[:, EXTINCTION] > priors.MAX_EXTINCTION_MAG - EXTINCTION_EDGE_MARGIN_MAG
    for edge_log_age in grid.log_ages[[0, -1]]:
        if priors.LOG_AGE_RANGE[0] < edge_log_age < priors.LOG_AGE_RANGE[1]:
            is_near_edge |= np.abs(draws[:, LOG_AGE] - edge_log_age) < AGE_EDGE_MARGIN_DEX
    return bool(is_near_edge.mean() > MAX_EDGE_FRACTION)


def find_suspect_reasons(posterior: Posterior, samples: Samples, cluster: pd.Series) -> list[str]:
    """Return the names of the checks that a fit fails.

    Args:
        posterior: The cluster's posterior.
        samples: The result of the sampler.
        cluster: The cluster's `ra_deg`, `dec_deg`, `pmra_mas_yr` and `pmdec_mas_yr`.
    """
    medians, prior = np.median(samples.draws, axis=0), posterior.prior
    stds = compute_systematic_errors(medians[None])[0]
    metallicities, metallicity_draws = posterior.grid.metallicities, samples.draws[:, METALLICITY]
    is_at_edge = samples.draws[:, LOG_AGE] < prior.log_age_range[0] + AGE_EDGE_MARGIN_DEX
    if len(metallicities) > 1:
        is_at_edge |= (metallicity_draws < metallicities[0]) | (metallicity_draws > metallicities[-1])
    parallax_tension = abs(10 ** (2 - medians[MODULUS] / 5) - prior.parallax.value_mas) / prior.parallax.outlier_std_mas
    is_failed_by_reason = {
        "not_converged": not samples.is_converged,
        "grid_edge": is_at_edge.mean() > SUSPECT_EDGE_FRACTION,
        "giants_only": _has_only_giants(posterior, medians),
        "kinematics": contradicts_kinematics(cluster, medians[LOG_AGE], 10 ** (1 + medians[MODULUS] / 5)),
        "parallax": parallax_tension > MAX_TENSION_SIGMAS,
        "prior": any(
            abs(medians[index] - value) > MAX_TENSION_SIGMAS * np.hypot(error, stds[index])
            for index, (value, error) in prior.known_values.items()
        ),
    }
    return [reason for reason, is_failed in is_failed_by_reason.items() if is_failed]


def _has_only_giants(posterior: Posterior, parameters: np.ndarray) -> bool:
    """Return whether only the upper giant branch is visible, along which distance and metallicity are degenerate."""
    mixture = posterior.observe_components(parameters)
    is_burning_helium = np.isin(components.COMPONENT_TYPES, [isochrones.HELIUM_BURNING, components.HORIZONTAL_BRANCH])
    g, counts = mixture[components.MAGNITUDE], mixture[components.COUNT]
    helium_burning_g = np.average(g[is_burning_helium], weights=counts[is_burning_helium].astype(float) + 1e-30)
    return bool(min(g[isochrones.MAIN_SEQUENCE_END - 1], helium_burning_g) > posterior.g_limit - MIN_ANCHOR_MARGIN_MAG)


def contradicts_kinematics(cluster: pd.Series, log_age: float, distance_pc: float) -> bool:
    """Return whether the proper motion of `cluster` is impossible for a cluster of `log_age` at `distance_pc`.

    Only the velocity across the line of sight is tested, since only that depends on the fitted distance.
    """
    triad = compute_normal_triad(np.radians(cluster["ra_deg"]), np.radians(cluster["dec_deg"]))
    outward, *sky_axes = np.array(triad) @ GALACTIC_AXES.T
    motion_mas_yr = np.array([cluster["pmra_mas_yr"], cluster["pmdec_mas_yr"]], float)
    velocity_km_s = motion_mas_yr * KM_S_PER_AU_YR * distance_pc / 1000 + np.dot(sky_axes, SUN_VELOCITY_KM_S)
    x_pc, y_pc = distance_pc * outward[:2] - (SUN_RADIUS_PC, 0)
    circular_velocity_km_s = CIRCULAR_SPEED_KM_S * np.array([y_pc, -x_pc, 0]) / np.hypot(x_pc, y_pc)
    peculiar_speed_km_s = np.linalg.norm(velocity_km_s - np.dot(sky_axes, circular_velocity_km_s))
    is_in_thin_disc = log_age < MAX_THIN_DISC_LOG_AGE and distance_pc < MIN_SATELLITE_DISTANCE_PC
    return bool(
        np.linalg.norm(velocity_km_s) > MAX_SPEED_KM_S
        or (is_in_thin_disc and peculiar_speed_km_s > MAX_PECULIAR_SPEED_KM_S)
    )
