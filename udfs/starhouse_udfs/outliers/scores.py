"""Outlier scorers. Each is fitted on a uniform sample of a scope, and gives higher scores to more anomalous points."""

import warnings
from collections.abc import Callable

import numpy as np

from starhouse_udfs.fitting.centres import find_nearest_centres, seed_centres
from starhouse_udfs.fitting.lloyd import run_lloyd
from starhouse_udfs.fitting.model import Settings
from starhouse_udfs.fitting.neighbours import compute_neighbour_distances
from starhouse_udfs.fitting.points import Points

Scorer = Callable[[Points], np.ndarray]

# The number of random initialisations of k-means--.
_KMEANS_STARTS = 5
# The relative decrease of the within-group sum of squares below which k-means-- has converged.
_KMEANS_TOLERANCE = 1e-4
# The minimum fraction of rows, the most isolated ones, that cannot be seeds. k-means++ favours distant rows, and an
# outlier that becomes a centre would score zero.
_MIN_UNSEEDED_FRACTION = 0.1
# The approximate number of gradient steps that train the replicator network.
_REPLICATOR_STEPS = 3000
# The number of rows in each gradient step.
_REPLICATOR_BATCH_SIZE = 100


def fit_knn_scorer(sample: Points, settings: Settings) -> Scorer:
    """Fit a scorer that returns the distance to the k-th nearest other row of `sample`.

    k is the setting `outlier_neighbours` (Ramaswamy, Rastogi & Shim 2000).
    """
    rows, k = sample.rows, min(settings["outlier_neighbours"], len(sample) - 1)

    def score_points(points: Points) -> np.ndarray:
        distances = compute_neighbour_distances(points, rows, k + 1)
        # A sampled row is its own nearest neighbour.
        return np.where(distances[:, 0] == 0, distances[:, k], distances[:, k - 1])

    return score_points


def _find_inliers(scores: np.ndarray, outlier_fraction: float) -> np.ndarray:
    """Return the indices of the (n,) `scores` that remain when the highest `outlier_fraction` of them is removed."""
    return np.argsort(scores, kind="stable")[: len(scores) - int(outlier_fraction * len(scores))]


def fit_kmeans_scorer(sample: Points, settings: Settings) -> Scorer:
    """Fit a scorer that returns the squared distance to the nearest of `outlier_centres` centres.

    The centres are fitted to `sample` by k-means-- (Chawla & Gionis 2013), whose updates omit the most distant rows.
    """
    rng, outlier_fraction = np.random.default_rng(settings["seed"]), settings["outlier_share"]
    seed_candidates = sample.take(
        _find_inliers(fit_knn_scorer(sample, settings)(sample), max(outlier_fraction, _MIN_UNSEEDED_FRACTION))
    )

    def run_restart() -> tuple[float, np.ndarray]:
        centres = seed_centres(seed_candidates, min(settings["outlier_centres"], len(seed_candidates)), rng)
        loss = np.inf
        while True:
            inliers = sample.take(_find_inliers(find_nearest_centres(sample, centres)[1], outlier_fraction))
            centres, within_ss, *_ = run_lloyd(inliers, centres, max_iterations=1, tolerance=0)
            if within_ss >= loss * (1 - _KMEANS_TOLERANCE):
                return within_ss, centres
            loss = within_ss

    _, centres = min((run_restart() for _ in range(_KMEANS_STARTS)), key=lambda result: result[0])
    return lambda points: find_nearest_centres(points, centres)[1]


def fit_replicator_scorer(sample: Points, settings: Settings) -> Scorer:
    """Fit a scorer that returns the reconstruction error of an autoencoder of `sample` (Hawkins et al. 2002)."""
    from sklearn.neural_network import MLPRegressor

    # Distant rows dominate the squared error, so they are excluded. Otherwise the network would learn to reconstruct
    # the outliers.
    inliers = sample.take(_find_inliers(fit_knn_scorer(sample, settings)(sample), settings["outlier_share"]))
    p, mean, scale = sample.rows.shape[1], inliers.mean, np.sqrt(np.diag(inliers.covariance).mean()) or 1.0
    inputs, batch_size = (inliers.rows - mean) / scale, min(_REPLICATOR_BATCH_SIZE, len(inliers))
    network = MLPRegressor(
        hidden_layer_sizes=(16 + 2 * p, max(1, p // 2), 16 + 2 * p),
        activation="tanh",
        batch_size=batch_size,
        learning_rate_init=3e-3,
        max_iter=1 + _REPLICATOR_STEPS * batch_size // len(inliers),
        n_iter_no_change=_REPLICATOR_STEPS,
        random_state=settings["seed"],
    )
    # Training stops after a fixed number of steps, for which scikit-learn issues a convergence warning.
    with warnings.catch_warnings(action="ignore"):
        network.fit(inputs, inputs)

    def score_points(points: Points) -> np.ndarray:
        scaled = (points.rows - mean) / scale
        return ((network.predict(scaled).reshape(scaled.shape) - scaled) ** 2).mean(axis=1)

    return score_points


SCORER_FACTORIES: dict[str, Callable[[Points, Settings], Scorer]] = {
    "knn": fit_knn_scorer,
    "kmeans": fit_kmeans_scorer,
    "replicator": fit_replicator_scorer,
}
