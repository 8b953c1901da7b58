"""Find seeds: stars with more neighbours in position, proper motion and parallax than the field model predicts.

Each well-measured star is tested as the centre of a cluster of typical dispersion, at several radii. Let L be the ratio
of the cluster's density to the field's at a neighbour, and n the expected number of stars within the radius. The log
likelihood ratio of m members is then sum(log(1 + m L / n)) - m. A star's score is the maximum over m and the radii.
"""

import math
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from starhouse_udfs.astrometry import KM_S_PER_AU_YR
from starhouse_udfs.kernels import kd_tree
from starhouse_udfs.kernels.jit import compile_fastmath_kernel
from starhouse_udfs.kernels.kd_tree import NODE_LEFT_CHILD, NODE_START, NODE_STOP, STACK_SIZE, KdTree
from starhouse_udfs.search.algebra import compute_east_north
from starhouse_udfs.search.stars import C00, C11, C22, MIN_SIZING_PARALLAX_MAS, PARALLAX, PMDEC, PMRA

MAX_RADIUS_PC = 6.0  # the largest radius that is tested
RADIUS_COUNT = 4  # each radius is half the previous one
MAX_RADIUS_RAD = 0.2  # limits the angular radius for the nearest stars
TRIAL_DISPERSION_KM_S = 0.5  # the assumed intrinsic dispersion
TRIAL_DISPERSION_MAS_YR = 0.05  # added to it in quadrature

# A star is well measured if its proper motion error is below a limit that grows with its parallax.
MAX_ERROR_MAS_YR = 0.25  # the limit at zero parallax
MAX_ERROR_PER_MAS = 0.2  # its increase in mas/yr per mas of parallax
MIN_WELL_MEASURED_FRACTION = 0.3  # in a faint field, the limit is raised to include this fraction of the stars

# Scoring. The minimum values are far below those of a cluster, because the fit makes the decision.
BATCH_SIZE = 30_000  # stars per task; constant, so that the result is independent of the thread count
MAX_OFFSET_SIGMA = 2.5  # of a neighbour's motion and parallax, in standard deviations
MIN_NEIGHBOURS = 4  # within the tested radius
MIN_MEMBERS = 2  # the fitted m
MIN_SCORE = 8.0  # log likelihood ratio
SUPPRESSION_RADII = 1.5  # neighbours within this multiple of a seed's radius do not become seeds

# If a star has more than DENSE_NEIGHBOUR_COUNT neighbours within the third radius, those with a chi-square below
# MAX_DUPLICATE_CHI2 are not scored. Their scores would be almost the same, and a globular cluster has thousands.
DENSE_NEIGHBOUR_COUNT = 12
MAX_DUPLICATE_CHI2 = 1.5

# Columns of `points` (n_well_measured, 11), which starts with the ICRS unit vector.
MOTION = 3  # three columns: the proper motion as an ICRS vector, mas/yr
PLX = 6  # parallax, mas
MOTION_VARIANCE = 7  # per axis, (mas/yr)^2
PLX_VARIANCE = 8  # mas^2
FIELD_DENSITY = 9  # per mas per (mas/yr)^2
SKY_DENSITY = 10  # well-measured stars per steradian
# The extent of a typical query in the first seven columns. The tree's nodes are split towards this shape.
QUERY_BOX = np.array([0.004, 0.004, 0.004, 0.4, 0.4, 0.4, 0.25])


class Seed(NamedTuple):
    """The initial values for fitting a candidate."""

    star: int  # row of the central star
    radius: float  # radians
    n_members: float
    parallax: float  # mas
    motion: np.ndarray  # ICRS vector, mas/yr
    dispersion: float | None = None  # mas/yr; set only for a suspected globular cluster


def find_seeds(stars: np.ndarray, field_density: np.ndarray, sky_density: np.ndarray, executor: Executor) -> list[Seed]:
    """Return the seeds in order of decreasing score, omitting close neighbours of a better seed.

    Args:
        stars: The star matrix (n, 13).
        field_density: The background density (n,) of parallax and proper motion at each star.
        sky_density: Stars per steradian (n,) around each star.
        executor: Runs the batches.
    """
    error = np.sqrt(0.5 * (stars[:, C11] + stars[:, C22]))
    limit = MAX_ERROR_MAS_YR + MAX_ERROR_PER_MAS * np.maximum(stars[:, PARALLAX], 0)
    rows = np.flatnonzero(error <= np.maximum(limit, np.quantile(error, MIN_WELL_MEASURED_FRACTION)))
    points = np.empty((len(rows), SKY_DENSITY + 1), np.float32)
    _fill_points(stars, rows, points)
    points[:, FIELD_DENSITY], points[:, SKY_DENSITY] = field_density[rows], sky_density[rows] * len(rows) / len(stars)
    tree = kd_tree.build_tree(points[:, : PLX + 1], QUERY_BOX, 24)
    points, rows = points[tree.order], rows[tree.order]
    results = np.zeros((len(points), 7))

    def score_batch(first: int) -> None:
        _score_points(
            points,
            tree,
            first,
            results[first : first + BATCH_SIZE],
            np.zeros(len(points), np.bool_),
            *_allocate_buffers(len(points)),
        )

    list(executor.map(score_batch, range(0, len(points), BATCH_SIZE)))
    stack, neighbour_rows, neighbour_values = _allocate_buffers(len(points))
    ranked = np.flatnonzero(results[:, 0] >= MIN_SCORE)
    ranked = ranked[np.argsort(-results[ranked, 0], kind="stable")]
    is_suppressed = np.zeros(len(points), bool)
    seeds = []
    for i in ranked.tolist():
        if not is_suppressed[i]:
            radius, n_members, parallax = results[i, 1:4]
            count = _find_neighbours(points, tree, i, stack, neighbour_rows, neighbour_values)
            is_suppressed[neighbour_rows[:count][neighbour_values[:count, 0] < (SUPPRESSION_RADII * radius) ** 2]] = (
                True
            )
            seeds.append(Seed(rows[i], radius, n_members, parallax, results[i, 4:]))
    return seeds


def _allocate_buffers(point_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the traversal stack and the two output arrays of `_find_neighbours`."""
    return np.empty(STACK_SIZE, np.int64), np.empty(point_count, np.int64), np.empty((point_count, 3))


@compile_fastmath_kernel
def _fill_points(stars: np.ndarray, rows: np.ndarray, points: np.ndarray) -> None:
    """Fill the astrometric columns of `points` from `stars[rows]`."""
    for i in range(len(rows)):
        star = stars[rows[i]]
        east, north = compute_east_north(np.float64(star[0]), np.float64(star[1]), np.float64(star[2]))
        for k in range(3):
            points[i, k], points[i, MOTION + k] = star[k], star[PMRA] * east[k] + star[PMDEC] * north[k]
        points[i, PLX], points[i, PLX_VARIANCE] = star[PARALLAX], star[C00]
        points[i, MOTION_VARIANCE] = 0.5 * (star[C11] + star[C22])


@compile_fastmath_kernel
def _compute_max_radius(parallax: float) -> float:
    """Return the largest radius to test, in radians, for a star at `parallax` (mas)."""
    return min(MAX_RADIUS_PC * max(parallax, MIN_SIZING_PARALLAX_MAS) / 1000, MAX_RADIUS_RAD)


@compile_fastmath_kernel
def _find_neighbours(
    points: np.ndarray, tree: KdTree, i: int, stack: np.ndarray, rows: np.ndarray, neighbour_values: np.ndarray
) -> int:
    """Find the neighbours of point `i`, and return their count.

    Their indices are written to `rows`. Each row of `neighbour_values` receives the squared separation in radians, the
    density ratio L, and the chi-square in motion and parallax.
    """
    star, (_, nodes, low, high, _) = points[i], tree
    parallax, angle = max(star[PLX], 0.0), _compute_max_radius(star[PLX])
    speed2 = star[MOTION] ** 2 + star[MOTION + 1] ** 2 + star[MOTION + 2] ** 2
    # Depth and perspective scatter a nearby cluster's proper motions by about its angular size times its speed. The
    # unknown radial velocity is taken as 20 km/s.
    motion_variance = (
        star[MOTION_VARIANCE]
        + TRIAL_DISPERSION_MAS_YR**2
        + (TRIAL_DISPERSION_KM_S * parallax / KM_S_PER_AU_YR) ** 2
        + (0.4 * angle) ** 2 * (speed2 + (20 * parallax / KM_S_PER_AU_YR) ** 2)
    )
    parallax_variance = star[PLX_VARIANCE] + (0.4 * angle * parallax) ** 2
    typical_variance = (0.07 + 0.04 * parallax) ** 2  # approximates a neighbour's variance when pruning
    angle_scale = np.float32(1 / angle**2)
    motion_scale = np.float32(1 / (MAX_OFFSET_SIGMA**2 * (motion_variance + typical_variance)))
    parallax_scale = np.float32(1 / (MAX_OFFSET_SIGMA**2 * (parallax_variance + typical_variance)))
    zero = np.float32(0)
    count, stack_size, stack[0] = 0, 1, 0
    while stack_size:
        stack_size -= 1
        node = stack[stack_size]
        separation2, motion_offset2 = zero, zero
        for k in range(3):
            gap = max(low[node, k] - star[k], star[k] - high[node, k], zero)
            separation2 += gap * gap
            gap = max(low[node, MOTION + k] - star[MOTION + k], star[MOTION + k] - high[node, MOTION + k], zero)
            motion_offset2 += gap * gap
        gap = max(low[node, PLX] - star[PLX], star[PLX] - high[node, PLX], zero)
        if max(separation2 * angle_scale, motion_offset2 * motion_scale + gap * gap * parallax_scale) > 1:
            continue
        if nodes[node, NODE_LEFT_CHILD]:
            stack[stack_size], stack[stack_size + 1] = nodes[node, NODE_LEFT_CHILD], nodes[node, NODE_LEFT_CHILD] + 1
            stack_size += 2
            continue
        for j in range(nodes[node, NODE_START], nodes[node, NODE_STOP]):
            separation2, motion_offset2 = zero, zero
            for k in range(3):
                separation2 += (points[j, k] - star[k]) ** 2
                motion_offset2 += (points[j, MOTION + k] - star[MOTION + k]) ** 2
            gap = points[j, PLX] - star[PLX]
            if max(separation2 * angle_scale, motion_offset2 * motion_scale + gap * gap * parallax_scale) > 1 or j == i:
                continue
            pair_motion_variance, pair_parallax_variance = (
                motion_variance + points[j, MOTION_VARIANCE],
                parallax_variance + points[j, PLX_VARIANCE],
            )
            chi2 = motion_offset2 / pair_motion_variance + gap * gap / pair_parallax_variance
            rows[count], neighbour_values[count, 0], neighbour_values[count, 2] = j, separation2, chi2
            neighbour_values[count, 1] = math.exp(-0.5 * chi2) / (
                (2 * math.pi) ** 1.5
                * pair_motion_variance
                * math.sqrt(pair_parallax_variance)
                * points[j, FIELD_DENSITY]
            )
            count += 1
    return count


@compile_fastmath_kernel
def _score_points(
    points: np.ndarray,
    tree: KdTree,
    first: int,
    results: np.ndarray,
    is_skipped: np.ndarray,
    stack: np.ndarray,
    rows: np.ndarray,
    neighbour_values: np.ndarray,
) -> None:
    """Score the points from index `first`, one for each row of `results` (n, 7).

    A row receives the score, the radius in radians, the member count, and the neighbours' mean parallax and motion
    vector.
    """
    for i in range(first, first + len(results)):
        best_result = results[i - first]
        if is_skipped[i]:
            continue
        count = _find_neighbours(points, tree, i, stack, rows, neighbour_values)
        radius = _compute_max_radius(points[i, PLX])
        for radius_index in range(RADIUS_COUNT):
            kept_count = 0
            for j in range(count):
                if neighbour_values[j, 0] <= radius * radius:
                    rows[kept_count] = rows[j]
                    for k in range(3):
                        neighbour_values[kept_count, k] = neighbour_values[j, k]
                    kept_count += 1
            count = kept_count
            if count < MIN_NEIGHBOURS:
                break
            n_stars = max(min(points[i, SKY_DENSITY] * math.pi * radius * radius, len(points)), 0.5)
            # Three EM iterations estimate m, which is the sum of the membership probabilities m L / (n + m L).
            members = 0.5 * count
            for _ in range(3):
                total = 0.0
                for j in range(count):
                    total += members * neighbour_values[j, 1] / (n_stars + members * neighbour_values[j, 1])
                members = total
            score, product = -members, 1.0
            for j in range(count):
                # Logarithms are slow, so the factors are multiplied and the logarithm is taken only near overflow.
                product *= 1 + members * neighbour_values[j, 1] / n_stars
                if product > 1e200 or j == count - 1:
                    score, product = score + math.log(product), 1.0
            if members >= MIN_MEMBERS and score > max(best_result[0], MIN_SCORE):
                best_result[0], best_result[1], best_result[2] = score, radius, members
                _average_neighbours(points, rows, neighbour_values, count, best_result)
            if radius_index == 2 and count > DENSE_NEIGHBOUR_COUNT:
                for j in range(count):
                    is_skipped[rows[j]] |= neighbour_values[j, 2] < MAX_DUPLICATE_CHI2
            radius *= 0.5


@compile_fastmath_kernel
def _average_neighbours(
    points: np.ndarray, rows: np.ndarray, neighbour_values: np.ndarray, count: int, result: np.ndarray
) -> None:
    """Write the neighbours' mean parallax and motion vector, weighted by the density ratio, to `result[3:]`."""
    total = 0.0
    result[3:] = 0.0
    for j in range(count):
        total += neighbour_values[j, 1]
        result[3] += neighbour_values[j, 1] * points[rows[j], PLX]
        for k in range(3):
            result[4 + k] += neighbour_values[j, 1] * points[rows[j], MOTION + k]
    for k in range(3, 7):
        result[k] /= total
