"""The libraries that the sweep is compared with. They receive cleaned, scaled points, and write no tables.

The time of each fit covers one initialisation, and the cluster counts, means and variances that the six indices
require.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from deltalake import DeltaTable
from pyspark.ml import clustering
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql
from sklearn.cluster import BisectingKMeans, KMeans
from sklearn.mixture import GaussianMixture

from starhouse import settings
from starhouse.spark.machine import MachineResources
from starhouse_udfs.fitting.algorithms import ALGORITHMS
from starhouse_udfs.fitting.points import CoordinateTransform
from starhouse_udfs.steps import mllib

# A peer fits an algorithm at a k, and returns the elapsed seconds and the objective over all rows.
Peer = Callable[[str, int], tuple[float, float]]


def read_features(points: Path) -> pd.DataFrame:
    """Read the feature columns of the Delta table at `points`."""
    table = DeltaTable(points)
    return table.to_pandas(columns=[field.name for field in table.schema().fields if field.name.startswith("f")])


def compute_inertia(columns: np.ndarray, labels: np.ndarray) -> float:
    """Return the within-cluster sum of squares of the (p, n) `columns`, given (n,) `labels`."""
    counts = np.bincount(labels).clip(1)
    return sum(float((np.bincount(labels, x * x) - np.bincount(labels, x) ** 2 / counts).sum()) for x in columns)


def make_sklearn_peer(points: Path, iterations: int, is_sampled: bool = False) -> Peer:
    """Return a peer that fits scikit-learn's estimators, on a sample of starhouse's size if `is_sampled`."""
    columns = np.ascontiguousarray(read_features(points).T)
    x = np.ascontiguousarray(columns.T, np.float32)
    shuffled = np.random.default_rng(0).permutation(x) if is_sampled else x
    estimators = {"kmeans": KMeans, "bisecting_kmeans": BisectingKMeans, "gmm": GaussianMixture}

    def time_fit(algorithm: str, k: int) -> tuple[float, float]:
        sample = shuffled[: ALGORITHMS[algorithm].get_sample_size(settings.defaults())] if is_sampled else x
        # In float32, the covariances of scikit-learn's mixture become singular.
        rows = sample.astype(float) if algorithm == "gmm" else sample
        start = perf_counter()
        model = estimators[algorithm](k, n_init=1, max_iter=iterations, random_state=0)
        inertia = compute_inertia(columns, model.fit(rows).predict(x) if is_sampled else model.fit_predict(rows))
        seconds = perf_counter() - start
        return seconds, -float(model.score_samples(x).sum(dtype=np.float64)) if algorithm == "gmm" else inertia

    return time_fit


def make_mllib_peer(points: Path, iterations: int) -> Peer:
    """Start Spark, cache the points, and return a peer that fits MLlib's estimators to all of them."""
    machine = MachineResources.from_settings({})
    conf: dict[str, Any] = {"spark.driver.memory": machine.heap_size, "spark.sql.shuffle.partitions": machine.cores}
    conf |= {"spark.driver.extraJavaOptions": "-XX:+UseParallelGC", "spark.ui.enabled": False}
    conf |= {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
    session = SparkSession.builder.master(f"local[{machine.cores}]").config(map=conf).getOrCreate()
    table = session.read.format("delta").load(str(points))
    names = [name for name in table.columns if name.startswith("f")]
    vectors = VectorAssembler(inputCols=names, outputCol="features").transform(table).select("features", *names)
    vectors = vectors.repartition(session.sparkContext.defaultParallelism).cache()
    vectors.count()
    moments = [sql.count("*"), *(moment(name) for name in names for moment in (sql.avg, sql.var_pop))]
    all_points = CoordinateTransform(np.ones(len(names), bool), np.zeros(len(names)), 1.0).transform(
        read_features(points).to_numpy()
    )

    def fit_estimator(algorithm: str, k: int) -> Any:
        return getattr(clustering, mllib.ALGORITHMS[algorithm])(k=k, maxIter=iterations, seed=0).fit(vectors)

    def time_fit(algorithm: str, k: int) -> tuple[float, float]:
        with mllib.cache_models(partial(fit_estimator, algorithm)) as fit_at:
            start = perf_counter()
            fit_at(k).transform(vectors).groupBy("prediction").agg(*moments).collect()
            seconds = perf_counter() - start
            model = mllib.to_model(algorithm, fit_at, k, np.diag(all_points.covariance))
        return seconds, model.compute_objective(model.compute_statistics(all_points))

    return time_fit


PEERS: dict[str, Callable[[Path, int], Peer]] = {
    "sklearn-sample": partial(make_sklearn_peer, is_sampled=True),
    "sklearn": make_sklearn_peer,
    "mllib": make_mllib_peer,
}


@cache
def set_up_peer(name: str, points: Path, iterations: int) -> tuple[Peer, float]:
    """Return the peer `name` and the seconds taken to create it."""
    start = perf_counter()
    return PEERS[name](points, iterations), perf_counter() - start


def run_peer_fit(
    name: str, points: Path, dataset_key: str, iterations: int, algorithm: str, k: int
) -> tuple[float, ...]:
    """Return the set-up seconds, the seconds of one fit, and its objective. `dataset_key` is only a cache key."""
    peer, set_up_seconds = set_up_peer(name, points, iterations)
    return set_up_seconds, *peer(algorithm, k)
