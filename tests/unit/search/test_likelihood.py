"""The field density and the cluster likelihood, compared with scipy and with finite differences."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_t

from starhouse.simulation import Cluster, catalogue
from starhouse_udfs.kernels import kd_tree
from starhouse_udfs.kernels.simd import allocate_blocks
from starhouse_udfs.search import fit, likelihood
from starhouse_udfs.search import stars as columns
from starhouse_udfs.search.field import fit_field_density
from starhouse_udfs.search.seeds import Seed
from starhouse_udfs.search.window import DENSITY, Sky
from tests.support.search_tools import to_search_input

CLUSTER = Cluster(150, 118, -30, 800, -4, 5)


def test_fitted_field_density_is_normalised_and_matches_true_density():
    """By importance sampling, the mean ratio of a normalised density to the sampling density is 1."""
    true_distribution = multivariate_t([1, -3, 2], np.diag([0.1, 9, 4]), df=8, seed=0)
    values = true_distribution.rvs(20_000)
    table = to_search_input(pd.DataFrame(values, columns=["parallax", "pmra", "pmdec"]).assign(ra=0, dec=0))
    density = fit_field_density(columns.build_star_matrix(table, None), np.array([0.0, 1, 0]), np.ones(len(table)))
    assert np.mean(density / true_distribution.pdf(values)) == pytest.approx(1, abs=0.03)
    assert np.median(np.abs(np.log(density / true_distribution.pdf(values)))) < 0.15


@pytest.fixture(scope="module")
def likelihood_case():
    matrix = columns.build_star_matrix(
        to_search_input(catalogue(3000, 1, cone=(118, -30, 1), clusters=(CLUSTER,))), None
    )
    tree = kd_tree.build_tree(matrix[:, :3], np.ones(3), 8)
    sky, frame = Sky(matrix[tree.order], tree), columns.compute_tangent_frame(columns.to_unit_vectors(118, -30))
    sky.background[:] = fit_field_density(sky.stars, frame[0], np.ones(len(matrix)))
    motion, nearest = np.array([-4, 5, 0]) @ frame, np.argmax(sky.stars[:, :3] @ frame[2])
    theta = fit.initialise_candidate(sky, Seed(nearest, 0.003, 50, 1.25, motion), 3e6).theta
    theta[[likelihood.STRETCH, likelihood.SHEAR, likelihood.LOG_DEPTH_SCALE]] = 0.2, -0.1, -30
    theta[likelihood.MOTION : likelihood.LOG_MOTION_VARIANCE] = frame @ motion
    window = sky.build_window(frame, 0.002, 0.02, np.array([1.25, *frame @ motion]), np.array([0.1, 0.5]))

    def evaluate_likelihood(theta):
        scores = allocate_blocks(len(window.rows), likelihood.SIGNAL + 1)
        ratio, _, _, gradient, *_ = likelihood.run_e_step(window.stars, window.cells, theta, 0.01, np.ones(7), scores)
        return ratio, gradient

    return sky, window, theta, evaluate_likelihood, motion


def test_likelihood_gradient_matches_finite_differences(likelihood_case):
    _, _, theta, evaluate_likelihood, _ = likelihood_case
    gradient = evaluate_likelihood(theta)[1]
    steps = np.full(len(theta), 2e-3)
    steps[[likelihood.CENTRE_X, likelihood.CENTRE_Y]] *= np.exp(theta[likelihood.LOG_CORE])
    for k, step in enumerate(np.diag(steps)):
        slope = (evaluate_likelihood(theta + step)[0] - evaluate_likelihood(theta - step)[0]) / (2 * steps[k])
        assert gradient[k] == pytest.approx(slope, rel=0.02, abs=0.3), k


def test_member_density_with_correlated_errors_matches_scipy(likelihood_case):
    sky, window, theta, evaluate_likelihood, motion = likelihood_case
    evaluate_likelihood(theta)
    assert len(window.rows) > 100
    for star, density in zip(sky.stars[window.rows].astype(float), window.get_column(DENSITY), strict=True):
        mean = [1.25, *columns.compute_tangent_frame(star[:3])[:2] @ motion]
        scale = star[columns.C00 + np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])]
        scale += np.exp(theta[likelihood.LOG_MOTION_VARIANCE]) * np.diag([0, 1, 1])
        assert density == pytest.approx(multivariate_t(mean, scale, df=fit.NU).pdf(star[3:6]), rel=1e-4)
