"""The default preprocessing, and the separation score of the preprocessed rows, without Spark."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from starhouse import settings
from starhouse_udfs.errors import InputError
from starhouse_udfs.fitting import fit_array
from starhouse_udfs.fitting.fits import get_swept_ks
from starhouse_udfs.model_selection.separation import compare_labellings, compute_separation
from starhouse_udfs.preprocessing.assignment_pipeline import AssignmentPipeline
from starhouse_udfs.rounding import generate_normal_noise
from starhouse_udfs.steps.separation_scores import find_undersampled_groups
from starhouse_udfs.steps.sweep_refinement import select_refinement_ks
from starhouse_udfs.thresholds import MIN_STRUCTURE_SCORE
from tests.support.known_groups import make_unclustered_table
from tests.support.model_selection import preprocess_rows, select_best_fit

RNG = np.random.default_rng(0)
CLASSES = RNG.integers(3, size=600)
BLOBS = pd.DataFrame(np.array([[0, 0], [8, 0], [0, 8]])[CLASSES] + RNG.normal(size=(600, 2)), columns=["x", "y"])


def test_encoding_or_exclusion_is_inferred_from_column_values():
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(CLASSES * 400 + RNG.integers(200, size=600), "D")
    rows = BLOBS.assign(
        amount=np.exp(CLASSES + RNG.normal(size=600)),
        joined=days.strftime("%Y-%m-%d"),
        kind=np.array(["a", "b", "c"])[CLASSES],
        row=np.arange(600),
        userId=RNG.integers(10**9, size=600),
        name=[f"person {i}" for i in range(600)],
        typed=[*map(str, range(599)), "12,5"],
        sparse=np.where(RNG.random(600) < 0.1, BLOBS.x, np.nan),
        fixed=1.0,
        unrelated=RNG.normal(size=600),
        tickets=RNG.poisson(1, 600),
        channel=RNG.choice(["web", "app"], 600),
    )
    assert {feature.name: feature.reason or feature.treatment for feature in preprocess_rows(rows)[0].features} == {
        "x": "number",
        "y": "number",
        "amount": "log",
        "joined": "date",
        "kind": "category",
        "row": "an id",
        "userId": "an id",
        "name": "too many different values for a category",
        "typed": "some values are not numbers",
        "sparse": "mostly missing",
        "fixed": "constant",
        "unrelated": "adds only noise",
        "tickets": "adds only noise",
        "channel": "adds only noise",
    }


def test_requested_column_is_used_or_raises_input_error():
    rows = BLOBS.assign(unrelated=RNG.lognormal(size=600))
    assert len(preprocess_rows(rows)[0].used_features) == 2
    assert [f.treatment for f in preprocess_rows(rows, features=list(rows))[0].used_features] == [
        "number",
        "number",
        "log",
    ]
    assert [
        f.name for f in preprocess_rows(rows, treatments={"unrelated": "number", "x": "drop"})[0].used_features
    ] == [
        "y",
        "unrelated",
    ]
    with pytest.raises(InputError, match=r'"x" cannot be a feature .negative values'):
        preprocess_rows(rows, treatments={"x": "log"})
    with pytest.raises(InputError, match=r"No column can be a feature .row: an id"):
        preprocess_rows(pd.DataFrame({"row": range(100)}))


def test_numeric_columns_match_scikit_learn_scaling_and_pca():
    assert preprocess_rows(BLOBS)[1] == pytest.approx(scale(BLOBS))
    wide = pd.DataFrame(RNG.normal(size=(3, 80))[CLASSES] + RNG.normal(size=(600, 80))).add_prefix("c")
    points = preprocess_rows(wide, features=list(wide))[1]
    assert abs(points) == pytest.approx(abs(PCA(20, svd_solver="full").fit_transform(scale(wide))), abs=1e-6)


def test_rows_with_missing_values_get_their_true_clusters():
    rows = pd.concat([BLOBS, BLOBS.add_suffix("2") + RNG.normal(size=(600, 2))], axis=1)
    best = select_best_fit(rows.mask(RNG.integers(8, size=(600, 1)) == np.arange(4)))
    assert best.k == 3
    assert adjusted_rand_score(CLASSES, best.labels) > 0.97


@pytest.mark.parametrize("name", ["noise_with_counts", "ratings", "smooth"])
def test_unclustered_counts_ratings_and_skewed_values_score_below_zero(shared, name):
    assert select_best_fit(pd.read_csv(shared / f"faults/tables/{name}.csv")).score < 0


def test_independent_flags_score_below_zero_but_duplicated_rows_form_clusters():
    assert (
        select_best_fit(pd.DataFrame(RNG.random((1000, 3)) < [0.5, 0.3, 0.1], columns=list("abc")).astype(float)).score
        < 0
    )
    assert select_best_fit(pd.DataFrame(np.repeat([[0, 0], [5, 1], [2, 7]], 40, axis=0), columns=["a", "b"])).k == 3


def test_correlated_flags_form_clusters():
    rng = np.random.default_rng(0)
    classes = rng.integers(2, size=(2000, 1))
    best = select_best_fit(pd.DataFrame(classes ^ (rng.random((2000, 4)) < 0.1), columns=list("abcd")).astype(float))
    assert (best.k, best.score > MIN_STRUCTURE_SCORE) == (2, True)
    assert adjusted_rand_score(classes.ravel(), best.labels) > 0.8


@pytest.mark.parametrize(("seed", "n", "p"), [(0, 100, 5), (100, 100, 5), (105, 500, 5), (107, 100, 5), (110, 100, 10)])
def test_feature_selection_keeps_all_columns_of_uniform_noise(seed, n, p):
    rows = pd.DataFrame(make_unclustered_table(seed, "uniform", n, p).x).add_prefix("x")
    assert len(preprocess_rows(rows)[0].used_features) == p


def test_true_skewed_clusters_outscore_their_split_with_one_ambiguous_dip():
    rng = np.random.default_rng(0)
    classes, offsets = np.arange(6000) % 3, rng.lognormal(sigma=0.7, size=(6000, 2))
    x = offsets + 40 * classes[:, None]
    slices = np.where((classes == 0) & (offsets.sum(axis=1) > 4), 3, classes)
    assert compute_separation(x, slices).score > compute_separation(x, classes).score
    assert compute_separation(x, classes).n_doubtful == 0
    whole, sliced = compare_labellings(x, {3: classes, 4: slices}).values()
    assert whole.score > sliced.score
    assert whole.n_doubtful == 1


def test_three_lognormal_clusters_select_k_3(shared):
    assert select_best_fit(pd.read_csv(shared / "faults/tables/three_lognormal_groups.csv")).k == 3


def test_jitter_is_standard_normal_and_determined_by_the_draw():
    draws = RNG.random(2000)
    values = generate_normal_noise(draws, 3)
    assert stats.kstest(values.ravel(), "norm").pvalue > 0.01
    assert abs(np.corrcoef(np.c_[values, draws].T) - np.eye(4)).max() < 0.08
    assert (generate_normal_noise(draws[::-1], 3)[::-1] == values).all()


@pytest.mark.parametrize("distance", [4, 5, 8])
def test_gain_and_dip_ratio_match_analytic_values_for_two_gaussians(distance):
    labels = np.arange(40_000) % 2
    result = compute_separation(RNG.normal(size=(40_000, 2)) + np.c_[labels * distance, 0 * labels], labels)
    assert result.gain / 40_000 == pytest.approx(np.log(1 + distance**2 / 4) / 2 - np.log(2), abs=0.01)

    def compute_mean_density(low, high):
        return sum(stats.norm(centre).cdf(high) - stats.norm(centre).cdf(low) for centre in (0, distance)) / (
            high - low
        )

    assert result.valley_ratio == pytest.approx(
        compute_mean_density(0.4 * distance, 0.6 * distance) / compute_mean_density(-0.75, 0.75), abs=0.02
    )


def test_score_is_invariant_to_units_and_label_permutation():
    x = BLOBS.to_numpy()
    assert compute_separation(x * [1e6, 1e-3] + 50, 2 - CLASSES) == pytest.approx(compute_separation(x, CLASSES))


def test_distant_cluster_is_undersampled_but_heavy_tail_is_not():
    sample, others = RNG.standard_t(3, (2000, 3)), RNG.standard_t(3, (50_000, 3))
    assert len(find_undersampled_groups(sample, others)) == 0
    assert sorted(find_undersampled_groups(sample, np.r_[200 + RNG.normal(size=(20, 3)), others])) == list(range(20))


@pytest.mark.parametrize("best", [2, 17, 137, 300, 499])
def test_subsampled_k_range_is_refined_around_the_best_k(best):
    tried = set(get_swept_ks(settings.defaults() | {"k_max": 500})[1:-1])
    while refinement_ks := select_refinement_ks(tried, min(tried, key=lambda k: abs(k - best))):
        tried.update(refinement_ks)
    assert {best, best + 1} <= tried
    assert len(tried) < 70


def build_pipeline(rows, k, seed=0):
    preprocessor, points, _ = preprocess_rows(rows, features=list(rows))
    fits = fit_array(points, settings.defaults() | {"algorithms": ["kmeans"], "k_max": k, "seed": seed})
    return AssignmentPipeline(list(rows), preprocessor, [0, 1], fits[k - 1], list(range(k)), k)


def test_matched_clusters_keep_their_ids_and_new_cluster_gets_an_unused_id():
    previous = build_pipeline(BLOBS, 3)
    current_rows = pd.concat([BLOBS[CLASSES > 0], BLOBS[CLASSES == 0] + 20], ignore_index=True).iloc[::-1]
    current_rows = current_rows[(current_rows.x < 15) | (current_rows.index % 2 == 0)]
    refitted = build_pipeline(current_rows, 3, seed=1).inherit_cluster_ids(
        previous, dict(current_rows), len(current_rows)
    )
    old, new = (pipeline.assign_clusters(dict(current_rows), len(current_rows))[0] for pipeline in (previous, refitted))
    assert (old == new)[current_rows.x < 15].mean() > 0.99
    assert set(new[current_rows.x > 15]) == {3}


def test_mixture_fits_a_component_to_a_tiny_distant_cluster():
    labels = np.r_[RNG.integers(3, size=40_000), [3] * 5]
    x = np.array([[0, 0], [8, 0], [0, 8], [40, 40]])[labels] + RNG.normal(size=(len(labels), 2))
    fit = fit_array(x, settings.defaults() | {"algorithms": ["gmm"], "k_max": 4})[3]
    assert np.bincount(fit.memberships(x)[0]).min() == 5
