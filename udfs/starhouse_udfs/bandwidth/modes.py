"""Find the modes of a trace's rate distribution. They are the pilot estimate from which adaptive defaults derive.

In every function, `rates` (n_bins,) and `counts` (n_bins,) are a histogram in ascending order of rate, and `window` is
the standard deviation of the Gaussian kernel, in the unit of `rates`.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

# A density with more peaks than this is treated as noise.
MAX_STATES = 40
# The Gaussian kernel is negligible beyond this many windows.
_KERNEL_RADIUS_WINDOWS = 6
# The minimum prominence of a peak, in standard errors of the density.
_MIN_PROMINENCE_SIGMAS = 2.5
# The minimum prominence as a fraction of the peak's height. In a long trace, even a small ripple is significant.
_MIN_RELATIVE_PROMINENCE = 0.1
# A gap separates a burst state if it exceeds this fraction of the burst's distance from the minimum rate.
_BURST_GAP_FRACTION = 0.25
# The number of candidate windows for each factor of two.
_WINDOWS_PER_OCTAVE = 3
# The bin width of int_bandwidth__histogram, as a fraction of the distance from the minimum rate.
_RELATIVE_BIN_WIDTH = 1e-3


class Modes(NamedTuple):
    """The rates at the significant peaks of a density, and at the minimum between each pair of adjacent peaks."""

    peaks: np.ndarray
    minima: np.ndarray


def find_modes(rates: np.ndarray, counts: np.ndarray, window: float, cells_per_window: int) -> Modes:
    """Find the significant peaks of the kernel density, evaluated on a grid with `cells_per_window` cells a window."""
    # Empty ranges are shortened to two kernel radii, so that a distant outlier does not enlarge the grid.
    gaps = np.minimum(np.diff(rates, prepend=-np.inf) / window, 2 * _KERNEL_RADIUS_WINDOWS)
    positions = gaps.cumsum() * cells_per_window
    n_cells = int(positions[-1]) + _KERNEL_RADIUS_WINDOWS * cells_per_window
    cells, fractions = positions.astype(int), positions % 1
    cell_counts = np.bincount(cells, counts * (1 - fractions), n_cells) + np.bincount(
        cells + 1, counts * fractions, n_cells
    )
    density = gaussian_filter1d(cell_counts, cells_per_window, truncate=_KERNEL_RADIUS_WINDOWS + 1, mode="constant")
    # The density is scaled so that its variance equals its mean, as for a Poisson count.
    density *= 2 * np.sqrt(np.pi) * cells_per_window
    peaks, properties = find_peaks(density, prominence=0)
    height, prominence = density[peaks], properties["prominences"]
    # Among m windows of pure noise, the maximum and the minimum differ by about 2 sqrt(ln m) standard errors.
    min_sigmas = max(_MIN_PROMINENCE_SIGMAS, 2 * np.sqrt(np.log(np.minimum(gaps, 1).sum())))
    peaks = peaks[
        (prominence > min_sigmas * np.sqrt(2 * height - prominence)) & (prominence > _MIN_RELATIVE_PROMINENCE * height)
    ]
    minima = [left + density[left:right].argmin() for left, right in pairwise(peaks)]
    return Modes(np.interp(peaks, positions, rates), np.interp(minima, positions, rates))


def find_density_edges(rates: np.ndarray, counts: np.ndarray, window: float) -> np.ndarray:
    """Return the ascending state boundaries: the density's minima, and the midpoints of wide gaps below rare bursts.

    Rare bursts form no significant peak, but they determine the peak rate.
    """
    minima, gaps = find_modes(rates, counts, window, cells_per_window=32).minima, np.diff(rates)
    is_wide = (gaps > 2 * _KERNEL_RADIUS_WINDOWS * window) & (gaps > _BURST_GAP_FRACTION * (rates[1:] - rates[0]))
    has_no_minimum = np.diff(np.searchsorted(minima, rates)) == 0
    return np.union1d(minima, (rates[:-1] + gaps / 2)[is_wide & has_no_minimum])


def select_window(rates: np.ndarray, counts: np.ndarray) -> float:
    """Return the window that gives the most peaks, among those whose peak count is constant over an octave.

    As the window decreases, the peak count first increases and then reaches a plateau. Below the plateau, either a
    window contains too few rows for a significant peak, or the rounding of the rates produces spurious peaks.
    """
    windows = (np.ptp(rates) or 1.0) * 2 ** -(np.arange(18 * _WINDOWS_PER_OCTAVE) / _WINDOWS_PER_OCTAVE)
    best_window, best_count, peak_counts = windows[_WINDOWS_PER_OCTAVE], 1, []
    rounding_step = np.median(np.diff(rates)) if len(rates) > MAX_STATES else 0
    for window in windows[windows > rounding_step]:
        peaks = find_modes(rates, counts, window, cells_per_window=4).peaks
        peak_counts.append(max(len(peaks), 1))
        if (
            len(peaks) > MAX_STATES
            or 2 * peak_counts[-1] <= best_count
            or (window < _RELATIVE_BIN_WIDTH * (peaks - rates[0])).any()
        ):
            break
        if (
            peak_counts[-1] > best_count
            and peak_counts[-_WINDOWS_PER_OCTAVE:] == [peak_counts[-1]] * _WINDOWS_PER_OCTAVE
        ):
            best_window, best_count = window, peak_counts[-1]
    return float(best_window)
