"""Model the field: the density of parallax and proper motion in a patch of sky, given a star's errors and magnitude.

The model is a mixture of Student-t components, each convolved with the star's own covariance (extreme deconvolution,
Bovy et al. 2011). Every component has a minimum dispersion above that of a cluster, so that it cannot absorb one.

The parameters are `mean` (n_components, 3), in mas and mas/yr; the scale matrices `scale` (n_components, 3, 3); and
`mixing_weights` (n_magnitude_bins, n_components).
"""

import math

import numpy as np

from starhouse_udfs.astrometry import KM_S_PER_AU_YR
from starhouse_udfs.kernels.jit import compile_fastmath_kernel
from starhouse_udfs.kernels.simd import (
    ACCUMULATOR_LANE_COUNT,
    LANE_COUNT,
    add_products,
    allocate_aligned_zeros,
    allocate_blocks,
    broadcast_scalar,
    flatten_blocks,
    load_lanes,
    sqrt,
    store_lanes,
    sum_accumulators,
    to_blocks,
    to_weight_blocks,
)
from starhouse_udfs.search.algebra import (
    JITTER,
    compute_dot_product,
    compute_east_north,
    invert_symmetric,
    load_vector,
    look_up_values,
    multiply_matrix_vector,
    select_if_equal,
)
from starhouse_udfs.search.stars import BIN, C00, C01, C02, C11, C12, C22, N_BINS, PARALLAX, PMDEC, PMRA

# The field's proper motion dispersion grows in proportion to parallax, so the components are initialised from the
# slices between these quantiles of parallax.
PARALLAX_QUANTILES = np.array([0.0, 0.2, 0.4, 0.6, 0.75, 0.87, 0.95, 0.99, 1.0])
SAMPLE_SIZE = 2000  # stars on which EM iterates, before one last step on all the stars
ITERATIONS = 16  # EM iterations on the sample

# A component's minimum dispersions each have a constant term and a term proportional to parallax.
MIN_DISPERSION_KM_S = 5.0  # motion, proportional term
MIN_DISPERSION_MAS_YR = 0.45  # motion, constant term
MIN_PARALLAX_DISPERSION_MAS = 0.03  # parallax, constant term
MIN_PARALLAX_DISPERSION_FRACTION = 0.05  # parallax, proportional term

# With 13 degrees of freedom in three dimensions, the Student-t exponent (NU + 3) / 2 is 8, so the density needs only
# multiplications.
NU = 13.0
NORMALISATION = math.gamma(8.0) / (math.gamma(6.5) * (NU * math.pi) ** 1.5)  # of the Student-t density
TRIANGLE_INDICES = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])  # expands an upper triangle to a 3 x 3 matrix

# Column offsets in the `data` matrix, which starts with parallax and the two proper motions.
_COVARIANCE = 3  # six columns: the upper triangle of the covariance
_MAGNITUDE = 9  # the magnitude bin

# Column offsets in a component's E-step sums, which start with the three sums of weighted residuals.
_PRECISION = 3  # six columns: the weighted precision
_SCORE = 9  # six columns: the score of the scale matrix
_COUNTS = 15  # the expected star count in each magnitude bin


def fit_field_density(stars: np.ndarray, east: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Fit the field of one patch, and return its density (n,) at each star, per mas per (mas/yr)^2.

    Args:
        stars: The patch's rows of the star matrix (n, 13).
        east: The east unit vector (3,) at the patch's centre. Proper motions are rotated to this common axis, because
            the axes of pmra and pmdec vary rapidly near a pole.
        weight: The weight (n,) of each star in the fit.
    """
    data = np.empty((len(stars), _MAGNITUDE + 1), np.float32)
    _rotate_to_common_axes(stars, east, data)
    rows, sample_weight = _draw_systematic_sample(data[:, 0], weight)
    mean, scale = _initialise_components(data[rows], sample_weight)
    model = mean, scale, np.tile(np.diff(PARALLAX_QUANTILES), (N_BINS, 1))
    sample = (to_blocks(data[rows]), to_weight_blocks(sample_weight))
    all_stars = (to_blocks(data), to_weight_blocks(weight))
    for blocks in [sample] * ITERATIONS + [all_stars]:
        model = _run_m_step(*model[:2], _run_e_step(*blocks, *model, True)[1])
    return flatten_blocks(_run_e_step(*all_stars, *model, False)[0], len(stars))


def _draw_systematic_sample(parallax: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of a sample that oversamples the rare nearby stars, and their inverse-probability weights."""
    importance = np.clip(parallax, 0.7, 6.0) * (weight + 1e-3)
    inclusion_probability = np.minimum(importance * SAMPLE_SIZE / importance.sum(), 1.0)
    rows = np.flatnonzero(np.diff(np.floor(np.cumsum(inclusion_probability) + 0.5), prepend=0.0))
    return rows, weight[rows] / inclusion_probability[rows] + 1e-9


def _initialise_components(sample: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the initial `mean` and `scale`, from the median and quantile range of each slice in parallax."""
    order = np.argsort(sample[:, 0], kind="stable")
    edges = np.searchsorted(np.cumsum(weight[order]) / weight.sum(), PARALLAX_QUANTILES).clip(0, len(order) - 1)
    mean, scale = np.empty((len(PARALLAX_QUANTILES) - 1, 3)), np.zeros((len(PARALLAX_QUANTILES) - 1, 3, 3))
    for k in range(len(mean)):
        values = np.sort(sample[order[edges[k] : edges[k + 1] + 1], :3], axis=0)
        low, mean[k], high = (values[int(q * len(values))] for q in (0.2, 0.5, 0.8))
        scale[k] = np.diag((0.55 * (high - low)) ** 2)
    return mean, _apply_dispersion_floor(mean, scale)


def _apply_dispersion_floor(mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Return `scale` with each eigenvalue raised to at least 1, in units of the minimum dispersions."""
    parallax = np.abs(mean[:, 0])
    motion = np.hypot(MIN_DISPERSION_MAS_YR, MIN_DISPERSION_KM_S * parallax / KM_S_PER_AU_YR)
    min_dispersion = np.stack(
        [MIN_PARALLAX_DISPERSION_MAS + MIN_PARALLAX_DISPERSION_FRACTION * parallax, motion, motion], axis=1
    )
    floor_scale = min_dispersion[:, :, None] * min_dispersion[:, None, :]
    eigenvalues, eigenvectors = np.linalg.eigh(scale / floor_scale)
    return (eigenvectors * np.maximum(eigenvalues, 1.0)[:, None, :]) @ eigenvectors.transpose(0, 2, 1) * floor_scale


def _run_m_step(mean: np.ndarray, scale: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the updated `mean`, `scale` and mixing weights, given the E step's `sums`.

    The mean takes a weighted least-squares step. The scale matrix V takes the extreme deconvolution step V + V S V / n,
    where S is the summed score and n the component's star count. Pseudo-counts keep the update of an empty component or
    magnitude bin finite.
    """
    counts = sums[:, _COUNTS:].T.copy()
    component_counts = counts.sum(axis=0) + 0.5
    precision, score = sums[:, _PRECISION + TRIANGLE_INDICES], sums[:, _SCORE + TRIANGLE_INDICES]
    mean = mean + np.linalg.solve(precision + 0.5 * np.linalg.inv(scale), sums[:, :3, None])[:, :, 0]
    scale = scale + scale @ score @ scale / component_counts[:, None, None]
    counts += 10 * component_counts / component_counts.sum()
    return mean, _apply_dispersion_floor(mean, scale), counts / counts.sum(axis=1, keepdims=True)


@compile_fastmath_kernel
def _rotate_to_common_axes(stars: np.ndarray, east: np.ndarray, data: np.ndarray) -> None:
    """Fill `data` (n, 10) with each star's astrometry and covariance, rotated so that pmra is along `east`."""
    for i in range(len(stars)):
        star = stars[i]
        local_east, local_north = compute_east_north(np.float64(star[0]), np.float64(star[1]), np.float64(star[2]))
        # c and s are the cosine and sine of the angle from the star's local east to the common axis.
        c, s = (
            compute_dot_product(local_east, (east[0], east[1], east[2])) + 1e-9,
            compute_dot_product(local_north, (east[0], east[1], east[2])),
        )
        length = math.sqrt(c * c + s * s)
        c, s = c / length, s / length
        data[i, 0], data[i, 3], data[i, 9] = star[PARALLAX], star[C00], star[BIN]
        data[i, 1], data[i, 2] = c * star[PMRA] + s * star[PMDEC], c * star[PMDEC] - s * star[PMRA]
        data[i, 4], data[i, 5] = c * star[C01] + s * star[C02], c * star[C02] - s * star[C01]
        data[i, 6] = c * c * star[C11] + 2 * c * s * star[C12] + s * s * star[C22]
        data[i, 7] = c * s * (star[C22] - star[C11]) + (c * c - s * s) * star[C12]
        data[i, 8] = s * s * star[C11] - 2 * c * s * star[C12] + c * c * star[C22]


@compile_fastmath_kernel
def _run_e_step(
    data: np.ndarray,
    weights: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    mixing_weights: np.ndarray,
    with_sums: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the density at each star, in blocks, and the sums (n_components, n_sums), which are 0 unless `with_sums`.

    For a star x and a component, let T be the sum of the star's covariance and the component's scale matrix. Then

        a = T^-1 (x - mean),  chi2 = a'(x - mean),  u = NU / (NU + chi2),  tau = (NU + 3) / (NU + chi2).

    The density is proportional to u^8, and tau is the Student-t weight. The sums are those of tau a, tau T^-1 and
    tau a a' - T^-1, each term weighted by the component's responsibility for the star.
    """
    n_sums, density = _COUNTS + N_BINS, allocate_blocks(len(data) * LANE_COUNT, 1)
    sums = allocate_aligned_zeros(len(mean) * n_sums * ACCUMULATOR_LANE_COUNT).reshape(
        len(mean), n_sums, ACCUMULATOR_LANE_COUNT
    )
    scratch = allocate_blocks(len(mean) * LANE_COUNT, 11)  # a, T^-1, the component's density, and tau
    for block in range(len(data)):
        x, magnitude_bin, total = (
            load_vector(data, block, 0),
            load_lanes(data, (block, _MAGNITUDE)),
            broadcast_scalar(1e-30),
        )
        covariance = load_vector(data, block, _COVARIANCE) + load_vector(data, block, _COVARIANCE + 3)
        for k in range(len(mean)):
            component_scale = scale[k]
            diagonal = (
                covariance[0] + JITTER * component_scale[0, 0],
                covariance[3] + JITTER * component_scale[1, 1],
                covariance[5] + JITTER * component_scale[2, 2],
            )
            inverse, determinant = invert_symmetric(
                (
                    diagonal[0],
                    covariance[1] + component_scale[0, 1],
                    covariance[2] + component_scale[0, 2],
                    diagonal[1],
                    covariance[4] + component_scale[1, 2],
                    diagonal[2],
                )
            )
            offset = (x[0] - mean[k, 0], x[1] - mean[k, 1], x[2] - mean[k, 2])
            a = multiply_matrix_vector(inverse, offset)
            u = NU / (NU + compute_dot_product(a, offset))
            u_fourth = (u * u) * (u * u)
            component_density = (
                look_up_values(mixing_weights[:, k], magnitude_bin) * sqrt(determinant) * u_fourth * u_fourth
            )
            for j, value in enumerate(a + inverse + (component_density, u * ((NU + 3) / NU))):
                store_lanes(scratch, (k, j), value)
            total += component_density
        store_lanes(density, (block, 0), NORMALISATION * total)
        if not with_sums:
            continue
        inverse_total = 1 / total
        for k in range(len(mean)):
            responsibility = inverse_total * load_lanes(scratch, (k, 9)) * load_lanes(weights, (block,))
            tau = responsibility * load_lanes(scratch, (k, 10))
            for j in range(N_BINS):
                add_products(sums, (k, _COUNTS + j), select_if_equal(magnitude_bin, j, responsibility), 1)
            entry = 0
            for row in range(3):
                add_products(sums, (k, row), tau, load_lanes(scratch, (k, row)))
                for column in range(row, 3):
                    precision = load_lanes(scratch, (k, _PRECISION + entry))
                    add_products(sums, (k, _PRECISION + entry), tau, precision)
                    score = (
                        tau * load_lanes(scratch, (k, row)) * load_lanes(scratch, (k, column))
                        - responsibility * precision
                    )
                    add_products(sums, (k, _SCORE + entry), score, 1)
                    entry += 1
    return density, sum_accumulators(sums.reshape(-1, ACCUMULATOR_LANE_COUNT)).reshape(len(mean), n_sums)
