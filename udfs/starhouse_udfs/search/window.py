"""Select the data for fitting one candidate.

Stars with a parallax and proper motion near the candidate's are listed individually. The others affect the likelihood
only through their positions, so they are aggregated into cells. A block array has the SIMD layout (n_blocks, n_columns,
LANE_COUNT).
"""

import math
from typing import NamedTuple

import numpy as np

from starhouse_udfs.kernels.jit import compile_fastmath_kernel, inline_kernel
from starhouse_udfs.kernels.kd_tree import NODE_LEFT_CHILD, NODE_START, NODE_STOP, STACK_SIZE, KdTree
from starhouse_udfs.kernels.simd import (
    LANE_COUNT,
    allocate_blocks,
    compute_less_mask,
    exp,
    flatten_blocks,
    load_lanes,
    pop_lane,
    sqrt,
    store_lanes,
    to_blocks,
)
from starhouse_udfs.search.algebra import compute_dot_product, compute_east_north, get_row_vector, load_vector
from starhouse_udfs.search.stars import BIN, C00, C11, C22, N_BINS, PARALLAX, PMDEC, PMRA, X, Y

# A listed star has the columns of the star matrix, with its unit vector in the window's frame, and then these.
EAST = BIN + 1  # three columns: the star's east unit vector, in the window's frame
NORTH = BIN + 4  # three columns: its north unit vector
EXCESS = BIN + 7  # the density g of the broad excess
BACKGROUND = BIN + 8  # from Sky.background
STAR_TOTAL_ODDS = BIN + 9  # from Sky.total_odds
PRESENT = BIN + 10  # 1 for a star, and 0 in the lanes that pad the last block
DENSITY = BIN + 11  # the cluster density c, which the E step writes

# A cell has the columns X and Y, the mean position of its unlisted stars, and then these.
UNLISTED_COUNT = 2  # stars that are not listed individually
TOTAL_ODDS = 3  # harmonic mean of Sky.total_odds over all its stars
COUNT = 4  # all its stars
# The maximum width of a cell over its distance from the centre, as in a Barnes-Hut tree. The cluster's profile is then
# nearly constant across a cell.
OPENING_ANGLE = 0.5
MAX_LISTED_CHI2 = 14.0  # contains 99.7% of a three-dimensional Gaussian
MIN_BACKGROUND = 1e-24  # a ratio to a lower density could overflow float32


class Window(NamedTuple):
    """The listed stars and the cells around one candidate."""

    stars: np.ndarray  # block array; a view that the next call of Sky.build_window overwrites
    cells: np.ndarray  # block array
    rows: np.ndarray  # (n_listed,) indices into Sky.stars
    spans: np.ndarray  # (n_cells, 2) start and stop row of each cell
    magnitude_fractions: np.ndarray  # (N_BINS,) fraction of the window's stars in each magnitude bin

    def get_column(self, column: int) -> np.ndarray:
        """Return one column of the listed stars as a float64 array (n_listed,)."""
        return flatten_blocks(self.stars[:, column], len(self.rows)).astype(float)


class Sky:
    """The star matrix of one connected region in k-d tree order, and the background model of its stars.

    Without a new candidate, a star's parallax and proper motion have the density `background / total_odds`. These
    arrays (n_stars,) start as the field density and 1. Each accepted cluster adds w c to `background` and w to
    `total_odds`, where w is its odds at the star's position and c its density.
    """

    def __init__(self, stars: np.ndarray, tree: KdTree) -> None:
        n = len(stars)
        self.stars, self.tree = stars, tree
        self.background, self.total_odds = np.ones(n), np.ones(n)
        self._blocks = to_blocks(_append_local_axes(stars))
        self._max_core = 0.1 * math.dist(tree.low[0], tree.high[0])
        self._listed, self._rows = allocate_blocks(n, DENSITY + 1), np.empty(n, np.int64)
        self._spans, self._cell_directions = np.empty((n, 2), np.int64), np.empty((n, 3))

    def build_window(
        self, frame: np.ndarray, core: float, radius: float, mean: np.ndarray, widths: np.ndarray
    ) -> Window:
        """Return the window around the origin of `frame`.

        Args:
            frame: The east, north and outward unit vectors (3, 3) at the candidate's centre.
            core: The core radius in radians, which sets the size of the central cells.
            radius: The window's radius in radians.
            mean: The mean (4,) of the Gaussian excess: parallax in mas, then motion in `frame` in mas/yr.
            widths: Its standard deviations (2,) in parallax and motion. Stars within MAX_LISTED_CHI2 are listed.
        """
        core = min(core, self._max_core)
        n_cells = _find_cells(self.stars, self.tree, frame, core, radius, self._spans, self._cell_directions)
        spans, bin_counts = self._spans[:n_cells].copy(), np.full(N_BINS, 0.5)
        sky_arrays, excess = (self._blocks, self.background, self.total_odds), (frame, mean, widths)
        n_rows, cells = _gather_stars(
            *sky_arrays, spans, self._cell_directions, *excess, bin_counts, self._listed, self._rows
        )
        return Window(
            self._listed[: -(-n_rows // LANE_COUNT)],
            cells,
            self._rows[:n_rows].copy(),
            spans,
            bin_counts / bin_counts.sum(),
        )


@compile_fastmath_kernel
def _append_local_axes(stars: np.ndarray) -> np.ndarray:
    """Return the star matrix with each star's east and north unit vectors appended, with shape (n, 19)."""
    extended = np.empty((len(stars), EXCESS), np.float32)
    for i in range(len(stars)):
        east, north = compute_east_north(np.float64(stars[i, 0]), np.float64(stars[i, 1]), np.float64(stars[i, 2]))
        for k in range(EAST):
            extended[i, k] = stars[i, k]
        for k in range(3):
            extended[i, EAST + k], extended[i, NORTH + k] = east[k], north[k]
    return extended


@compile_fastmath_kernel
def _find_cells(
    stars: np.ndarray,
    tree: KdTree,
    frame: np.ndarray,
    core: float,
    radius: float,
    spans: np.ndarray,
    cell_directions: np.ndarray,
) -> int:
    """Cover the window with tree nodes and single stars, in row order, and return the number of these cells.

    Each cell's row range is written to `spans`, and its mean direction to `cell_directions`.
    """
    (_, nodes, low, high, mean), stack = tree, np.empty(STACK_SIZE, np.int64)
    count, stack_size, stack[0] = 0, 1, 0
    while stack_size:
        stack_size -= 1
        node = stack[stack_size]
        gap2, distance2, width2 = 0.0, 0.0, 0.0
        for k in range(3):
            gap2 += max(low[node, k] - frame[2, k], frame[2, k] - high[node, k], 0.0) ** 2
            distance2 += (mean[node, k] - frame[2, k]) ** 2
            width2 += (high[node, k] - low[node, k]) ** 2
        if gap2 > radius * radius:
            continue
        start, stop = nodes[node, NODE_START], nodes[node, NODE_STOP]
        if width2 < OPENING_ANGLE**2 * (distance2 + core * core):
            if distance2 <= radius * radius:
                spans[count, 0], spans[count, 1] = start, stop
                for k in range(3):
                    cell_directions[count, k] = mean[node, k]
                count += 1
        elif nodes[node, NODE_LEFT_CHILD]:
            stack[stack_size], stack[stack_size + 1] = nodes[node, NODE_LEFT_CHILD] + 1, nodes[node, NODE_LEFT_CHILD]
            stack_size += 2
        else:
            for i in range(start, stop):
                distance2 = 0.0
                for k in range(3):
                    distance2 += (stars[i, k] - frame[2, k]) ** 2
                if distance2 <= radius * radius:
                    spans[count, 0], spans[count, 1] = i, i + 1
                    for k in range(3):
                        cell_directions[count, k] = stars[i, k]
                    count += 1
    return count


@inline_kernel
def _evaluate_excess(
    blocks: np.ndarray, block: int, frame: np.ndarray, mean: np.ndarray, widths: np.ndarray, rotated: np.ndarray
) -> np.uint64:
    """Return the bit mask of the stars in one block that are within MAX_LISTED_CHI2 of the excess.

    The block's columns in the window's frame, and the excess density g, are written to `rotated`.
    """
    for k in range(PARALLAX, EAST):
        store_lanes(rotated, (0, k), load_lanes(blocks, (block, k)))
    for first_column in (X, EAST, NORTH):
        for k in range(3):
            store_lanes(
                rotated,
                (0, first_column + k),
                compute_dot_product(load_vector(blocks, block, first_column), get_row_vector(frame, k)),
            )
    motion = (mean[1], mean[2], mean[3])
    parallax_variance = widths[0] ** 2 + 2 * load_lanes(blocks, (block, C00))
    pmra_variance = widths[1] ** 2 + 2 * load_lanes(blocks, (block, C11))
    pmdec_variance = widths[1] ** 2 + 2 * load_lanes(blocks, (block, C22))
    parallax_offset = load_lanes(blocks, (block, PARALLAX)) - mean[0]
    pmra_offset = load_lanes(blocks, (block, PMRA)) - compute_dot_product(load_vector(rotated, 0, EAST), motion)
    pmdec_offset = load_lanes(blocks, (block, PMDEC)) - compute_dot_product(load_vector(rotated, 0, NORTH), motion)
    chi2 = (
        parallax_offset * parallax_offset / parallax_variance
        + pmra_offset * pmra_offset / pmra_variance
        + pmdec_offset * pmdec_offset / pmdec_variance
    )
    store_lanes(
        rotated,
        (0, EXCESS),
        exp(-0.5 * chi2) / sqrt((2 * math.pi) ** 3 * parallax_variance * pmra_variance * pmdec_variance),
    )
    return compute_less_mask(chi2, MAX_LISTED_CHI2)


@compile_fastmath_kernel
def _gather_stars(
    blocks: np.ndarray,
    background: np.ndarray,
    total_odds: np.ndarray,
    spans: np.ndarray,
    cell_directions: np.ndarray,
    frame: np.ndarray,
    mean: np.ndarray,
    widths: np.ndarray,
    bin_counts: np.ndarray,
    listed: np.ndarray,
    rows: np.ndarray,
) -> tuple[int, np.ndarray]:
    """Fill `listed` and `rows` with the stars to list, and return their count and the cell blocks.

    Each star in the window also adds 1 / total_odds, its prior probability of being a field star, to `bin_counts`.
    """
    rotated, cells = allocate_blocks(1, EXCESS + 1), allocate_blocks(len(spans), COUNT + 1)
    cells[:, TOTAL_ODDS] = 1
    count, current_block, listed_mask = 0, -1, np.uint64(0)
    for cell in range(len(spans)):
        start, stop, inverse_odds_sum = spans[cell, 0], spans[cell, 1], 0.0
        for i in range(start, stop):
            inverse_odds_sum += 1 / total_odds[i]
            bin_counts[int(blocks[i // LANE_COUNT, BIN, i % LANE_COUNT])] += 1 / total_odds[i]
        unlisted_count, direction = stop - start, get_row_vector(cell_directions, cell)
        x, y = (
            unlisted_count * compute_dot_product(direction, get_row_vector(frame, 0)),
            unlisted_count * compute_dot_product(direction, get_row_vector(frame, 1)),
        )
        for block in range(start // LANE_COUNT, (stop - 1) // LANE_COUNT + 1):
            if block != current_block:
                current_block, listed_mask = block, _evaluate_excess(blocks, block, frame, mean, widths, rotated)
            skipped = max(start - block * LANE_COUNT, 0)
            lanes = listed_mask >> np.uint64(skipped) << np.uint64(skipped)
            while lanes:
                lane, lanes = pop_lane(lanes)
                i, output_block, output_lane = block * LANE_COUNT + lane, count // LANE_COUNT, count % LANE_COUNT
                if i >= stop:
                    break
                for k in range(EXCESS + 1):
                    listed[output_block, k, output_lane] = rotated[0, k, lane]
                listed[output_block, BACKGROUND, output_lane], listed[output_block, STAR_TOTAL_ODDS, output_lane] = (
                    max(background[i], MIN_BACKGROUND),
                    total_odds[i],
                )
                listed[output_block, PRESENT, output_lane], rows[count] = 1, i
                x, y, unlisted_count, count = (
                    x - rotated[0, X, lane],
                    y - rotated[0, Y, lane],
                    unlisted_count - 1,
                    count + 1,
                )
        output_block, output_lane = cell // LANE_COUNT, cell % LANE_COUNT
        # A cell with no unlisted stars still needs a position, because the information matrix is summed over cells.
        cells[output_block, X, output_lane] = (
            x / unlisted_count if unlisted_count else compute_dot_product(direction, get_row_vector(frame, 0))
        )
        cells[output_block, Y, output_lane] = (
            y / unlisted_count if unlisted_count else compute_dot_product(direction, get_row_vector(frame, 1))
        )
        cells[output_block, UNLISTED_COUNT, output_lane], cells[output_block, COUNT, output_lane] = (
            unlisted_count,
            stop - start,
        )
        cells[output_block, TOTAL_ODDS, output_lane] = (stop - start) / inverse_odds_sum
    # Pad the last block with copies of its first star, so that every lane stays finite.
    for output_lane in range(count % LANE_COUNT or LANE_COUNT, LANE_COUNT):
        for k in range(PRESENT):
            listed[count // LANE_COUNT, k, output_lane] = listed[count // LANE_COUNT, k, 0]
        listed[count // LANE_COUNT, PRESENT, output_lane] = 0
    return count, cells
