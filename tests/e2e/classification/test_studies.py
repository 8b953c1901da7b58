"""Whole runs of the classification branch."""

import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.datasets import make_blobs

from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.errors import StarhouseError
from tests.support.dbt_checks import run_dbt_tests

CLASSES = np.array(["a", "it's {{ b }}", "ç", "d", "rare"])
SETTINGS = {
    "steps": ["classify"],
    "features": ["u", "v"],
    "id_column": "id",
    "label_column": "kind",
    "classifiers": ["knn", "decision_tree", "logistic_regression"],
}


@pytest.fixture(scope="module")
def table():
    """Overlapping classes of unequal size, 100 rows with no label, a class of three rows and two incomplete rows."""
    centres = [[0, 0], [3, 0], [0, 3], [3, 3], [1, 0]]
    features, labels = make_blobs([700, 400, 300, 200, 20], centers=centres, random_state=0)
    table = pd.DataFrame(
        {"id": np.arange(len(labels)), "u": features[:, 0], "v": features[:, 1], "kind": CLASSES[labels]}
    )
    table.loc[:99, "kind"] = None
    table.loc[100:102, "kind"] = "tiny"
    table.loc[103, ["u", "v"]] = None
    table.loc[0, "u"] = None
    return table


@pytest.fixture(scope="module")
def study_builder(starhouse, dbt, tmp_path_factory):
    def build_study(table, selection, **overrides):
        directory = tmp_path_factory.mktemp("classify")
        table.to_csv(directory / "table.csv", index=False)
        assert (
            starhouse("load", directory / "table.csv", "--dataset", "kinds", "--warehouse", directory / "w").code == 0
        )
        return dbt(
            Warehouse.from_location(directory / "w"), "run", "-s", *selection, study="kinds", **SETTINGS | overrides
        )

    return build_study


@pytest.fixture(scope="module")
def multiclass_study(study_builder, table):
    return study_builder(table, ["+classifier_metrics", "predictions"])


@pytest.fixture(scope="module")
def members(shared):
    return pd.read_csv(shared / "data/published_members.csv").query("field == 'blanco1_dr2'")


@pytest.fixture(scope="module")
def binary_study(run_study, shared, members, tmp_path_factory):
    evidence = tmp_path_factory.mktemp("evidence") / "members.csv"
    members[["cluster", "source_id"]].to_csv(evidence, header=["group", "id"], index=False)
    overrides = [
        "steps=[classify]",
        f"evidence={evidence}",
        "unlisted_label=field",
        "label_g_limit=18",
        "test_share=0.5",
    ]
    return run_study(
        "blanco1", shared / "data/fields/blanco1_dr2.parquet", *(f"--set={setting}" for setting in overrides)
    )


# The xdist group depends on the declared fixtures, and `getfixturevalue` declares none.
@pytest.mark.usefixtures("spark")
@pytest.mark.parametrize("fixture_name", ["multiclass_study", "binary_study"])
def test_metrics_and_confusion_matrix_match_scikit_learn(request, fixture_name):
    study = request.getfixturevalue(fixture_name)
    reported_metrics, matrices = study.read_table("classifier_metrics"), study.read_table("confusion_matrix")
    for algorithm, rows in study.read_table("test_predictions").groupby("algorithm"):
        true_and_predicted = rows.label, rows.predicted_label
        matrix = matrices[matrices.algorithm == algorithm].pivot(
            index="label", columns="predicted_label", values="n_rows"
        )
        assert matrix.to_numpy().tolist() == metrics.confusion_matrix(*true_and_predicted).tolist()
        tn, fp, _, tp = metrics.multilabel_confusion_matrix(*true_and_predicted).reshape(-1, 4).T
        for average, reported in (
            reported_metrics[reported_metrics.algorithm == algorithm].sort_values("label").groupby("average")
        ):
            per_class = average == "class"
            scores = metrics.precision_recall_fscore_support(
                *true_and_predicted, average=None if per_class else average, zero_division=0
            )
            assert reported[["precision", "recall", "f1"]].to_numpy() == pytest.approx(np.column_stack(scores[:3]))
            specificity, weights = tn / (tn + fp), matrix.sum(axis=1) if average == "weighted" else None
            assert reported.specificity.to_numpy() == pytest.approx(
                specificity if per_class else np.average(specificity, weights=weights)
            )
            assert reported.accuracy.to_numpy() == pytest.approx(
                (tn + tp) / len(rows) if per_class else metrics.accuracy_score(*true_and_predicted)
            )


def test_split_is_stratified_and_assigns_every_row(multiclass_study, table):
    rows = multiclass_study.read_table("int_classify__rows").set_index("point_id")
    assert rows.split[[0, 100, 103]].tolist() == ["unlabelled", "class too small", "missing feature"]
    assert len(rows) == len(table)
    sizes = pd.crosstab(rows.label, rows.split).loc[CLASSES]
    assert (sizes.test - (sizes.test + sizes.train) / 4).abs().max() <= 0.5
    folds = pd.crosstab(rows.label, rows.fold)
    assert folds.shape == (5, 5)
    assert np.ptp(folds.to_numpy(), axis=1).max() <= 1
    assert sorted(multiclass_study.read_table("predictions").point_id) == list(range(100))


def test_corrupted_test_rows_and_shuffled_order_leave_model_unchanged(study_builder, multiclass_study, table):
    is_test = table.id.isin(multiclass_study.read_table("test_predictions").point_id)
    corrupted = table.assign(u=table.u.mask(is_test, 1e6), v=table.v.mask(is_test, -table.v))
    corrupted_study = study_builder(corrupted.sample(frac=1, random_state=0), ["+predictions"])
    for name, key in [("classifier_candidates", "candidate_id"), ("predictions", "point_id")]:
        before, after = (
            study.read_table(name).set_index(key).sort_index() for study in (multiclass_study, corrupted_study)
        )
        pd.testing.assert_frame_equal(before, after)


def test_shuffled_labels_score_at_chance(study_builder, multiclass_study, table):
    shuffled = table.assign(kind=np.random.default_rng(0).permutation(table.kind))
    study = study_builder(shuffled, ["+classifier_metrics"], id_column=None, features=None, classify_max_rows=1000)
    real_recall, shuffled_recall = (
        built.read_table("classifier_metrics").query("average == 'macro'").recall for built in (multiclass_study, study)
    )
    assert real_recall.min() > 0.6
    assert shuffled_recall.to_numpy() == pytest.approx(1 / len(CLASSES), abs=0.07)
    assert (study.read_table("int_classify__rows").split == "train").sum() == pytest.approx(1000, abs=50)


def test_model_trained_on_bright_blanco_1_stars_predicts_faint_members(binary_study, members):
    scores = binary_study.read_table("classifier_metrics")
    assert scores.algorithm.nunique() == 7
    assert scores.query("is_chosen and label == 'Blanco_1'").f1.item() >= 0.95
    stars, predicted = binary_study.read_table("stars").set_index("source_id"), binary_study.read_table("predictions")
    assert set(predicted.point_id) == set(stars.index[~(stars.g_mag < 18)])
    faint = stars.loc[predicted.query("predicted_label == 'Blanco_1'").point_id]
    assert len(faint) > 30
    assert faint.parallax_mas.median() == pytest.approx(stars.parallax_mas[members.source_id].median(), abs=0.1)


def test_search_members_are_used_as_labels_by_default(dbt, sample, tmp_path):
    warehouse = Warehouse.from_location(shutil.copytree(sample.warehouse.root, tmp_path / "w"))
    overrides = {"steps": ["search", "classify"], "classifiers": ["decision_tree"], "label_g_limit": 18}
    study = dbt(warehouse, "run", "-s", "int_classify__rows", **overrides)
    rows = study.read_table("int_classify__rows").set_index("point_id").query("split in ('train', 'test')")
    members = study.read_table("star_cluster_members").query("probability >= 0.5").set_index("source_id")
    expected = members.cluster_id.astype(str).reindex(rows.index).fillna("field")
    assert rows.label.to_dict() == expected.to_dict()
    assert rows.label.nunique() == members.cluster_id.nunique() + 1 > 2


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [({"label_column": None}, "no labels to learn"), ({"label_column": "U"}, "also a feature")],
)
def test_invalid_label_column_raises_error_with_cause(dbt, multiclass_study, overrides, cause):
    with pytest.raises(StarhouseError, match=cause):
        dbt(
            multiclass_study.warehouse,
            "run",
            "-s",
            "int_classify__rows",
            study="other",
            dataset="kinds",
            **SETTINGS | overrides,
        )


def test_classification_marts_pass_dbt_tests(dbt, binary_study):
    run_dbt_tests(dbt, binary_study, "marts.classification", steps=["classify"])
