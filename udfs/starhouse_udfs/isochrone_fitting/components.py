"""Represent each isochrone as a mixture of single stars, binaries, a horizontal branch and blue stragglers."""

from functools import lru_cache

import numpy as np

from starhouse_udfs.isochrone_fitting import physics
from starhouse_udfs.isochrone_fitting.isochrones import (
    HELIUM_BURNING,
    LOG_MASS,
    MAIN_SEQUENCE_END,
    SEGMENT_PHASES,
    UPPER_SEQUENCE_START,
    IsochroneGrid,
)
from starhouse_udfs.kernels import simd

# Property indices of a mixture component.
MAGNITUDE = 0  # mean absolute G, in mag
COLOUR = 1  # mean BP-RP, in mag
COUNT = 2  # number of stars, in the normalisation of `physics.compute_cumulative_count`
LOG_PRIMARY_MASS = 3  # log10 of the primary's initial mass in solar masses
MAGNITUDE_VARIANCE = 4  # in mag^2
COLOUR_VARIANCE = 5  # in mag^2
COVARIANCE = 6  # of magnitude and colour, in mag^2
BRANCH_START = 7  # start of the interval of the horizontal branch that the component covers, as a node index
BRANCH_END = 8  # end of that interval
BRANCH_WEIGHT = 9  # fraction of COUNT that is multiplied by the probability of that interval
N_PROPERTIES = 10

# The mass ratios of the three sequences that approximate the whole distribution. A companion below half the primary's
# mass adds almost no flux, so those binaries are counted in the single-star sequence.
MASS_RATIOS = np.array([[0.0], [0.66], [0.91]])
# The fraction of stars in each sequence.
SEQUENCE_FRACTIONS = np.array([[1], [0], [0]]) + physics.BINARY_FRACTION * np.array([[-0.5], [0.3], [0.2]])
# The standard deviation in G of each sequence, due to its range of mass ratios.
SEQUENCE_STDS_MAG = np.array([[0.0], [0.09], [0.12]])
# Components whose standard deviation is this fraction of their spacing sum to a nearly uniform density.
STD_PER_SEGMENT_LENGTH = 0.5

# The systematic error of the models in BP-RP, for all stars.
COLOUR_ERROR_MAG = 0.015
# The systematic error of the models in G, for all stars.
MAGNITUDE_ERROR_MAG = 0.04
# The additional error in BP-RP at the turn-off, which rotation widens.
TURN_OFF_COLOUR_ERROR_MAG = 0.02
# The additional error in BP-RP of giants, whose model atmospheres are uncertain.
GIANT_COLOUR_ERROR_MAG = 0.06
# The additional error in G of giants.
GIANT_MAGNITUDE_ERROR_MAG = 0.15
# The interpolation nodes, in BP-RP, of COOL_COLOUR_ERRORS_MAG.
COOL_COLOURS_MAG = (1.0, 1.8, 3.0)
# The additional error in BP-RP of cool stars such as M dwarfs, whose model atmospheres are uncertain.
COOL_COLOUR_ERRORS_MAG = (0.0, 0.05, 0.12)
# The interpolation nodes of YOUNG_MAGNITUDE_ERRORS_MAG.
YOUNG_LOG_AGES = (6.5, 7.6)
# The additional error in G of young stars, which have spots, discs and a spread in age.
YOUNG_MAGNITUDE_ERRORS_MAG = (0.35, 0.0)

# The interpolation nodes of STRAGGLER_FRACTIONS.
STRAGGLER_LOG_AGES = (8.0, 8.7, 9.3)
# Blue stragglers per star of the upper main sequence. They are rare in clusters younger than 300 Myr.
STRAGGLER_FRACTIONS = (0.0005, 0.003, 0.012)
# Blue stragglers follow the main sequence of a younger population, on average this much brighter than the turn-off.
STRAGGLER_OFFSET_MAG = 0.8
# The standard deviation of the blue stragglers in G.
STRAGGLER_STD_MAG = 0.9

# The horizontal branch from red to blue, as (BP-RP, absolute G) in mag. An isochrone has one mass loss, so it puts
# every helium-burning star at one point, whereas those of a globular cluster spread along this locus.
BRANCH_NODES_MAG = np.array(
    [
        (0.85, 0.36),
        (0.7, 0.45),
        (0.55, 0.5),
        (0.4, 0.53),
        (0.25, 0.56),
        (0.13, 0.68),
        (0.03, 0.92),
        (-0.06, 1.3),
        (-0.14, 1.8),
        (-0.22, 2.4),
        (-0.3, 3.2),
        (-0.38, 4.2),
    ]
)
# The [M/H] to which BRANCH_NODES_MAG applies.
BRANCH_METALLICITY_DEX = -1.5
# The horizontal branch is fainter by this much for each dex of [M/H].
BRANCH_MAG_PER_DEX = 0.2
# The standard deviation of the horizontal branch in G, due to evolution and pulsation.
BRANCH_STD_MAG = 0.1
# Its standard deviation in BP-RP.
BRANCH_COLOUR_STD_MAG = 0.03
# The locus is phased in between these log ages. Younger helium-burning stars are all in the isochrone's red clump.
BRANCH_LOG_AGES = (9.7, 9.95)
# A node index that stands for an unbounded interval.
UNBOUNDED_POSITION = 1000.0

# The component types that are not a phase of the isochrone.
HORIZONTAL_BRANCH = -1
BLUE_STRAGGLER = -2
# The evolutionary phase or the type of each component.
COMPONENT_TYPES = np.r_[
    np.tile(SEGMENT_PHASES, len(MASS_RATIOS)), [HORIZONTAL_BRANCH] * (len(BRANCH_NODES_MAG) - 1), BLUE_STRAGGLER
]


@lru_cache(maxsize=2)
def compute_components(grid: IsochroneGrid) -> np.ndarray:
    """Return the mixture components of every isochrone, in the order of COMPONENT_TYPES.

    The shape is (n_metallicities, n_ages, n_blocks, N_PROPERTIES, LANE_COUNT). The padding has a COUNT of 0.
    """
    points = grid.points.astype(float)
    photometry = np.array(
        [[physics.add_companion_light(isochrone, isochrone, MASS_RATIOS) for isochrone in row] for row in points]
    )
    g, colour, log_mass = photometry[:, :, 0], photometry[:, :, 1], points[:, :, None, :, LOG_MASS]
    g_extent, colour_extent = STD_PER_SEGMENT_LENGTH * np.diff(g), STD_PER_SEGMENT_LENGTH * np.diff(colour)
    g, colour = _compute_midpoints(g), _compute_midpoints(colour)
    count = SEQUENCE_FRACTIONS * np.diff(physics.compute_cumulative_count(log_mass))
    segment = np.arange(g.shape[-1])
    g_variance, colour_variance = compute_model_variances(grid.log_ages[:, None, None], segment, colour)
    branch_weight = np.interp(grid.log_ages, BRANCH_LOG_AGES, (0, 1))[:, None, None] * (
        SEGMENT_PHASES == HELIUM_BURNING
    )
    properties = np.broadcast_arrays(
        g,
        colour,
        count,
        _compute_midpoints(log_mass),
        g_extent**2 + g_variance + (segment < MAIN_SEQUENCE_END) * SEQUENCE_STDS_MAG**2,
        colour_extent**2 + colour_variance,
        g_extent * colour_extent,
        -UNBOUNDED_POSITION,
        0.0,
        branch_weight,
    )
    components = np.stack(properties, axis=2).reshape(*g.shape[:2], len(properties), -1)
    branch, straggler = _compute_branch_components(components, grid), _compute_straggler_component(components, grid)
    padding = np.repeat(straggler, -len(COMPONENT_TYPES) % simd.LANE_COUNT, axis=-1)
    padding[:, :, COUNT] = 0
    components = np.concatenate([components, branch, straggler, padding], axis=-1)
    blocks = components.reshape(*components.shape[:3], -1, simd.LANE_COUNT).swapaxes(2, 3)
    return np.ascontiguousarray(blocks, np.float32)


def _compute_midpoints(values: np.ndarray) -> np.ndarray:
    return (values[..., 1:] + values[..., :-1]) / 2


def compute_model_variances(
    log_age: np.ndarray, segment: np.ndarray, colour: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the systematic variances of the isochrones in G and in BP-RP, in mag^2. The arguments are broadcast.

    Args:
        log_age: log10 of the age in years.
        segment: The segment index along the isochrone, which may be fractional.
        colour: The intrinsic BP-RP, in mag.
    """
    is_giant = segment >= MAIN_SEQUENCE_END
    turn_off_error = np.interp(segment, [UPPER_SEQUENCE_START, MAIN_SEQUENCE_END], [0, TURN_OFF_COLOUR_ERROR_MAG])
    cool_star_error = np.interp(colour, COOL_COLOURS_MAG, COOL_COLOUR_ERRORS_MAG)
    young_star_error = np.interp(log_age, YOUNG_LOG_AGES, YOUNG_MAGNITUDE_ERRORS_MAG) * np.clip(colour, 0, 1)
    return (
        MAGNITUDE_ERROR_MAG**2 + young_star_error**2 + is_giant * GIANT_MAGNITUDE_ERROR_MAG**2,
        COLOUR_ERROR_MAG**2 + turn_off_error**2 + cool_star_error**2 + is_giant * GIANT_COLOUR_ERROR_MAG**2,
    )


def _compute_branch_components(components: np.ndarray, grid: IsochroneGrid) -> np.ndarray:
    """Return one component for each isochrone and each segment of BRANCH_NODES_MAG."""
    colour, g = BRANCH_NODES_MAG.T
    g_extent, colour_extent = STD_PER_SEGMENT_LENGTH * np.diff(g), STD_PER_SEGMENT_LENGTH * np.diff(colour)
    starts = np.arange(len(g) - 1.0)
    properties = np.broadcast_arrays(
        _compute_midpoints(g) + BRANCH_MAG_PER_DEX * (grid.metallicities[:, None, None] - BRANCH_METALLICITY_DEX),
        _compute_midpoints(colour),
        (components[:, :, COUNT] * components[:, :, BRANCH_WEIGHT]).sum(axis=-1, keepdims=True),
        components[:, :, LOG_PRIMARY_MASS, -1:],
        g_extent**2 + BRANCH_STD_MAG**2,
        colour_extent**2 + BRANCH_COLOUR_STD_MAG**2,
        g_extent * colour_extent,
        starts,
        np.r_[starts[1:], UNBOUNDED_POSITION],
        1.0,
    )
    return np.stack(properties, axis=2)


def _compute_straggler_component(components: np.ndarray, grid: IsochroneGrid) -> np.ndarray:
    """Return one broad component for each isochrone, brighter and bluer than its bluest main-sequence star."""
    upper_sequence = components[..., UPPER_SEQUENCE_START:MAIN_SEQUENCE_END]
    bluest_index = upper_sequence[:, :, COLOUR].argmin(axis=-1)
    straggler = np.take_along_axis(upper_sequence, bluest_index[:, :, None, None], axis=-1)[..., 0]
    # BP-RP saturates near -0.4 mag for hot stars, so the offset and the width in colour scale with the remaining range.
    colour_range = np.maximum(straggler[..., COLOUR] + 0.4, 0.1)
    straggler[..., MAGNITUDE] -= STRAGGLER_OFFSET_MAG
    straggler[..., COLOUR] -= colour_range / 4
    straggler[..., COUNT] = upper_sequence[:, :, COUNT].sum(axis=-1) * np.interp(
        grid.log_ages, STRAGGLER_LOG_AGES, STRAGGLER_FRACTIONS
    )
    straggler[..., MAGNITUDE_VARIANCE], straggler[..., COLOUR_VARIANCE] = STRAGGLER_STD_MAG**2, (colour_range / 6) ** 2
    straggler[..., COVARIANCE] = 0.4 * STRAGGLER_STD_MAG * colour_range / 6
    return straggler[..., None]
