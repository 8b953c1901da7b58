"""`engine: mllib`: fit MLlib's estimators to all rows, one k at a time, and convert the results to `Model`s."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from starhouse_udfs.fitting.algorithms.bisecting_kmeans import Tree
from starhouse_udfs.fitting.centres import Centres
from starhouse_udfs.fitting.fits import Fit, get_swept_ks
from starhouse_udfs.fitting.gaussians import MIN_VARIANCE_FRACTION, Mixture
from starhouse_udfs.fitting.model import Model, Settings
from starhouse_udfs.fitting.points import CoordinateTransform
from starhouse_udfs.steps.scopes import get_feature_names
from starhouse_udfs.steps.shards import SHARD_ROW_COUNT

# The class in `pyspark.ml.clustering` for each supported algorithm.
ALGORITHMS = {"kmeans": "KMeans", "bisecting_kmeans": "BisectingKMeans", "gmm": "GaussianMixture"}


@contextmanager
def cache_models(fit: Callable[[int], Any]) -> Iterator[Callable[[int], Any]]:
    """Yield a memoized version of `fit`, which maps k to an MLlib model, and release the models on exit.

    Under Spark Connect, releasing a model calls the server. If the garbage collector did that during another call, the
    client would deadlock.
    """
    fit_at = cache(fit)
    try:
        yield fit_at
    finally:
        fit_at.cache_clear()
        gc.collect()


def _reconstruct_tree(fit_at: Callable[[int], Any], k: int) -> Tree:
    """Reconstruct MLlib's bisecting tree with `k` leaves.

    MLlib predicts by descending the tree, but exposes only the leaves, from left to right. It grows the tree one level
    at a time, so the upper levels are the leaves of the same fit at smaller k.
    """

    def get_leaf_centres(n: int) -> np.ndarray:
        return np.array(fit_at(n).clusterCenters())

    parents: list[int] = []
    centres: list[np.ndarray] = []
    level, labels = np.full_like(get_leaf_centres(k)[:1], np.nan), [0]
    while len(level) < k:
        next_level = get_leaf_centres(min(2 * len(level), k))
        is_split = ~np.isclose(level[:, None], next_level, rtol=1e-10, atol=1e-12).all(axis=2).any(axis=1)
        # If some leaves cannot be split, that fit includes splits of the next level, so request the exact count.
        level = get_leaf_centres(len(level) + int(is_split.sum()))
        parent_labels, labels = labels, []
        for label, was_split in zip(parent_labels, is_split, strict=True):
            if was_split:
                parents.append(label)
                centres += list(level[len(labels) : len(labels) + 2])
            labels += [label, len(parents)] if was_split else [label]
    return Tree(np.array(parents, np.int64), np.array(centres, np.float32).reshape(-1, level.shape[1]))


def to_model(algorithm: str, fit_at: Callable[[int], Any], k: int, variances: np.ndarray) -> Model:
    """Convert MLlib's model at `k`. `fit_at` comes from `cache_models`, and `variances` are the (p,) coordinates'."""
    fitted = fit_at(k)
    if algorithm != "gmm":
        centres = np.array(fitted.clusterCenters(), np.float32)
        return (
            _reconstruct_tree(fit_at, k) if algorithm == "bisecting_kmeans" and len(centres) == k else Centres(centres)
        )
    gaussians = fitted.gaussians
    means, covariances = (
        np.array([getattr(gaussian, attribute).toArray() for gaussian in gaussians]) for attribute in ("mean", "cov")
    )
    return Mixture.from_covariances(np.array(fitted.weights), means, covariances, MIN_VARIANCE_FRACTION * variances)


def fit_scope(
    points: DataFrame, space: CoordinateTransform, algorithms: list[str], settings: Settings
) -> Iterator[Fit]:
    """Yield the fits of one scope's `points` at each swept k from 2 to the number of distinct rows.

    Their `objective` and `k_found` are not yet computed.
    """
    from pyspark.ml import clustering
    from pyspark.ml.functions import array_to_vector

    names = np.array(get_feature_names(points))[space.feature_mask].tolist()
    if not names:
        return
    columns = [(sql.col(name) - float(origin)) / space.scale for name, origin in zip(names, space.origin, strict=True)]
    n_points, n_distinct, *variances = points.agg(
        sql.count("*"), sql.count_distinct(*names), *map(sql.var_pop, columns)
    ).collect()[0]
    # MLlib's random choices depend on the partitioning and the row order, so both are derived from `draw`.
    n_partitions = 2 * (1 + n_points // (4 * SHARD_ROW_COUNT))
    vectors = (
        points.repartitionById(n_partitions, sql.floor(points.draw * n_partitions).cast("int"))
        .sortWithinPartitions("draw", *names)
        .select(array_to_vector(sql.array(*columns)).alias("features"))
        .persist()
    )
    max_iterations = settings["max_iterations"]

    def fit_estimator(algorithm: str, k: int) -> Any:
        return getattr(clustering, ALGORITHMS[algorithm])(k=k, maxIter=max_iterations, seed=settings["seed"]).fit(
            vectors
        )

    try:
        for algorithm in algorithms:
            with cache_models(partial(fit_estimator, algorithm)) as fit_at:
                for k in (k for k in get_swept_ks(settings) if 1 < k <= n_distinct):
                    model, iterations = to_model(algorithm, fit_at, k, np.array(variances)), fit_at(k).summary.numIter
                    # MLlib may return fewer than k clusters, which would duplicate the fit at a smaller k.
                    if model.k == k:
                        yield Fit(algorithm, model, space, iterations, iterations < max_iterations, n_points)
    finally:
        vectors.unpersist()
