import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from starhouse_udfs.steps.label_matching import match_clusters_to_labels
from tests.support.dbt_context import load_macros
from tests.support.model_selection import materialize_view


def query_external_indices(spark, rows):
    macros = load_macros(1)
    cells = materialize_view(spark.sql(macros.build_contingency_table(rows, ["trial"])), "cells")
    match_clusters_to_labels(cells, ["trial"]).createOrReplaceTempView("matching")
    return spark.sql(macros.compute_external_indices("cells", "matching", ["trial"])).toPandas().set_index("trial")


def test_external_indices_of_labelled_rows_match_scikit_learn(spark):
    rng = np.random.default_rng(0)
    trials = []
    for trial, (n_labels, n_groups) in enumerate([(1, 1), (1, 3), (3, 3), (5, 2), (4, 9)]):
        label = rng.integers(n_labels, size=300)
        group = np.where(rng.random(300) < 0.7, label % n_groups, rng.integers(n_groups, size=300))
        partial_labels = pd.Series(label).astype(str).where(rng.random(300) < 0.8, None)
        trials.append(pd.DataFrame({"trial": trial, "label": partial_labels, "cluster_id": group}))
    noisy = pd.DataFrame({"trial": 9, "label": list("aaaabbbb"), "cluster_id": [0, 0, -1, -1, -1, 1, 1, 1]})
    spark.createDataFrame(pd.concat([*trials, noisy])).createOrReplaceTempView("trials")
    actual = query_external_indices(spark, "trials")

    for trial, rows in enumerate(trials):
        labels, cluster_ids = rows.dropna().label, rows.dropna().cluster_id
        assert actual.loc[trial].drop("classification_error").to_dict() == pytest.approx(
            {
                "n_labelled": len(labels),
                "rand": metrics.rand_score(labels, cluster_ids),
                "adjusted_rand": metrics.adjusted_rand_score(labels, cluster_ids),
                "mutual_information_bits": metrics.mutual_info_score(labels, cluster_ids) / np.log(2),
                "normalised_mutual_information": metrics.normalized_mutual_info_score(labels, cluster_ids),
            }
        )
    assert actual.adjusted_rand[9] == pytest.approx(metrics.adjusted_rand_score(noisy.label, [0, 0, 7, 8, 9, 1, 1, 1]))
    assert actual.classification_error[9] == 3 / 8


def test_adjusted_rand_of_ten_million_rows_matches_scikit_learn(spark):
    rows = "(select 0 as trial, id % 3 as label, if(id % 10 = 0, id % 7, id % 3) as cluster_id from range(10000000))"
    ids = np.arange(10_000_000)
    expected = metrics.adjusted_rand_score(ids % 3, np.where(ids % 10 == 0, ids % 7, ids % 3))
    assert query_external_indices(spark, rows).adjusted_rand[0] == pytest.approx(expected, rel=1e-12)
