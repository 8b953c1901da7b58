"""Importance sampling that retains small, distant clusters.

Centres are fitted to a uniform pilot sample. A row's inclusion probability is then the mean of three terms: a constant,
a term proportional to its squared distance from the nearest centre, and a term inversely proportional to that centre's
row count (the sensitivity bound of Bachem, Lucic & Krause 2017). A cluster that is absent from the pilot is far from
every centre, and a small one that is present has a centre with few rows. A sampled row is weighted by the inverse of
its inclusion probability, so sums are unbiased.
"""

from dataclasses import dataclass

import numpy as np

from starhouse_udfs.fitting.centres import find_nearest_centres, seed_centres
from starhouse_udfs.fitting.lloyd import run_lloyd
from starhouse_udfs.fitting.points import Points

# The maximum size of the pilot sample.
PILOT_ROW_COUNT = 16_384
# The number of centres that are fitted to the pilot sample.
_PILOT_CENTRE_COUNT = 64
# The maximum size of the sample that defines the locality order.
_LOCALITY_SAMPLE_SIZE = 4096


def _fit_coarse_centres(points: Points, n_centres: int) -> np.ndarray:
    start = seed_centres(points, min(n_centres, len(points)), np.random.default_rng(0))
    return run_lloyd(points, start, max_iterations=3, tolerance=0)[0]


@dataclass(frozen=True)
class Pilot:
    """A summary of the pilot sample.

    Attributes:
        centres: (m, p) coarse k-means centres.
        weight_fractions: (m,) the fraction of the total weight that is nearest to each centre.
        mean_distance: The mean squared distance to the nearest centre.
    """

    centres: np.ndarray
    weight_fractions: np.ndarray
    mean_distance: float

    @classmethod
    def from_points(cls, points: Points) -> Pilot:
        """Fit coarse centres to the pilot sample `points`."""
        centres = _fit_coarse_centres(points, _PILOT_CENTRE_COUNT)
        labels, distances = find_nearest_centres(points, centres)
        weight_fractions = np.bincount(labels, points.weights, len(centres)) / points.total_weight
        return cls(centres, weight_fractions, float(np.average(distances, weights=points.weights)))

    def compute_importance(self, points: Points) -> np.ndarray:
        """Return the (n,) relative inclusion probabilities of `points`, whose mean is about 1."""
        labels, distances = find_nearest_centres(points, self.centres)
        rarity = 1 / (np.count_nonzero(self.weight_fractions) * self.weight_fractions[labels].clip(1 / PILOT_ROW_COUNT))
        return (1 + distances.astype(np.float64) / max(self.mean_distance, 1e-30) + rarity) / 3


@dataclass(frozen=True)
class PrioritizedPoints:
    """Points with their (n,) `importance` and `priority`. The points with the lowest priorities are sampled."""

    points: Points
    importance: np.ndarray
    priority: np.ndarray

    @classmethod
    def from_draws(cls, points: Points, draws: np.ndarray, pilot: Pilot) -> PrioritizedPoints:
        """Compute each point's priority as its uniform random value in the (n,) `draws`, divided by its importance."""
        importance = pilot.compute_importance(points) * points.weights
        return cls(points, importance, draws / importance)

    def draw_sample(self, size: int, threshold: float) -> Points:
        """Return at most `size` weighted points. The instance must hold every row with a priority below `threshold`.

        This is priority sampling (Duffield, Lund & Thorup 2007): a row's inclusion probability is its importance times
        the lowest excluded priority.
        """
        order = np.argsort(self.priority, kind="stable")
        threshold = self.priority[order[size]] if len(order) > size else threshold
        weights = self.points.weights[order[:size]] / np.minimum(1, self.importance[order[:size]] * threshold)
        return Points(self.points.rows[order[:size]], weights.astype(np.float32), self.points.space)


def draw_weighted_sample(points: Points, size: int, rng: np.random.Generator) -> Points:
    """Return an importance sample of at most `size` points, weighted to represent all `points`."""
    if len(points) <= size:
        return points
    pilot = Pilot.from_points(points.take(rng.permutation(len(points))[:PILOT_ROW_COUNT]))
    return PrioritizedPoints.from_draws(points, rng.random(len(points)), pilot).draw_sample(size, np.inf)


def draw_uniform_sample(points: Points, size: int) -> Points:
    """Return a systematic sample of `size` points of equal weight. A point with a large weight may be repeated."""
    step = points.total_weight / size
    indices = np.searchsorted(np.cumsum(points.weights, dtype=np.float64), (np.arange(size) + 0.5) * step)
    return Points(points.rows[indices], np.full(size, step, np.float32), points.space)


def compute_locality_order(points: Points) -> np.ndarray:
    """Return an (n,) permutation that makes nearby points adjacent, so that kernels can prune centres by block."""
    subsample = points.take(np.arange(0, len(points), 1 + len(points) // _LOCALITY_SAMPLE_SIZE))
    centres = _fit_coarse_centres(subsample, min(128, 1 + len(points) // 64))
    return np.argsort(find_nearest_centres(points, centres)[0], kind="stable")


def sort_by_locality(points: Points) -> Points:
    """Return `points` in the order of `compute_locality_order`."""
    return points.take(compute_locality_order(points))
