"""The results of each algorithm, without Spark."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist
from scipy.stats import gaussian_kde
from sklearn.cluster import DBSCAN, HDBSCAN, BisectingKMeans, KMeans
from sklearn.datasets import load_iris, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from starhouse_udfs.errors import ConfigurationError
from starhouse_udfs.fitting import fit_array
from starhouse_udfs.fitting.algorithms import ALGORITHMS
from starhouse_udfs.fitting.fits import get_swept_ks, plan_jobs
from starhouse_udfs.serialization import deserialize, serialize
from tests.support.fitting import DEFAULTS, fit_algorithm, make_blobs
from tests.support.known_groups import make_groups

DEFAULT_ALGORITHMS = ["kmeans", "bisecting_kmeans", "gmm"]
MULTIVARIATE_ALGORITHMS = [
    *DEFAULT_ALGORITHMS,
    "kmedians",
    "kmedoids",
    "dbscan",
    "hdbscan",
    "mean_shift",
    "affinity_propagation",
]


def compute_adjusted_rand(fit, x, labels):
    return adjusted_rand_score(labels, fit.memberships(x)[0])


def compute_inertia(x, labels):
    return sum(((x[labels == c] - x[labels == c].mean(axis=0)) ** 2).sum() for c in set(labels) - {-1})


@pytest.mark.parametrize("algorithm", MULTIVARIATE_ALGORITHMS)
def test_each_algorithm_recovers_separated_blobs(algorithm):
    x, labels = make_blobs(1200)
    fit = deserialize(serialize(fit_algorithm(x, algorithm, None if ALGORITHMS[algorithm].finds_own_k else 4)))
    assert fit.k == fit.k_found == 4
    assert compute_adjusted_rand(fit, x, labels) > 0.93
    if algorithm != "gmm":
        assert fit.objective == pytest.approx(compute_inertia(x, fit.memberships(x)[0]), rel=1e-6)


def test_iris_objectives_match_scikit_learn_optima():
    x = load_iris().data
    assert fit_algorithm(x, "kmeans", 3).objective == pytest.approx(
        KMeans(3, n_init=20, random_state=0).fit(x).inertia_
    )
    reference = GaussianMixture(3, tol=1e-7, n_init=5, random_state=0).fit(x)
    actual = fit_algorithm(x, "gmm", 3)
    assert actual.objective == pytest.approx(-150 * reference.score(x), abs=0.01)
    assert actual.model.n_parameters == reference._n_parameters()


@pytest.mark.parametrize(("seed", "k", "p"), [(0, 40, 2), (1, 35, 3), (2, 30, 10), (3, 25, 20)])
def test_search_recovers_the_true_partition_at_high_k(seed, k, p):
    table = make_groups(seed, k, p)
    assert fit_algorithm(table.x, "kmeans", k).objective <= compute_inertia(table.x, table.labels) * (1 + 1e-6)
    stretched = make_groups(seed, k, p, stretch=4)
    assert (
        compute_adjusted_rand(fit_algorithm(stretched.x, "gmm", k, k_min=k - 4), stretched.x, stretched.labels) > 0.98
    )


def test_objectives_on_unclustered_data_are_below_scikit_learns():
    x = np.random.default_rng(0).standard_t(4, (4000, 4))
    assert fit_algorithm(x, "kmeans", 15).objective < KMeans(15, random_state=0).fit(x).inertia_
    assert fit_algorithm(x, "bisecting_kmeans", 15).objective < BisectingKMeans(15, random_state=0).fit(x).inertia_
    assert fit_algorithm(x, "gmm", 6).objective < -len(x) * GaussianMixture(6, random_state=0).fit(x).score(x)


def test_bisecting_partitions_are_nested():
    x, _ = make_blobs(800)
    labels = [fit.memberships(x)[0] for fit in fit_array(x, DEFAULTS | {"algorithms": ["bisecting_kmeans"]})]
    assert [len(set(zip(labels[k - 1], labels[k], strict=True))) for k in range(1, 21)] == list(range(2, 22))


@pytest.mark.parametrize("algorithm", DEFAULT_ALGORITHMS)
@pytest.mark.parametrize(("scale", "shift"), [(1, 1e8), (1e25, 0), (1e-25, 0)])
def test_fit_is_invariant_to_scale_shift_and_constant_columns(algorithm, scale, shift):
    x, _ = make_blobs(500)
    transformed = np.c_[x * scale + shift, np.full(500, 7.0)]
    original_fit, transformed_fit = fit_algorithm(x, algorithm, 4), fit_algorithm(transformed, algorithm, 4)
    assert compute_adjusted_rand(transformed_fit, transformed, original_fit.memberships(x)[0]) == 1
    expected = (
        original_fit.objective + x.size * np.log(scale) if algorithm == "gmm" else original_fit.objective * scale**2
    )
    assert transformed_fit.objective == pytest.approx(expected, rel=1e-5, abs=0)
    assert transformed_fit.model.n_parameters == original_fit.model.n_parameters


@pytest.mark.parametrize("algorithm", DEFAULT_ALGORITHMS)
def test_extreme_outlier_does_not_change_other_labels(algorithm):
    x, labels = make_blobs(1000)
    x[0], labels[0] = 1e7, 4
    assert compute_adjusted_rand(fit_algorithm(x, algorithm, 5), x, labels) > 0.99


@pytest.mark.parametrize("algorithm", [*DEFAULT_ALGORITHMS, "kmedians", "kmedoids"])
def test_k_above_the_distinct_row_count_is_omitted(algorithm):
    x = np.repeat([[0.0, 0], [1, 0], [5, 5]], [50, 30, 20], axis=0)
    fits = fit_array(x, DEFAULTS | {"algorithms": [algorithm]})
    assert [(fit.k, fit.k_found) for fit in fits] == [(1, 1), (2, 2), (3, 3)]
    assert compute_adjusted_rand(fits[-1], x, x[:, 0]) == 1
    assert np.isfinite([fit.objective for fit in fits]).all()


@pytest.mark.parametrize("seed", range(12))
def test_degenerate_tables_give_finite_objectives_and_valid_probabilities(seed):
    """The tables have few rows, ties and collinear features."""
    rng = np.random.default_rng(seed)
    x = rng.integers(0, rng.choice([1, 2, 4, 1000]), (rng.choice([1, 2, 3, 9, 70]), rng.choice([1, 2, 6]))).astype(
        float
    )
    x = np.c_[x, 3 * x[:, 0]]
    for fit in fit_array(x, DEFAULTS | {"algorithms": MULTIVARIATE_ALGORITHMS, "k_max": 6}):
        labels, probabilities = fit.memberships(x)
        assert np.isfinite(fit.objective)
        assert fit.k_found == len(set(labels) - {-1}) <= fit.k
        assert ((probabilities >= 0) & (probabilities <= 1)).all()


def test_kmedians_centres_are_medians():
    x = np.exp(make_blobs(601)[0] / 3)
    fit = fit_algorithm(x, "kmedians", 4)
    centres, labels = fit.model.centres * fit.space.scale + fit.space.origin, fit.memberships(x)[0]
    np.testing.assert_array_equal(labels, cdist(x, centres, "cityblock").argmin(axis=1))
    medians = [np.quantile(x[labels == c], 0.5, axis=0, method="inverted_cdf") for c in range(4)]
    np.testing.assert_allclose(centres, medians, rtol=1e-5)


def test_density_methods_match_scikit_learn_on_the_rows_they_fit():
    x = np.vstack([make_moons(900, noise=0.05, random_state=0)[0] * 50, [[200, 200], [-200, 0]]])
    actual = fit_algorithm(x, "dbscan", dbscan_radius=6, min_neighbours=8).memberships(x)[0]
    assert adjusted_rand_score(actual, DBSCAN(6, min_samples=8).fit_predict(x)) == 1
    assert actual[-2:].tolist() == [-1, -1]
    actual = fit_algorithm(x, "hdbscan", hdbscan_min_size=30, min_neighbours=8).memberships(x)[0]
    assert adjusted_rand_score(actual, HDBSCAN(30, min_samples=8, copy=True).fit_predict(x)) == 1


def test_hdbscan_fitted_on_a_sample_labels_all_rows():
    x, labels = make_blobs(20_000)
    fit = fit_algorithm(x, "hdbscan")
    assert fit.n_fitted == ALGORITHMS["hdbscan"].max_rows < len(x)
    assert compute_adjusted_rand(fit, x, labels) > 0.99
    assert fit.memberships(np.array([[90.0, 0, 0]]))[0] == -1


def test_dbscan_with_only_noise_has_zero_clusters():
    fit = fit_algorithm(make_blobs(300)[0], "dbscan", dbscan_radius=1e-3)
    assert (fit.k, fit.k_found, fit.objective) == (0, 0, 0)


def test_kde_thresholds_match_minima_of_scipy_density():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(0, 100, 2000), rng.normal(600, 100, 500), rng.normal(1100, 100, 900)]
    fit = fit_algorithm(np.r_[x, 1e7][:, None], "kde_minima", kde_bandwidth=80)
    density = gaussian_kde(x, 80 / x.std(ddof=1))
    minima = [minimize_scalar(lambda v: density(v)[0], bounds=span).x for span in ((0, 600), (600, 1100))]
    assert fit.k == 4
    np.testing.assert_allclose(fit.model.thresholds[:2] * fit.space.scale + fit.space.origin, minima, atol=3)


def test_kde_with_three_features_raises_configuration_error():
    with pytest.raises(ConfigurationError, match="needs one feature, not 3"):
        fit_algorithm(make_blobs(50)[0], "kde_minima")


def test_power_iteration_without_spark_raises_configuration_error():
    with pytest.raises(ConfigurationError, match="power_iteration requires Spark"):
        fit_algorithm(make_blobs(50)[0], "power_iteration", 2)


def test_jobs_cover_each_k_once():
    assert get_swept_ks(DEFAULTS | {"k_min": 30, "k_max": 55, "k_step": 10}) == [1, 20, 30, 40, 50, 60]
    jobs = plan_jobs(DEFAULTS | {"algorithms": ["gmm"], "k_min": 5, "k_max": 100})
    assert len(jobs) > 1
    assert [k for job in jobs for k in job.ks] == [1, *range(4, 102)]
    with pytest.raises(ConfigurationError, match="k_min"):
        plan_jobs(DEFAULTS | {"k_min": 30})
