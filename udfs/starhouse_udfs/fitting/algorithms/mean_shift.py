"""Mean shift with a flat kernel, by scikit-learn. Each row is assigned to the nearest mode."""

from collections.abc import Sequence

import numpy as np
from sklearn.cluster import MeanShift

from starhouse_udfs.fitting.centres import Centres, seed_centres
from starhouse_udfs.fitting.model import Settings, Solution
from starhouse_udfs.fitting.neighbours import compute_neighbour_distances
from starhouse_udfs.fitting.points import Points

# The number of starting points. k-means++ spreads them over the clusters, which avoids an ascent from every row.
_SEED_COUNT = 300
# The default bandwidth is the mean radius that contains this fraction of the rows.
_NEIGHBOURHOOD_FRACTION = 0.1
# That radius is estimated from at most this many rows.
_BANDWIDTH_SAMPLE_SIZE = 2000


def _estimate_bandwidth(distinct: Points, rng: np.random.Generator) -> float:
    sample = distinct.take(rng.permutation(len(distinct))[:_BANDWIDTH_SAMPLE_SIZE])
    return float(
        compute_neighbour_distances(sample, sample.rows, max(2, int(_NEIGHBOURHOOD_FRACTION * len(sample))))[
            :, -1
        ].mean()
    )


def fit_models(points: Points, ks: Sequence[int], settings: Settings) -> list[Solution]:
    """Return one solution, whose centres are the modes."""
    rng, distinct, max_iterations = (
        np.random.default_rng(settings["seed"]),
        points.merge_duplicates(),
        settings["max_iterations"],
    )
    bandwidth = points.space.scale_length(settings["mean_shift_bandwidth"]) or _estimate_bandwidth(distinct, rng)
    seeds = seed_centres(distinct, min(_SEED_COUNT, len(distinct)), rng)
    fitted = MeanShift(bandwidth=bandwidth, seeds=seeds, max_iter=max_iterations).fit(points.rows)
    return [Solution(Centres(fitted.cluster_centers_), fitted.n_iter_, fitted.n_iter_ < max_iterations)]
