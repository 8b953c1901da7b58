"""The compiled kernels that evaluate a population's density in the observed colour-magnitude diagram."""

import math

import numpy as np

from starhouse_udfs.isochrone_fitting import components, physics
from starhouse_udfs.isochrone_fitting.components import (
    COLOUR,
    COLOUR_VARIANCE,
    COUNT,
    COVARIANCE,
    LOG_PRIMARY_MASS,
    MAGNITUDE,
    MAGNITUDE_VARIANCE,
)
from starhouse_udfs.kernels import simd
from starhouse_udfs.kernels.jit import compile_kernel, inline_kernel
from starhouse_udfs.kernels.simd import LANE_COUNT, Lanes, load_lanes, select_if_less, store_lanes

# Column indices of `models`.
METALLICITY_POSITION = 0  # fractional index into the grid's metallicities
AGE_POSITION = 1  # fractional index into the grid's ages
MODULUS = 2  # distance modulus, in mag
DEPTH_VARIANCE = 3  # variance of the members' individual distance moduli, in mag^2
EXTINCTION = 4  # A_V, in mag
EXTINCTION_VARIANCE = 5  # variance of A_V within the cluster, in mag^2
SLOPE_OFFSET = 6  # change in the mass function's exponent, times ln(10)
G_LIMIT = 7  # the faint limit, in mag
LOG_INCOMPLETENESS = 8  # log odds that a star at the faint limit is missing
INCOMPLETENESS_RATE = 9  # increase of those log odds per mag of G
NOISE_FACTOR = 10  # multiplier of the photometric colour error
BACKGROUND_BP = 11  # BP of the flux that neighbours and the sky add to every star, in mag
BRANCH_POSITION = 12  # centre of the horizontal branch, as a fractional index into its nodes
FIELD_ODDS = 13  # odds that a member is a field star
HOT_COLOUR_OFFSET = 14  # shift in the BP-RP of hot stars, in mag
G_RATIO = 15  # first of the four coefficients of A_G / A_V from `physics.compute_extinction_ratios`
REDDENING_RATIO = 19  # first of the four coefficients of E(BP-RP) / A_V from the same function

# Column indices of `stars`.
STAR_G = 0  # G, in mag
STAR_COLOUR = 1  # BP-RP, in mag
STAR_WEIGHT = 2  # likelihood weight
STAR_FIELD_DENSITY = 3  # normalised density of field stars at the star, per mag^2

# The resolution of `weights_by_magnitude`.
BINS_PER_MAG = 20
# Each component is a bivariate Student's t, with the density (1 + r^2 / 6)^-4 / (2 pi), for robustness to outliers.
DEGREES_OF_FREEDOM = 6.0
# A component is skipped at stars more than this many scale lengths away in G, where it is 0.1% of its peak.
MAX_OFFSET_SIGMAS = 5.0
# The lower bound on a model's number of observed stars, which keeps its logarithm finite.
MIN_OBSERVED_COUNT = 1e-12

# The error of BP-RP of a bright star.
MIN_COLOUR_ERROR_MAG = 0.004
# The error of BP-RP saturates at this value, since a star with less flux has no published colour.
MAX_COLOUR_ERROR_MAG = 0.5
# The growth of the error of BP-RP with magnitude, as a natural logarithm per mag.
COLOUR_ERROR_RATE = 0.36 * math.log(10)
# The BP at which that error would reach 1 mag.
UNIT_ERROR_BP_MAG = 23.0
# BP - G is about a quadratic in BP-RP. These are its linear and quadratic coefficients.
BP_MINUS_G_COEFFICIENTS = (0.33, 0.083)
# The BP-RP of the background flux. BP and RP are aperture magnitudes, so a faint star's colour tends to this value.
BACKGROUND_COLOUR_MAG = 1.0
# The background varies between stars, so its shift in BP-RP has this relative standard deviation.
BACKGROUND_RELATIVE_STD = 0.7
# The natural logarithm of the flux ratio of 1 mag.
LOG_FLUX_PER_MAG = 0.4 * math.log(10)
# HOT_COLOUR_OFFSET applies fully below the first of these unreddened colours, and not at all above the second.
HOT_COLOURS_MAG = (-0.2, 0.5)
# The scale of the distribution of stars along the horizontal branch, in nodes.
BRANCH_SCALE = 2.5


@inline_kernel
def _clip(value: Lanes, low: float, high: float) -> Lanes:
    return select_if_less(value, low, low, select_if_less(value, high, value, high))


@inline_kernel
def _compute_student_cdf(offset: Lanes, variance: Lanes) -> Lanes:
    """Approximate Student's CDF at `offset` with an algebraic sigmoid."""
    return 0.5 + 0.5 * offset / simd.sqrt(offset * offset + 1.5 * variance)


@inline_kernel
def _evaluate_cubic(model: np.ndarray, start: int, x: Lanes) -> Lanes:
    return model[start] + x * (model[start + 1] + x * (model[start + 2] + x * model[start + 3]))


@compile_kernel
def observe_components(grid_components: np.ndarray, model: np.ndarray, observed: np.ndarray) -> None:
    """Interpolate the components of one model, and transform them to observed magnitudes.

    Args:
        grid_components: The result of `components.compute_components`.
        model: (REDDENING_RATIO + 4,) float32, a row of `models`.
        observed: (n_blocks, N_PROPERTIES, LANE_COUNT) float32 output. MAGNITUDE and COLOUR are apparent, the variances
            include the errors, and COUNT excludes the missing stars.
    """
    z, t = int(model[METALLICITY_POSITION]), int(model[AGE_POSITION])
    dz, dt = model[METALLICITY_POSITION] - z, model[AGE_POSITION] - t
    z1, t1 = min(z + 1, grid_components.shape[0] - 1), min(t + 1, grid_components.shape[1] - 1)
    for block in range(len(observed)):
        for p in range(components.N_PROPERTIES):
            interpolated = (
                (1 - dz) * (1 - dt) * load_lanes(grid_components, (z, t, block, p))
                + (1 - dz) * dt * load_lanes(grid_components, (z, t1, block, p))
                + dz * (1 - dt) * load_lanes(grid_components, (z1, t, block, p))
                + dz * dt * load_lanes(grid_components, (z1, t1, block, p))
            )
            store_lanes(observed, (block, p), interpolated)

        colour = load_lanes(observed, (block, COLOUR))
        law_colour = _clip(colour, physics.LAW_COLOUR_RANGE_MAG[0], physics.LAW_COLOUR_RANGE_MAG[1])
        g_ratio = _evaluate_cubic(model, G_RATIO, law_colour)
        reddening_ratio = _evaluate_cubic(model, REDDENING_RATIO, law_colour)
        g = load_lanes(observed, (block, MAGNITUDE)) + model[MODULUS] + model[EXTINCTION] * g_ratio
        hotness = _clip((colour - HOT_COLOURS_MAG[1]) * (1 / (HOT_COLOURS_MAG[0] - HOT_COLOURS_MAG[1])), 0.0, 1.0)
        colour += model[EXTINCTION] * reddening_ratio + model[HOT_COLOUR_OFFSET] * hotness

        # The upper bound on BP only keeps the exponentials finite.
        bp = _clip(g + colour * (BP_MINUS_G_COEFFICIENTS[0] + BP_MINUS_G_COEFFICIENTS[1] * colour), -30.0, 30.0)
        noise = MIN_COLOUR_ERROR_MAG + simd.exp(COLOUR_ERROR_RATE * (bp - UNIT_ERROR_BP_MAG))
        noise = _clip(model[NOISE_FACTOR] * noise, 0.0, MAX_COLOUR_ERROR_MAG)
        bp_excess = simd.exp(LOG_FLUX_PER_MAG * (bp - model[BACKGROUND_BP]))
        rp_excess = bp_excess * simd.exp(LOG_FLUX_PER_MAG * (BACKGROUND_COLOUR_MAG - colour))
        shift = simd.log((1 + rp_excess) / (1 + bp_excess)) * (1 / LOG_FLUX_PER_MAG)

        branch_fraction = _compute_student_cdf(
            load_lanes(observed, (block, components.BRANCH_END)) - model[BRANCH_POSITION], BRANCH_SCALE**2
        ) - _compute_student_cdf(
            load_lanes(observed, (block, components.BRANCH_START)) - model[BRANCH_POSITION], BRANCH_SCALE**2
        )
        log_missing_odds = model[LOG_INCOMPLETENESS] + model[INCOMPLETENESS_RATE] * (g - model[G_LIMIT])
        count = (
            load_lanes(observed, (block, COUNT))
            * simd.exp(model[SLOPE_OFFSET] * load_lanes(observed, (block, LOG_PRIMARY_MASS)))
            * (1 + load_lanes(observed, (block, components.BRANCH_WEIGHT)) * (branch_fraction - 1))
            / (1 + simd.exp(_clip(log_missing_odds, -20.0, 20.0)))
        )

        g_variance = model[DEPTH_VARIANCE] + model[EXTINCTION_VARIANCE] * g_ratio * g_ratio
        colour_variance = noise * noise + BACKGROUND_RELATIVE_STD**2 * shift * shift
        colour_variance += model[EXTINCTION_VARIANCE] * reddening_ratio * reddening_ratio
        covariance = model[EXTINCTION_VARIANCE] * g_ratio * reddening_ratio
        store_lanes(observed, (block, MAGNITUDE), g)
        store_lanes(observed, (block, COLOUR), colour + shift)
        store_lanes(observed, (block, COUNT), count)
        for p, addend in (
            (MAGNITUDE_VARIANCE, g_variance),
            (COLOUR_VARIANCE, colour_variance),
            (COVARIANCE, covariance),
        ):
            store_lanes(observed, (block, p), load_lanes(observed, (block, p)) + addend)


@compile_kernel
def compute_log_likelihoods(
    grid_components: np.ndarray, models: np.ndarray, stars: np.ndarray, weights_by_magnitude: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Evaluate each model as a mixture of cluster and field stars.

    Args:
        grid_components: The result of `components.compute_components`.
        models: (n_models, REDDENING_RATIO + 4) float32.
        stars: (n_blocks, 4, LANE_COUNT) float32 in ascending G, with the columns STAR_G to STAR_FIELD_DENSITY.
        weights_by_magnitude: (n_bins,) float32 likelihood weight of a star, for bins that start at G = 0.

    Returns:
        The (n_models,) sums of the stars' weighted log densities, and the (n_models,) weighted numbers of stars
        brighter than the faint limit, by which those densities are normalised.
    """
    n_blocks = grid_components.shape[2]
    observed = simd.allocate_blocks(n_blocks * LANE_COUNT, components.N_PROPERTIES)
    # Columns 0 to 2 hold the coefficients of r^2 / DEGREES_OF_FREEDOM as a quadratic form in the offsets in G and in
    # colour. Column 3 holds the peak density, column 4 the maximum offset in G, and column 5 the observed count.
    kernels = simd.allocate_blocks(n_blocks * LANE_COUNT, 6)
    log_likelihoods, observed_counts = np.zeros(len(models)), np.zeros(len(models))
    for m in range(len(models)):
        model = models[m]
        observe_components(grid_components, model, observed)
        observed_count = MIN_OBSERVED_COUNT
        for block in range(n_blocks):
            gg, cc = load_lanes(observed, (block, MAGNITUDE_VARIANCE)), load_lanes(observed, (block, COLOUR_VARIANCE))
            gc, count = load_lanes(observed, (block, COVARIANCE)), load_lanes(observed, (block, COUNT))
            inverse_determinant = 1 / (gg * cc - gc * gc)
            max_offset = MAX_OFFSET_SIGMAS * simd.sqrt(gg)
            limit_offset = model[G_LIMIT] - load_lanes(observed, (block, MAGNITUDE))
            store_lanes(kernels, (block, 0), cc * inverse_determinant * (1 / DEGREES_OF_FREEDOM))
            store_lanes(kernels, (block, 1), gc * inverse_determinant * (-2 / DEGREES_OF_FREEDOM))
            store_lanes(kernels, (block, 2), gg * inverse_determinant * (1 / DEGREES_OF_FREEDOM))
            store_lanes(kernels, (block, 3), count * simd.sqrt(inverse_determinant) * (0.5 / math.pi))
            store_lanes(kernels, (block, 4), select_if_less(0.0, count, max_offset, -1e6))
            visible_count = count * _compute_student_cdf(limit_offset, gg)
            store_lanes(kernels, (block, 5), select_if_less(0.0, limit_offset + max_offset, visible_count, 0.0))
            for lane in range(LANE_COUNT):
                row = min(max(int(observed[block, MAGNITUDE, lane] * BINS_PER_MAG), 0), len(weights_by_magnitude) - 1)
                observed_count += kernels[block, 5, lane] * weights_by_magnitude[row]

        for star_block in range(len(stars)):
            g, colour = load_lanes(stars, (star_block, STAR_G)), load_lanes(stars, (star_block, STAR_COLOUR))
            density = simd.broadcast_scalar(0.0)
            for block in range(n_blocks):
                mean_g, max_offset = load_lanes(observed, (block, MAGNITUDE)), load_lanes(kernels, (block, 4))
                active_lanes = simd.compute_less_mask(stars[star_block, STAR_G, 0], mean_g + max_offset)
                active_lanes &= simd.compute_less_mask(mean_g - max_offset, stars[star_block, STAR_G, LANE_COUNT - 1])
                while active_lanes:
                    lane, active_lanes = simd.pop_lane(active_lanes)
                    dg, dc = g - observed[block, MAGNITUDE, lane], colour - observed[block, COLOUR, lane]
                    decay = 1 / (
                        1
                        + dg * (kernels[block, 0, lane] * dg + kernels[block, 1, lane] * dc)
                        + kernels[block, 2, lane] * dc * dc
                    )
                    decay *= decay
                    density += kernels[block, 3, lane] * decay * decay
            density = density / observed_count + model[FIELD_ODDS] * load_lanes(stars, (star_block, STAR_FIELD_DENSITY))
            log_densities = simd.log(density / (1 + model[FIELD_ODDS]) + 1e-30)
            log_likelihoods[m] += simd.sum_lanes(log_densities * load_lanes(stars, (star_block, STAR_WEIGHT)))
        observed_counts[m] = observed_count
    return log_likelihoods, observed_counts
