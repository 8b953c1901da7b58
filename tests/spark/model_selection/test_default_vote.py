"""The default vote, from the points to the verdict. benchmarks/choosing_k.py measures its accuracy."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.preprocessing import scale

from starhouse_udfs.search.stars import to_unit_vectors
from tests.support.dbt_context import load_macros
from tests.support.known_groups import make_groups, make_unclustered_table
from tests.support.model_selection import compute_verdicts, fit_and_score_table, materialize_view, run_model_selection

RNG = np.random.default_rng(0)
BLOBS = make_groups(1, 5, 2, sizes=(60, 150)).x
PARALLEL_ELLIPSES = np.vstack([RNG.normal(size=(150, 2)) * [12, 1] + [0, 8 * i] for i in range(3)]) @ [[1, 1], [-1, 1]]

# Each value is (rows, expected k, expected verdict).
TABLES = {
    "blobs": (BLOBS, 5, "clear"),
    "touching, unequal and stretched": (make_groups(2, 7, 2, stretch=4, touching_fraction=0.4).x, 7, "ambiguous"),
    "parallel ellipses": (PARALLEL_ELLIPSES, 3, "clear"),
    "large and skewed": (make_groups(3, 3, 2, "skewed", sizes=(3000, 5000)).x, 3, "clear"),
    "rounded": (BLOBS.round(), 5, "clear"),
    "duplicates": (np.repeat([[0.0, 0], [5, 1], [2, 7]], 30, axis=0), 3, "clear"),
    "constant column": (np.c_[np.repeat([0, 10, 25], 100) + RNG.normal(size=300), np.ones(300)], 3, "clear"),
    "copied column": ((np.repeat([0, 10], 100) + RNG.normal(size=200))[:, None] * [1, 2], 2, "clear"),
    "uniform": (make_unclustered_table(0, "uniform", 1500, 2).x, 1, "no_structure"),
    "one Gaussian": (make_unclustered_table(0, "gaussian", 1500, 2).x, 1, "no_structure"),
    "one skewed group": (RNG.lognormal(sigma=0.7, size=(1500, 2)), 1, "no_structure"),
    "one point": (np.ones((5, 2)), 1, "no_structure"),
}


def select_chosen_fits(spark, tables, **settings):
    best = run_model_selection(spark, [scale(x) for x in tables], **settings)
    return best[best.is_chosen].sort_values("scope_id", ignore_index=True)


@pytest.fixture(scope="module")
def chosen_fits(spark):
    return select_chosen_fits(spark, [x for x, *_ in TABLES.values()], k_max=9).set_axis(list(TABLES))


@pytest.mark.parametrize("name", TABLES)
def test_table_gets_its_true_k_and_expected_verdict(chosen_fits, name):
    assert (chosen_fits.k[name], chosen_fits.verdict[name]) == TABLES[name][1:]


def test_parallel_ellipses_select_the_gaussian_mixture(chosen_fits):
    assert chosen_fits.algorithm["parallel ellipses"] == "gmm"


def test_real_star_field_is_ambiguous_or_has_no_structure(spark, shared):
    """A narrow cone of stars is not Gaussian, so a dozen k-means clusters have more evidence than one Gaussian."""
    stars = pd.read_parquet(shared / "data/fields/pleiades_core_dr3.parquet").query("parallax > 5 * parallax_error")
    x = np.c_[to_unit_vectors(stars.ra, stars.dec), stars.pmra, stars.pmdec] / stars[["parallax"]].to_numpy(float)
    assert select_chosen_fits(spark, [x[(abs(scale(x)) <= 5).all(axis=1)]]).verdict[0] in ("ambiguous", "no_structure")


def test_uniform_data_with_a_chance_dip_is_ambiguous_or_has_no_structure(spark):
    fits = fit_and_score_table(pd.DataFrame(make_unclustered_table(3, "uniform", 500, 5).x).add_prefix("x"), k_max=5)
    assert compute_verdicts(spark, [fits], k_max=5).verdict[0] in ("ambiguous", "no_structure")


def test_true_k_outside_the_range_gives_edge_of_range(spark):
    tables = [make_groups(4, k, 3, sizes=(60, 100)).x for k in (12, 2, 4)] + [
        make_unclustered_table(1, "uniform", 800, 3).x
    ]
    best = select_chosen_fits(spark, tables, k_min=4, k_max=11)
    assert best.verdict.tolist() == ["edge_of_range", "edge_of_range", "clear", "no_structure"]
    assert best.k[[0, 2]].tolist() == [11, 4]

    # Under the podium vote on the same indices, each algorithm reports its maximum score, and even uniform data gets a
    # k in the range.
    macros = load_macros(3, vote="podium", k_min=4, k_max=11)
    votes = materialize_view(spark.sql(macros.compute_k_votes("indices")), "votes").toPandas()
    podium = (
        spark.sql(macros.select_best_k("models", "votes", "indices")).toPandas().set_index(["scope_id", "algorithm"])
    )
    assert podium.score.to_dict() == votes.groupby(["scope_id", "algorithm"]).score.max().to_dict()
    assert podium.is_chosen.groupby("scope_id").sum().tolist() == [1] * 4
    assert podium.k.between(4, 11).all()


def test_hdbscan_is_selected_on_moons_and_rings_and_noise_has_one_group(spark):
    moons = datasets.make_moons(400, noise=0.05, random_state=0)[0]
    rings = datasets.make_circles(600, noise=0.03, factor=0.5, random_state=0)[0]
    best = select_chosen_fits(spark, [moons, rings, RNG.random((400, 2))], algorithms=["gmm", "hdbscan"], k_max=8)
    assert best.k.tolist() == [2, 2, 1]
    assert best.algorithm[:2].tolist() == ["hdbscan", "hdbscan"]
