"""The likelihood of one cluster against the field, with its gradient and Fisher information.

The likelihood is that of each star's parallax and proper motion, conditional on its position. It therefore needs no
survey footprint, and a higher density of field stars, as in a gap in the dust, is not evidence of a cluster. Let w be
the odds of membership at a position, and c the cluster's density of parallax and motion. Then

    density = (background + excess * g + w * c) / (total_odds + excess + w).

g is a broad Gaussian in parallax and motion that is uniform on the sky, and `excess` is its weight. This nuisance
component absorbs errors of the field model. window.Sky describes `background` and `total_odds`.

The odds are w = exp(theta[LOG_ODDS]) (1 + q)^-theta[SLOPE], where q is the squared elliptical radius in core radii.

The members share one space velocity, which is projected on each star's line of sight. c is a Student-t whose scale
matrix has three terms: the star's covariance, the velocity dispersion, and the cluster's depth. Depth adds a term of
rank one, because a nearer member's parallax and proper motion are larger by the same factor.
"""

import math

import numpy as np

from starhouse_udfs.kernels.jit import compile_fastmath_kernel, inline_kernel
from starhouse_udfs.kernels.simd import (
    ACCUMULATOR_LANE_COUNT,
    LANE_COUNT,
    Lanes,
    add_products,
    allocate_aligned_zeros,
    allocate_blocks,
    broadcast_scalar,
    compute_less_mask,
    exp,
    load_lanes,
    log,
    select_if_less,
    sqrt,
    store_lanes,
    sum_accumulators,
    sum_lanes,
)
from starhouse_udfs.search.algebra import (
    JITTER,
    compute_dot_product,
    get_row_vector,
    invert_symmetric,
    load_vector,
    look_up_values,
    multiply_matrix_vector,
    select_if_equal,
)
from starhouse_udfs.search.stars import BIN, C00, C01, C02, C11, C12, C22, N_BINS, PARALLAX, PMDEC, PMRA, X, Y
from starhouse_udfs.search.window import (
    BACKGROUND,
    COUNT,
    DENSITY,
    EAST,
    EXCESS,
    NORTH,
    PRESENT,
    STAR_TOTAL_ODDS,
    TOTAL_ODDS,
    UNLISTED_COUNT,
)

# Indices into the parameter vector `theta`.
LOG_ODDS = 0  # log odds of membership at the centre
CENTRE_X = 1  # radians east of the frame's origin
CENTRE_Y = 2  # radians north of it
LOG_CORE = 3  # log of the core radius in radians
STRETCH = 4  # ellipticity along the frame's axes
SHEAR = 5  # ellipticity along its diagonals
SLOPE = 6  # exponent of the radial profile
MEAN_PARALLAX = 7  # the members' mean parallax, in mas
MOTION = 8  # three entries: the velocity east, north and outward, in mas/yr
LOG_MOTION_VARIANCE = 11  # log of the intrinsic variance per axis in (mas/yr)^2
LOG_DEPTH_SCALE = 12  # log of a factor on the line-of-sight variance of a sphere
LOG_ERROR_SCALE = 13  # log of a factor on each star's covariance
LOG_NU = 14  # log of the Student-t's degrees of freedom
N_SPATIAL_PARAMETERS = 7  # the leading entries, which define w
N_PARAMETERS = 15

# A star's scores are the gradient of log(w c) with respect to theta. One more column holds w c itself.
SIGNAL = N_PARAMETERS

# Row offsets in the E step's sums, which start with the gradient.
_INFORMATION = N_PARAMETERS  # the flattened information matrix
_BINS = N_PARAMETERS * (N_PARAMETERS + 1)  # the expected member count in each magnitude bin
_MIN_PROBABILITY = 0.003  # less probable stars are omitted from the scores of parallax and motion
_MAX_DEPTH_VARIANCE = 0.04  # variance of the members' distances over the squared distance
Shape = tuple[float, float, float, float]


@compile_fastmath_kernel
def _compute_ellipse(theta: np.ndarray) -> Shape:
    """Return (xx, xy, yy) of the matrix M for which q = d' M d at offset d from the centre, and then 1 / core^2.

    M is a matrix of unit determinant divided by core^2, so STRETCH and SHEAR preserve the ellipse's area.
    """
    diagonal_mean, scale = math.sqrt(1 + theta[STRETCH] ** 2 + theta[SHEAR] ** 2), math.exp(-2 * theta[LOG_CORE])
    return (
        (diagonal_mean - theta[STRETCH]) * scale,
        -theta[SHEAR] * scale,
        (diagonal_mean + theta[STRETCH]) * scale,
        scale,
    )


@inline_kernel
def _compute_odds(
    theta: np.ndarray, shape: Shape, positions: np.ndarray, block: int, scores: np.ndarray, score_block: int
) -> Lanes:
    """Return w for one block of `positions`, and write the gradient of log w to `scores[score_block]`."""
    dx, dy = load_lanes(positions, (block, X)) - theta[CENTRE_X], load_lanes(positions, (block, Y)) - theta[CENTRE_Y]
    u, v = shape[0] * dx + shape[1] * dy, shape[1] * dx + shape[2] * dy
    q = u * dx + v * dy
    log_q, slope_factor = log(1 + q), theta[SLOPE] / (1 + q)
    isotropic_term = (dx * dx + dy * dy) * (2 * shape[3] / (shape[0] + shape[2]))
    store_lanes(scores, (score_block, LOG_ODDS), 1)
    store_lanes(scores, (score_block, CENTRE_X), 2 * slope_factor * u)
    store_lanes(scores, (score_block, CENTRE_Y), 2 * slope_factor * v)
    store_lanes(scores, (score_block, LOG_CORE), 2 * slope_factor * q)
    store_lanes(
        scores, (score_block, STRETCH), slope_factor * shape[3] * (dx * dx - dy * dy - theta[STRETCH] * isotropic_term)
    )
    store_lanes(scores, (score_block, SHEAR), slope_factor * shape[3] * (2 * dx * dy - theta[SHEAR] * isotropic_term))
    store_lanes(scores, (score_block, SLOPE), 0 - log_q)
    return exp(theta[LOG_ODDS] - theta[SLOPE] * log_q)


@compile_fastmath_kernel
def _compute_log_normalisation(nu: float) -> float:
    """Return the log normalising constant of a three-dimensional Student-t with `nu` degrees of freedom."""
    return math.lgamma(0.5 * nu + 1.5) - math.lgamma(0.5 * nu) - 1.5 * math.log(nu * math.pi)


@inline_kernel
def _add_information(sums: np.ndarray, row: int, column: int, a: Lanes, b: Lanes) -> None:
    """Accumulate the products of `a` and `b` in one entry of the information matrix."""
    add_products(sums, (_INFORMATION + row * N_PARAMETERS + column,), a, b)


@compile_fastmath_kernel
def run_e_step(
    stars: np.ndarray,
    cells: np.ndarray,
    theta: np.ndarray,
    excess: float,
    magnitude_ratio: np.ndarray,
    scores: np.ndarray,
) -> tuple[float, float, float, np.ndarray, np.ndarray, np.ndarray]:
    """Evaluate the likelihood and its derivatives at `theta`.

    Args:
        stars: The window's star blocks. The cluster density c is written to their DENSITY column.
        cells: The window's cell blocks.
        theta: The parameters (N_PARAMETERS,).
        excess: The weight of the nuisance component g.
        magnitude_ratio: The cluster's fraction of stars in each magnitude bin, over the field's (N_BINS,).
        scores: Output blocks (n_blocks, SIGNAL + 1, LANE_COUNT).

    Returns:
        The log likelihood ratio against a model with no cluster and no excess; the factor by which EM multiplies
        `excess`; the members' mean log(g / background); the gradient (N_PARAMETERS,); the information matrix
        (N_PARAMETERS, N_PARAMETERS); and the expected member count per magnitude bin (N_BINS,).
    """
    shape, sums = (
        _compute_ellipse(theta),
        allocate_aligned_zeros((_BINS + N_BINS) * ACCUMULATOR_LANE_COUNT).reshape(-1, ACCUMULATOR_LANE_COUNT),
    )
    motion_variance, depth_scale, error_scale = (
        math.exp(theta[LOG_MOTION_VARIANCE]),
        math.exp(theta[LOG_DEPTH_SCALE]),
        math.exp(theta[LOG_ERROR_SCALE]),
    )
    nu, motion = math.exp(theta[LOG_NU]), (theta[MOTION], theta[MOTION + 1], theta[MOTION + 2])
    log_norm, log_norm_gradient = (
        _compute_log_normalisation(nu),
        (_compute_log_normalisation(nu * 1.001) - _compute_log_normalisation(nu / 1.001)) / 0.002,
    )
    log_ratio, excess_count, excess_exposure, log_contrast, n_members = 0.0, 0.0, 1e-12, 0.0, 1e-12
    for block in range(len(stars)):
        odds, present = _compute_odds(theta, shape, stars, block, scores, block), load_lanes(stars, (block, PRESENT))
        east, north = load_vector(stars, block, EAST), load_vector(stars, block, NORTH)
        mean = (
            broadcast_scalar(theta[MEAN_PARALLAX]),
            compute_dot_product(east, motion),
            compute_dot_product(north, motion),
        )
        # At projected radius r, a Plummer sphere's scale along the line of sight is sqrt(core^2 + r^2) / 2. In radians,
        # this is also the relative scatter of the distances.
        dx, dy = load_lanes(stars, (block, X)) - theta[CENTRE_X], load_lanes(stars, (block, Y)) - theta[CENTRE_Y]
        depth_variance = 0.25 * depth_scale * (1 / shape[3] + dx * dx + dy * dy)
        depth_variance = select_if_less(depth_variance, _MAX_DEPTH_VARIANCE, depth_variance, _MAX_DEPTH_VARIANCE)
        inverse, determinant = invert_symmetric(
            (
                error_scale * load_lanes(stars, (block, C00)) + JITTER * depth_variance * mean[0] * mean[0],
                error_scale * load_lanes(stars, (block, C01)) + depth_variance * mean[0] * mean[1],
                error_scale * load_lanes(stars, (block, C02)) + depth_variance * mean[0] * mean[2],
                error_scale * load_lanes(stars, (block, C11))
                + JITTER * depth_variance * mean[1] * mean[1]
                + motion_variance,
                error_scale * load_lanes(stars, (block, C12)) + depth_variance * mean[1] * mean[2],
                error_scale * load_lanes(stars, (block, C22))
                + JITTER * depth_variance * mean[2] * mean[2]
                + motion_variance,
            )
        )
        offset = (
            load_lanes(stars, (block, PARALLAX)) - mean[0],
            load_lanes(stars, (block, PMRA)) - mean[1],
            load_lanes(stars, (block, PMDEC)) - mean[2],
        )
        # With C the scale matrix, a = C^-1 offset.
        # The Student-t density is proportional to (1 + chi2 / nu)^(-(nu + 3) / 2).
        a = multiply_matrix_vector(inverse, offset)
        chi2 = compute_dot_product(a, offset)
        log_t = log(1 + chi2 * (1 / nu))
        magnitude_bin = load_lanes(stars, (block, BIN))
        density = (
            sqrt(determinant) * exp(log_norm - 0.5 * (nu + 3) * log_t) * look_up_values(magnitude_ratio, magnitude_bin)
        )
        store_lanes(stars, (block, DENSITY), density)
        signal = present * odds * density
        store_lanes(scores, (block, SIGNAL), signal)

        background, broad_density = load_lanes(stars, (block, BACKGROUND)), load_lanes(stars, (block, EXCESS))
        star_total_odds = load_lanes(stars, (block, STAR_TOTAL_ODDS))
        total_density = background + excess * broad_density + signal
        inverse_density, inverse_total_odds = present / total_density, present / (star_total_odds + excess + odds)
        log_ratio += sum_lanes(
            present * log(total_density / background * star_total_odds / (star_total_odds + excess + odds))
        )
        excess_exposure += sum_lanes(inverse_total_odds)
        excess_count += sum_lanes(broad_density * inverse_density)
        probability = signal * inverse_density
        for k in range(N_BINS):
            add_products(sums, (_BINS + k,), select_if_equal(magnitude_bin, k, probability), 1)
        # The gradient for a spatial parameter is the score of log w, times the difference between the star's posterior
        # and prior probabilities of membership.
        for k in range(N_SPATIAL_PARAMETERS):
            add_products(sums, (k,), probability - odds * inverse_total_odds, load_lanes(scores, (block, k)))
        if not compute_less_mask(_MIN_PROBABILITY, probability):
            continue

        probability = select_if_less(_MIN_PROBABILITY, probability, probability, 0)
        log_contrast, n_members = (
            log_contrast + sum_lanes(probability * log(broad_density / background)),
            n_members + sum_lanes(probability),
        )
        # The Student-t weight tau reduces the influence of outliers. The score of the mean is tau a, and its
        # information is approximated by tau C^-1.
        tau = (nu + 3) / (nu + chi2)
        weight = probability * tau
        store_lanes(scores, (block, MEAN_PARALLAX), tau * a[0])
        _add_information(sums, MEAN_PARALLAX, MEAN_PARALLAX, weight, inverse[0])
        for k in range(3):
            pmra_derivative, pmdec_derivative = (
                load_lanes(stars, (block, EAST + k)),
                load_lanes(stars, (block, NORTH + k)),
            )
            store_lanes(scores, (block, MOTION + k), tau * (pmra_derivative * a[1] + pmdec_derivative * a[2]))
            column = multiply_matrix_vector(inverse, (broadcast_scalar(0), pmra_derivative, pmdec_derivative))
            _add_information(sums, MOTION + k, MEAN_PARALLAX, weight, column[0])
            for j in range(k + 1):
                entry = column[1] * load_lanes(stars, (block, EAST + j)) + column[2] * load_lanes(
                    stars, (block, NORTH + j)
                )
                _add_information(sums, MOTION + k, MOTION + j, weight, entry)
        # For a term G of the scale matrix C, the score of its log amplitude is (tau a'Ga - trace(C^-1 G)) / 2. The
        # three traces sum to 3 and the three quadratic forms to chi2, which gives those of the error term.
        quadratic_forms = (
            motion_variance * (a[1] * a[1] + a[2] * a[2]),
            depth_variance * compute_dot_product(mean, a) * compute_dot_product(mean, a),
        )
        traces = (
            motion_variance * (inverse[3] + inverse[5]),
            depth_variance * compute_dot_product(mean, multiply_matrix_vector(inverse, mean)),
        )
        store_lanes(scores, (block, LOG_MOTION_VARIANCE), 0.5 * (tau * quadratic_forms[0] - traces[0]))
        store_lanes(scores, (block, LOG_DEPTH_SCALE), 0.5 * (tau * quadratic_forms[1] - traces[1]))
        error_trace = 3 - traces[0] - traces[1]
        store_lanes(
            scores,
            (block, LOG_ERROR_SCALE),
            0.5 * (tau * (chi2 - quadratic_forms[0] - quadratic_forms[1]) - error_trace),
        )
        # The information of each log amplitude is at most trace(C^-1 G) / 2. A value near this bound is used, so that
        # the simultaneous step in all three does not overshoot.
        _add_information(sums, LOG_MOTION_VARIANCE, LOG_MOTION_VARIANCE, 0.4 * probability, traces[0])
        _add_information(sums, LOG_DEPTH_SCALE, LOG_DEPTH_SCALE, 0.4 * probability, traces[1])
        _add_information(sums, LOG_ERROR_SCALE, LOG_ERROR_SCALE, 0.4 * probability, error_trace)
        nu_score = log_norm_gradient - 0.5 * nu * log_t + 0.5 * tau * chi2
        store_lanes(scores, (block, LOG_NU), nu_score)
        _add_information(sums, LOG_NU, LOG_NU, probability * nu_score, nu_score)
        for k in range(N_SPATIAL_PARAMETERS, N_PARAMETERS):
            add_products(sums, (k,), probability, load_lanes(scores, (block, k)))

    # Unlisted stars have negligible c and g, so they contribute only the denominator of the density, which is evaluated
    # once per cell. The information of the spatial parameters is also summed over cells.
    cell_scores = allocate_blocks(1, N_SPATIAL_PARAMETERS)
    for block in range(len(cells)):
        odds = _compute_odds(theta, shape, cells, block, cell_scores, 0)
        unlisted_count, total_odds = load_lanes(cells, (block, UNLISTED_COUNT)), load_lanes(cells, (block, TOTAL_ODDS))
        inverse_total_odds = 1 / (total_odds + excess + odds)
        log_ratio -= sum_lanes(unlisted_count * _compute_log1p((excess + odds) / total_odds))
        excess_exposure += sum_lanes(unlisted_count * inverse_total_odds)
        weight = load_lanes(cells, (block, COUNT)) * odds * inverse_total_odds * (1 - 0.8 * odds * inverse_total_odds)
        for k in range(N_SPATIAL_PARAMETERS):
            add_products(sums, (k,), 0 - unlisted_count * odds * inverse_total_odds, load_lanes(cell_scores, (0, k)))
            for j in range(k + 1):
                _add_information(sums, k, j, weight * load_lanes(cell_scores, (0, k)), load_lanes(cell_scores, (0, j)))

    totals = sum_accumulators(sums)
    information = totals[_INFORMATION:_BINS].reshape(N_PARAMETERS, N_PARAMETERS)
    for k in range(N_PARAMETERS):
        for j in range(k):
            information[j, k] = information[k, j]
    return (
        log_ratio,
        excess_count / excess_exposure,
        log_contrast / n_members,
        totals[:_INFORMATION],
        information,
        totals[_BINS:],
    )


@inline_kernel
def _compute_log1p(x: Lanes) -> Lanes:
    """Return log(1 + x), corrected for the rounding of 1 + x.

    The result must be accurate for small x, because a cell's star count may multiply it by a million.
    """
    rounded = 1 + x
    return log(rounded) + (x - (rounded - 1)) / rounded


@compile_fastmath_kernel
def maximise_excess_log_ratio(stars: np.ndarray, cells: np.ndarray, column: int, max_excess: float) -> float:
    """Return the maximum log likelihood ratio of a model with no cluster and a spatially uniform excess.

    The excess has the density in `column` of `stars`. Its weight, from 0 to `max_excess`, is found by bisection on the
    derivative of the log likelihood.
    """
    low, high = 0.0, max_excess
    for _ in range(8):
        excess, derivative = 0.5 * (low + high), broadcast_scalar(0)
        for block in range(len(stars)):
            density = load_lanes(stars, (block, column))
            gain = density / (load_lanes(stars, (block, BACKGROUND)) + excess * density)
            derivative += load_lanes(stars, (block, PRESENT)) * (
                gain - 1 / (load_lanes(stars, (block, STAR_TOTAL_ODDS)) + excess)
            )
        for block in range(len(cells)):
            derivative -= load_lanes(cells, (block, UNLISTED_COUNT)) / (load_lanes(cells, (block, TOTAL_ODDS)) + excess)
        low, high = (excess, high) if sum_lanes(derivative) > 0 else (low, excess)
    log_ratio = 0.0
    for block in range(len(stars)):
        gain = _compute_log1p(low * load_lanes(stars, (block, column)) / load_lanes(stars, (block, BACKGROUND)))
        log_ratio += sum_lanes(
            load_lanes(stars, (block, PRESENT))
            * (gain - _compute_log1p(low / load_lanes(stars, (block, STAR_TOTAL_ODDS))))
        )
    for block in range(len(cells)):
        log_ratio -= sum_lanes(
            load_lanes(cells, (block, UNLISTED_COUNT)) * _compute_log1p(low / load_lanes(cells, (block, TOTAL_ODDS)))
        )
    return log_ratio


@compile_fastmath_kernel
def add_odds(
    stars: np.ndarray, spans: np.ndarray, frame: np.ndarray, theta: np.ndarray, sign: float, total_odds: np.ndarray
) -> None:
    """Add `sign` times the cluster's odds w to `total_odds` (n_stars,), for the row ranges `spans` (n_cells, 2)."""
    shape, scratch = _compute_ellipse(theta), allocate_blocks(1, N_SPATIAL_PARAMETERS)
    for span in range(len(spans)):
        for first in range(spans[span, 0], spans[span, 1], LANE_COUNT):
            count = min(LANE_COUNT, spans[span, 1] - first)
            for lane in range(LANE_COUNT):
                direction = get_row_vector(stars, first + min(lane, count - 1))
                for axis in (X, Y):
                    scratch[0, axis, lane] = compute_dot_product(direction, get_row_vector(frame, axis))
            store_lanes(scratch, (0, 0), _compute_odds(theta, shape, scratch, 0, scratch, 0))
            for lane in range(count):
                total_odds[first + lane] += sign * scratch[0, 0, lane]
