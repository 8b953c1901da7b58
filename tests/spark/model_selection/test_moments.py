import numpy as np
import pandas as pd
import pytest
from sklearn import metrics


def test_within_sum_of_squares_is_precise_for_compact_groups_far_from_the_origin(spark, view_factory):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=300)
    x = 1e6 * np.array([[1, 0], [0, 1], [-1, -1]])[labels] + rng.normal(scale=1e-3, size=(300, 2))
    macros = view_factory([(x, {("given", 3): labels})])
    scatter = spark.sql(macros.compute_fit_scatter("moments")).first()
    assert scatter.within_ss == pytest.approx(sum(x[labels == g].var(0).sum() * (labels == g).sum() for g in range(3)))


def test_noise_and_rows_below_the_membership_threshold_are_excluded(spark, view_factory):
    rng = np.random.default_rng(1)
    x, labels, probabilities = rng.normal(size=(200, 3)), rng.integers(-1, 4, 200), rng.random(200)
    macros = view_factory([(x, {("gmm", 4): labels}, probabilities)], membership_threshold=0.4)
    is_member = (labels >= 0) & (probabilities >= 0.4)
    actual = spark.sql(
        f"select n, {macros.index_calinski_harabasz()} from ({macros.compute_fit_scatter('moments')})"
    ).first()
    assert tuple(actual) == pytest.approx(
        (is_member.sum(), metrics.calinski_harabasz_score(x[is_member], labels[is_member]))
    )


def test_stratified_sample_includes_a_small_group_and_its_weights_sum_to_the_group_sizes(spark, view_factory):
    labels = np.repeat([0, 1, 2], [80_000, 43_444, 12])
    x = np.array([[0, 0], [4, 0], [0, 30]])[labels] + np.random.default_rng(2).normal(size=(len(labels), 2))
    macros = view_factory([(x, {("given", 3): labels})], pair_rows=500)
    samples = macros.draw_stratified_sample(f"({macros.explode_assignments('labels')})", "moments")
    rows = spark.sql(macros.compute_row_silhouettes(f"({samples})")).toPandas()
    assert (rows.cluster_id == 2).sum() == 12
    assert len(rows) < 600
    assert rows.groupby("cluster_id").weight.sum().tolist() == pytest.approx([80_000, 43_444, 12])
    expected = metrics.silhouette_score(x, labels, sample_size=5000, random_state=0)
    assert np.average(rows.silhouette, weights=rows.weight) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(("n_rows", "k_max"), [(0, 20), (10**6, 20), (10**6, 70)])
def test_moments_match_pandas_for_each_batch_size(spark, view_factory, n_rows, k_max):
    rng = np.random.default_rng(0)
    labellings = {("kmeans", k): rng.integers(-1, k, 400) for k in range(1, 6)}
    x, probabilities = rng.normal(size=(400, 2)) + np.array([0, 1e7]), rng.random(400)
    macros = view_factory([(x, labellings, probabilities)], k_max=k_max, membership_threshold=0.3)
    actual = spark.sql(macros.compute_group_moments("labels", n_rows)).toPandas()
    actual = actual.sort_values(["fit_id", "cluster_id", "is_judged"])

    rows = pd.concat(
        pd.DataFrame(x).assign(fit_id=i, cluster_id=labels, is_judged=(labels >= 0) & (probabilities >= 0.3))
        for i, labels in enumerate(labellings.values())
    )
    groups = rows.groupby(["fit_id", "cluster_id", "is_judged"])
    assert actual.n_points.tolist() == groups.size().tolist()
    assert np.stack(actual.means) == pytest.approx(groups.mean().to_numpy(), abs=1e-7)
    assert np.stack(actual.variances) == pytest.approx(groups.var(ddof=0).to_numpy(), rel=1e-6)
