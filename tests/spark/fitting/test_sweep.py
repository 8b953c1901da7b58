"""The sweep, labelling and outlier detection on Spark."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.ml.clustering import BisectingKMeans
from pyspark.ml.functions import array_to_vector
from sklearn.metrics import adjusted_rand_score

from starhouse_udfs.errors import ConfigurationError
from starhouse_udfs.fitting.points import CoordinateTransform
from starhouse_udfs.steps import mllib
from starhouse_udfs.steps.labelling import assign_points
from starhouse_udfs.steps.outliers import flag_outliers
from starhouse_udfs.steps.sweep import run_sweep
from tests.support.fitting import DEFAULTS, make_blobs

FEATURES = ["f0", "f1", "f2"]
DEFAULT_ALGORITHMS = ["kmeans", "bisecting_kmeans", "gmm"]


def make_scope(scope_id, x, labels):
    """Return the points of one scope, with the features `x` and a constant last feature."""
    columns = {"scope_id": np.int32(scope_id), "point_id": np.arange(len(x)), "label": labels.astype(str)}
    columns |= {"draw": np.random.default_rng(scope_id).random(len(x))} | dict(zip(FEATURES, x.T, strict=True))
    return pd.DataFrame(columns | {"f3": 0.0})


def collect_labels(points, models):
    """Return one row for each point and fit."""
    arrays = ["fit_ids", "cluster_ids", "probabilities"]
    return (
        assign_points(points, models)
        .toPandas()
        .explode(arrays)
        .astype(dict(zip(arrays, [int, int, float], strict=True)))
    )


def compute_inertia(rows):
    rows = rows[rows.cluster_ids >= 0]
    return ((rows[FEATURES] - rows.groupby("cluster_ids")[FEATURES].transform("mean")) ** 2).sum().sum()


@pytest.fixture(scope="module")
def table():
    """Three scopes: two shards, sampled at 1 in 6 or 1 in 30, with a distant cluster of 12 rows; 400 rows; 1 row."""
    x, labels = make_blobs(150_000)
    x[:12], labels[:12] = x[:12] * 0.1 + [300, 0, 0], 4
    return pd.concat([make_scope(1, x, labels), make_scope(2, *make_blobs(400)), make_scope(7, *make_blobs(1))])


@pytest.fixture(scope="module")
def settings():
    return DEFAULTS | {"k_min": 4, "k_max": 5, "sample_size": 5000}


@pytest.fixture(scope="module")
def points(spark, table, tmp_path_factory):
    file = tmp_path_factory.mktemp("points") / "points.parquet"
    table.to_parquet(file, index=False)
    return spark.read.parquet(str(file))


@pytest.fixture(scope="module")
def models(points, settings):
    return run_sweep(points, settings)


def test_each_scope_has_fits_for_candidate_and_adjacent_ks(models):
    fits = models.toPandas()
    assert fits.fit_id.is_unique
    ks = fits.groupby(["scope_id", "algorithm"]).k.agg(list).to_dict()
    assert ks == {(s, a): [1] if s == 7 else [1, 3, 4, 5, 6] for s in (1, 2, 7) for a in DEFAULT_ALGORITHMS}
    assert set(fits.k[fits.is_candidate]) == {4, 5}
    assert set(zip(fits.scope_id, fits.n_fitted, fits.is_extended, strict=True)) == {
        (1, 5000, True),
        (1, 25000, True),
        (2, 400, False),
        (7, 1, False),
    }


def test_sampled_fit_finds_small_distant_cluster_and_objective_covers_all_rows(points, models):
    selected_models = models.where("(scope_id, k) in ((1, 5), (2, 4))")
    fits = selected_models.toPandas().set_index("fit_id")
    by_fit = collect_labels(points, selected_models).groupby("fit_ids")
    assert len(by_fit) == 6
    for fit_id, rows in by_fit:
        assert adjusted_rand_score(rows.label, rows.cluster_ids) > 0.99
        if fits.scope_id[fit_id] == 1:
            assert rows.cluster_ids.value_counts().min() == 12
        if fits.algorithm[fit_id] != "gmm":
            assert fits.objective[fit_id] == pytest.approx(compute_inertia(rows), rel=1e-6)


def test_repartitioned_points_give_bit_identical_fits(points, models, settings):
    shuffled = points.repartition(3).sortWithinPartitions("f1")
    pd.testing.assert_frame_equal(run_sweep(shuffled, settings).toPandas(), models.toPandas(), check_exact=True)


def test_no_points_give_no_fits(points, settings):
    empty_points = points.limit(0)
    assert assign_points(empty_points, run_sweep(empty_points, settings)).count() == 0


def test_external_labels_give_one_fit(spark, settings):
    table = make_scope(1, *make_blobs(300))
    table.loc[:9, "label"], table.loc[10:19, "label"] = None, "-1"
    points = spark.createDataFrame(table)
    models = run_sweep(points, settings | {"algorithms": ["given"]})
    (fit,), rows = models.collect(), collect_labels(points, models).sort_values("point_id")
    assert (fit.k, fit.n_fitted, fit.is_candidate) == (4, 280, True)
    assert rows.cluster_ids.tolist() == [-1] * 20 + table.label[20:].astype(int).tolist()
    assert fit.objective == pytest.approx(compute_inertia(rows))
    with pytest.raises(ConfigurationError, match="label_column"):
        run_sweep(points.where("label is null"), settings | {"algorithms": ["given"]})


def test_mllib_engine_gives_the_native_schema_and_recovers_clusters(points, models, settings):
    small = points.where("scope_id > 1")
    overrides = {"engine": "mllib", "algorithms": [*DEFAULT_ALGORITHMS, "power_iteration"], "max_iterations": 5}
    mllib_models = run_sweep(small, settings | overrides | {"k_min": 2, "k_max": 2, "k_step": 2})
    assert mllib_models.schema == models.schema
    fits = mllib_models.where("k = 4").toPandas().set_index("algorithm")
    native_fits = models.where("scope_id = 2 and k = 4").toPandas().set_index("algorithm")
    assert (native_fits.objective <= fits.objective[DEFAULT_ALGORITHMS] * (1 + 1e-6)).all()
    rows = collect_labels(small, mllib_models.where("k = 4")).groupby("fit_ids")
    for algorithm in ("kmeans", "bisecting_kmeans", "power_iteration"):
        fit_rows = rows.get_group(fits.fit_id[algorithm])
        assert adjusted_rand_score(fit_rows.label, fit_rows.cluster_ids) > 0.95, algorithm


def test_reconstructed_bisecting_tree_matches_mllib_predictions(spark):
    """Distant rows become leaves near the root, so the tree is unbalanced."""
    x = np.r_[np.random.default_rng(0).normal(size=(500, 2)), [[900, 0], [0, 60], [-25, 0]]]
    vectors = spark.createDataFrame(pa.table({"x": x.tolist()})).select(array_to_vector("x").alias("features"))
    with mllib.cache_models(lambda k: BisectingKMeans(k=k, maxIter=2, seed=0).fit(vectors.coalesce(1))) as fit_at:
        tree = mllib.to_model("bisecting_kmeans", fit_at, 9, x.var(axis=0))
        expected = fit_at(9).transform(vectors).select("prediction").toPandas().prediction
    assert tree.k == 9
    assert (
        adjusted_rand_score(
            expected, tree.predict_labels(CoordinateTransform(np.ones(2, bool), np.zeros(2), 1.0).transform(x))
        )
        == 1
    )


@pytest.mark.parametrize("method", ["knn", "kmeans", "replicator"])
def test_each_outlier_method_flags_exactly_the_injected_rows(method, spark, settings):
    x, labels = make_blobs(2000)
    directions = np.random.default_rng(0).normal(size=(20, 3))
    x[:20] = 4 + 25 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    points = spark.createDataFrame(pd.concat([make_scope(1, x, labels), make_scope(2, *make_blobs(1))]))
    flagged = flag_outliers(points, settings | {"outliers": method, "outlier_share": 0.01}).collect()
    assert sorted(flagged) == [(1, point_id) for point_id in range(20)]
