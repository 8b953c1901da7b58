"""The classifiers: candidates, training and prediction."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from starhouse import settings
from starhouse_udfs.classification.algorithms import ALGORITHMS, Candidate, list_candidates
from starhouse_udfs.classification.examples import Examples, compute_features, predict_fold
from starhouse_udfs.classification.training import predict_labels
from starhouse_udfs.errors import ConfigurationError, InputError


def build_examples(columns, labels, **overrides):
    columns = pd.DataFrame(columns).rename(columns=str)
    values = settings.defaults() | {"features": list(columns)} | overrides
    return Examples(columns, np.array(labels, str).astype(object), np.arange(len(labels)) % 3, values)


def make_examples(n_rows, cluster_std):
    features, labels = make_blobs(n_rows, centers=[[0, 0], [10, 0], [0, 10]], cluster_std=cluster_std, random_state=0)
    return build_examples(features * [1e-6, 1e6] + [0, 1e9], labels)


def train_and_predict(candidate, training_set, columns):
    preprocessor = training_set.fit_preprocessor()
    model = training_set.train_classifier(candidate, preprocessor)
    return predict_labels(model, compute_features(preprocessor, columns))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_classifier_is_accurate_and_deterministic_on_unscaled_features(algorithm):
    examples, candidate = make_examples(300, 1), list_candidates([algorithm], {})[-1]
    training_set, test_set = examples.select_rows(examples.folds > 0), examples.select_rows(examples.folds == 0)
    labels, probabilities = train_and_predict(candidate, training_set, test_set.columns)
    assert (labels == test_set.labels).mean() >= 0.98
    assert 0.8 < probabilities.mean() <= probabilities.max() <= 1
    assert train_and_predict(candidate, training_set, test_set.columns)[1].tolist() == probabilities.tolist()


@pytest.mark.parametrize("first_column", [[0.0, 1, 9, 8], [2.0] * 4])
def test_every_candidate_trains_on_four_rows_with_a_constant_feature(first_column):
    examples = build_examples({"x": first_column, "y": 1.0}, list("aabb"))
    for candidate in list_candidates(list(ALGORITHMS), {}):
        labels, probabilities = train_and_predict(candidate, examples, examples.columns)
        assert set(labels) <= {"a", "b"}
        assert probabilities.shape == (4,)
        assert ((probabilities >= 0.5) & (probabilities <= 1)).all()


def test_fold_predictions_match_cross_val_predict():
    examples = make_examples(150, 6)
    model = make_pipeline(StandardScaler(), KNeighborsClassifier(3, weights="distance"))
    expected = cross_val_predict(model, examples.columns, examples.labels, cv=PredefinedSplit(examples.folds))
    for fold in range(3):
        (predicted,) = predict_fold([Candidate("knn", '{"n_neighbors": 3}')], examples, fold)
        assert predicted.tolist() == expected[examples.folds == fold].tolist()


@pytest.mark.parametrize("name", ["category", "date", "longitude", "incomplete"])
def test_linear_classifier_learns_from_an_encoded_column(name):
    rng = np.random.default_rng(0)
    labels, noise = rng.integers(2, size=300), rng.normal(size=300)
    columns = {
        "category": np.where(labels, "b", rng.choice(["a", "c"], 300)),
        "date": (np.datetime64("9000-01-01") + (1000 * labels + 50 * noise).astype(int)).astype(str),
        "longitude": (np.where(labels, 150, 180) + noise + 180) % 360 - 180,
        "incomplete": np.where(np.arange(300) % 50, 10 * labels + noise, np.nan),
    }
    examples = build_examples({name: columns[name], "noise": rng.normal(size=300)}, labels)
    (predicted,) = predict_fold([Candidate("logistic_regression", "{}")], examples, fold=0)
    assert (predicted == examples.labels[examples.folds == 0]).mean() >= 0.98


def test_classifier_keeps_every_column_of_a_wide_table_except_ids():
    columns = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 30))).assign(row=range(200))
    columns[0] += 20 * (labels := np.arange(200) % 2)
    examples = build_examples(columns, labels, features=None)
    assert compute_features(examples.fit_preprocessor(), examples.columns).shape == (200, 30)


def test_named_column_that_cannot_be_encoded_raises_input_error():
    examples = build_examples({"name": [f"person {i}" for i in range(30)]}, np.arange(30) % 2)
    with pytest.raises(InputError, match='"name" cannot be a feature'):
        examples.validate_columns()


def test_custom_grid_replaces_default_grid():
    assert [candidate.parameters for candidate in list_candidates(["svm"], {"svm": {"C": [2], "gamma": [1, 3]}})] == [
        '{"C": 2, "gamma": 1}',
        '{"C": 2, "gamma": 3}',
    ]


@pytest.mark.parametrize("parameters", ['{"depth": 3}', '{"max_depth": -3}'])
def test_invalid_parameter_raises_configuration_error_that_names_it(parameters):
    with pytest.raises(ConfigurationError, match=r"Cannot train decision_tree.*depth.*classifier_grids"):
        next(predict_fold([Candidate("decision_tree", parameters)], make_examples(30, 1), fold=0))
