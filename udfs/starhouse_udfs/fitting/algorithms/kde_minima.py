"""Clustering of one feature by thresholds at the minima of its Gaussian kernel density estimate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from starhouse_udfs.errors import ConfigurationError
from starhouse_udfs.fitting.model import Model, Settings, Solution
from starhouse_udfs.fitting.points import Points

# The resolution of the histogram that approximates the density.
_BINS_PER_BANDWIDTH = 32
# A gap between values is clipped to this many bandwidths, so that an outlier cannot require unbounded bins.
_MAX_GAP_BANDWIDTHS = 12


@dataclass(frozen=True)
class Intervals(Model):
    """A model whose clusters are the intervals between the (k - 1,) ascending `thresholds`."""

    thresholds: np.ndarray

    @property
    def k(self) -> int:
        return len(self.thresholds) + 1

    def predict_labels(self, points: Points) -> np.ndarray:
        return np.searchsorted(self.thresholds, points.rows[:, 0]).astype(np.int16)


def _compute_silverman_bandwidth(points: Points) -> float:
    """Return the bandwidth by Silverman's rule of thumb, in coordinate units."""
    deviation = np.sqrt(points.covariance[0, 0])
    lower, upper = np.quantile(points.rows[:, 0], [0.25, 0.75], weights=points.weights, method="inverted_cdf")
    return float(0.9 * min(deviation, (upper - lower) / 1.34 or deviation) * len(points) ** -0.2)


def fit_models(points: Points, ks: Sequence[int], settings: Settings) -> list[Solution]:
    """Return one solution, with a threshold at each local minimum of the density."""
    if (p := points.rows.shape[1]) != 1:
        raise ConfigurationError(
            f"kde_minima needs one feature, not {p}; name one column in features, or remove it from algorithms."
        )
    bandwidth = points.space.scale_length(settings["kde_bandwidth"]) or _compute_silverman_bandwidth(points)
    values = points.rows[:, 0].astype(np.float64)
    positions = np.r_[0, np.minimum(np.diff(values) / bandwidth, _MAX_GAP_BANDWIDTHS).cumsum()] * _BINS_PER_BANDWIDTH
    counts = np.bincount(positions.round().astype(np.intp), points.weights)
    density = gaussian_filter1d(counts, _BINS_PER_BANDWIDTH, mode="constant", truncate=_MAX_GAP_BANDWIDTHS / 2 + 1)
    return [Solution(Intervals(np.interp(find_peaks(-density)[0], positions, values)))]
