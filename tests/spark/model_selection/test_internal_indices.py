"""Compare every internal index, on NbClust's labels of iris, with NbClust, scikit-learn or its definition."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import multivariate_normal
from sklearn import metrics

METHODS = ("kmeans", "ward", "complete")
KS = range(2, 9)
ORIGINAL_SCOPE = 1
# The same rows with 1e8 added to each feature.
SHIFTED_SCOPE = 2


@pytest.fixture(scope="module")
def iris(shared):
    label_tables = {method: pd.read_csv(shared / f"reference/nbclust_iris_{method}_labels.csv") for method in METHODS}
    labellings = {(method, k): label_tables[method][f"k{k}"].to_numpy() for method in METHODS for k in range(1, 10)}
    return label_tables["kmeans"].iloc[:, :4].to_numpy(), labellings


@pytest.fixture(scope="module")
def indices(spark, view_factory, iris):
    """The indices of both scopes. Each scope has a constant fifth feature, which must not affect any index."""
    x, labellings = iris
    padded = np.c_[x, np.zeros(len(x))]
    macros = view_factory([(padded, labellings), (np.c_[x + 1e8, np.zeros(len(x))], labellings)], indices=["all"])
    index_rows = spark.sql(macros.compute_validity_indices("fits", "moments", "separations", "labels")).toPandas()
    return index_rows.set_index(["scope_id", "index_name", "algorithm", "k"]).sort_index()


def get_index_values(indices, name, method="kmeans", scope=ORIGINAL_SCOPE):
    return indices["value"][scope, name, method].loc[KS].to_numpy()


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("ball_hall", "Ball"),
        ("calinski_harabasz", "CH"),
        ("davies_bouldin", "DB"),
        ("krzanowski_lai", "KL"),
        ("trace_w", "TraceW"),
        ("trace_cov_w", "TrCovW"),
        ("marriot", "Marriot"),
        ("sd", "SDindex"),
        ("s_dbw", "SDbw"),
        ("silhouette", "Silhouette"),
        ("dunn", "Dunn"),
        ("point_biserial", "Ptbiserial"),
        ("gamma", "Gamma"),
    ],
)
@pytest.mark.parametrize("method", METHODS)
def test_index_on_iris_matches_nbclust(indices, shared, name, column, method):
    expected = pd.read_csv(shared / f"reference/nbclust_iris_{method}_index.csv")[column]
    assert get_index_values(indices, name, method) == pytest.approx(expected.to_numpy(), abs=1.1e-4)


def compute_expected_indices(x, labels, next_labels):
    n, p = x.shape
    groups = [x[labels == label] for label in np.unique(labels)]
    k = len(groups)
    within, total = sum(len(rows) * np.cov(rows.T, bias=True) for rows in groups), n * np.cov(x.T, bias=True)
    next_within = sum(x[next_labels == g].var(axis=0).sum() * (next_labels == g).sum() for g in set(next_labels))
    distances, is_within = pdist(x), pdist(labels[:, None]) == 0
    min_sum, max_sum = np.sort(distances)[: is_within.sum()].sum(), np.sort(distances)[-is_within.sum() :].sum()
    variance = np.trace(within) / (n * p)
    log_likelihood = sum(
        (multivariate_normal(rows.mean(axis=0), variance).logpdf(rows) + np.log(len(rows) / n)).sum() for rows in groups
    )
    edges = np.sqrt(np.linalg.eigvalsh(total)[::-1])
    edge_ratios = {d: edges / (edges[:d].prod() / k) ** (1 / d) for d in range(1, min(p, k - 1) + 1)}
    d = max(d for d, u in edge_ratios.items() if u[d - 1] >= 1)
    u = edge_ratios[d]
    residual_sum = (1 / (n + u[:d])).sum() + (u[d:] ** 2 / (n + u[d:])).sum()
    expected_r2 = 1 - residual_sum / (u**2).sum() * (n - k) ** 2 / n * (1 + 4 / n)
    r2 = 1 - np.trace(within) / np.trace(total)
    return {
        "hartigan": (np.trace(within) / next_within - 1) * (n - k - 1),
        "ratkowsky_lance": np.sqrt(np.mean(1 - np.diag(within) / np.diag(total)) / k),
        "scott": n * np.log(np.linalg.det(total) / np.linalg.det(within)),
        "rubin": np.linalg.det(total) / np.linalg.det(within),
        "friedman": np.trace(np.linalg.solve(within, total - within)),
        "cubic_clustering_criterion": (
            np.log((1 - expected_r2) / (1 - r2)) * np.sqrt(n * d / 2) / (0.001 + expected_r2) ** 1.2
        ),
        "c_index": (distances[is_within].sum() - min_sum) / (max_sum - min_sum),
        "mcclain_rao": distances[is_within].mean() / distances[~is_within].mean(),
        "bic": -2 * log_likelihood + k * (p + 1) * np.log(n),
        "aic": -2 * log_likelihood + 2 * k * (p + 1),
        "calinski_harabasz": metrics.calinski_harabasz_score(x, labels),
        "silhouette": metrics.silhouette_score(cdist(x, x), labels, metric="precomputed"),
    }


@pytest.mark.parametrize("method", METHODS)
def test_indices_on_iris_match_their_definitions(indices, iris, method):
    x, labellings = iris
    expected = pd.DataFrame(compute_expected_indices(x, labellings[method, k], labellings[method, k + 1]) for k in KS)
    for name in expected:
        assert get_index_values(indices, name, method) == pytest.approx(expected[name].to_numpy(), rel=1e-9), name


def test_offset_of_1e8_changes_no_index(indices):
    # Adding 1e8 rounds each value to about 1e-8, which breaks ties between distances. Gamma and contacts depend on
    # them.
    for name in indices.index.unique("index_name"):
        tolerance = {"gamma": 2e-3, "contacts": 0.05}.get(name, 1e-5)
        expected = pytest.approx(get_index_values(indices, name), rel=tolerance, nan_ok=True)
        assert get_index_values(indices, name, scope=SHIFTED_SCOPE) == expected, name


def test_elbow_index_equals_the_distance_below_the_chord(indices):
    within = indices["value"][ORIGINAL_SCOPE, "trace_w", "kmeans"].to_numpy()
    depth = np.linspace(1, 0, len(within)) - (within - within[-1]) / (within[0] - within[-1])
    assert get_index_values(indices, "elbow") == pytest.approx(depth[1:-1])


def test_top_ranked_k_follows_the_selection_rule_of_each_index(indices):
    ranks = indices["rank"][ORIGINAL_SCOPE].xs("kmeans", level="algorithm")
    best_ks = dict(ranks[ranks == 1].index.tolist())
    # These are NbClust's selections from the same values, except for Ball-Hall, which follows the thesis.
    expected = {"ball_hall": 3, "calinski_harabasz": 3, "hartigan": 3, "davies_bouldin": 2, "krzanowski_lai": 3}
    assert expected.items() <= best_ks.items()
    assert ranks["ball_hall"].loc[[1, 2, 9]].isna().all()
