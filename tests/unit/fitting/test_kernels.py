"""Compare the fitting kernels with scikit-learn and SciPy, at row counts with and without block padding."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

from starhouse_udfs.fitting.centres import find_nearest_centres, seed_centres
from starhouse_udfs.fitting.gaussians import Mixture, run_em
from starhouse_udfs.fitting.lloyd import run_lloyd
from starhouse_udfs.fitting.neighbours import compute_neighbour_distances
from starhouse_udfs.fitting.points import Points
from starhouse_udfs.fitting.sampling import sort_by_locality

# For each case: the row count, the feature count and k.
SHAPES = [(63, 1, 3), (640, 2, 7), (1001, 5, 10), (3000, 20, 4), (9000, 3, 70)]


def make_weighted_points(n, p, k, seed=0):
    """Return `n` weighted points in `k` overlapping clusters, and (k, p) initial centres."""
    rng = np.random.default_rng(seed)
    points = Points.from_features(rng.normal(size=(n, p)) + 3 * rng.normal(size=(k, p))[rng.integers(k, size=n)])
    points = sort_by_locality(Points(points.rows, rng.integers(1, 4, n).astype(np.float32), points.space))
    return points, seed_centres(points, k, rng)


def make_spherical_mixture(centres):
    k, p = centres.shape
    return Mixture.from_covariances(np.ones(k), centres, np.tile(0.1 * np.eye(p), (k, 1, 1)), np.full(p, 1e-12))


@pytest.mark.parametrize("shape", SHAPES)
def test_nearest_centres_and_neighbour_distances_match_scipy(shape):
    points, centres = make_weighted_points(*shape)
    expected = cdist(points.rows, centres)
    labels, distances = find_nearest_centres(points, centres)
    np.testing.assert_array_equal(labels, expected.argmin(axis=1))
    np.testing.assert_allclose(distances, expected.min(axis=1) ** 2, rtol=1e-5)
    np.testing.assert_allclose(compute_neighbour_distances(points, centres, 3), np.sort(expected)[:, :3], rtol=1e-5)


@pytest.mark.parametrize("k", [1, 63, 64, 65, 300])
def test_pruned_assignment_matches_brute_force_with_ties(k):
    rng = np.random.default_rng(k)
    rows, centres = (rng.integers(40, size=(n, 2)).astype(np.float32) for n in (20_000, k))
    rows[:500] = centres[-1]
    points = sort_by_locality(Points(rows, np.ones(len(rows), np.float32), Points.from_features(rows).space))
    np.testing.assert_array_equal(find_nearest_centres(points, centres)[0], cdist(points.rows, centres).argmin(axis=1))


@pytest.mark.parametrize("shape", SHAPES)
def test_mixture_memberships_are_independent_of_row_order(shape):
    points, centres = make_weighted_points(*shape)
    # The duplicated component ties with the first on every row.
    mixture = make_spherical_mixture(np.vstack([centres, centres[:1]]))
    order = np.random.default_rng(0).permutation(len(points))
    for ordered, shuffled in zip(
        mixture.predict_memberships(points), mixture.predict_memberships(points.take(order)), strict=True
    ):
        np.testing.assert_array_equal(ordered[order], shuffled)


@pytest.mark.parametrize("shape", SHAPES)
def test_lloyd_with_bounds_matches_scikit_learn(shape):
    points, start = make_weighted_points(*shape)
    expected = KMeans(len(start), init=start, max_iter=12, tol=0).fit(points.rows.astype(float), None, points.weights)
    np.testing.assert_allclose(run_lloyd(points, start, 12, 0)[0], expected.cluster_centers_, atol=1e-5)


def test_lloyd_relocates_the_centre_of_an_empty_cluster():
    points, start = make_weighted_points(500, 2, 4)
    start[0] = 1000
    centres = run_lloyd(points, start, 100, 0)[0]
    assert len(np.unique(find_nearest_centres(points, centres)[0])) == 4


@pytest.mark.parametrize("shape", SHAPES[:4])
def test_em_matches_scikit_learn(shape):
    points, start = make_weighted_points(*shape)
    k, p = start.shape
    actual = run_em(points, make_spherical_mixture(start), 4, 0).mixture
    initial_parameters = {
        "weights_init": np.full(k, 1 / k),
        "means_init": start,
        "precisions_init": np.tile(10 * np.eye(p), (k, 1, 1)),
    }
    with pytest.warns(UserWarning, match="did not converge"):
        expected = GaussianMixture(k, tol=0, reg_covar=0, max_iter=4, **initial_parameters).fit(
            points.rows.repeat(points.weights.astype(int), axis=0).astype(float)
        )
    np.testing.assert_allclose(actual.weights, expected.weights_, atol=1e-5)
    np.testing.assert_allclose(actual.means, expected.means_, atol=1e-5)
    np.testing.assert_allclose(actual.covariances, expected.covariances_, atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_memberships_match_scipy_even_where_densities_underflow(shape):
    points, start = make_weighted_points(*shape)
    mixture = run_em(points, make_spherical_mixture(start), 2, 0, prior_rows=5).mixture
    points = Points(np.vstack([points.rows, points.rows[:1] + 300]), np.ones(len(points) + 1, np.float32), points.space)
    components = zip(mixture.weights, mixture.means, mixture.covariances, strict=True)
    densities = np.array([np.log(w) + multivariate_normal(m, c).logpdf(points.rows) for w, m, c in components]).T
    labels, probabilities = mixture.predict_memberships(points)
    np.testing.assert_array_equal(labels, densities.argmax(axis=1))
    np.testing.assert_allclose(probabilities, softmax(densities, axis=1).max(axis=1), atol=1e-4)
    assert mixture.compute_objective(mixture.compute_statistics(points)) == pytest.approx(
        -logsumexp(densities, axis=1).sum(), rel=1e-5
    )


@pytest.mark.parametrize("seed", range(5))
def test_em_likelihood_is_non_decreasing(seed):
    points, start = make_weighted_points(700, 3, 6, seed)
    losses = [run_em(points, make_spherical_mixture(start), n, 0).loss for n in range(1, 15)]
    assert np.diff(losses).max() < 1e-6
