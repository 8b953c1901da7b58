"""The classifiers and their default search grids. To add a classifier, add one entry to `ALGORITHMS`."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterGrid
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

SearchGrid = dict[str, list[Any]]


@dataclass(frozen=True)
class Algorithm:
    """A classifier and its search space.

    Attributes:
        estimator: The unfitted estimator, which is cloned for each fit.
        grid: The default values to search, by parameter name.
        max_rows: The maximum number of training rows, for an algorithm whose cost is superlinear.
        finalise_estimator: Takes the configured estimator and the training labels, and returns the estimator to fit.
    """

    estimator: BaseEstimator
    grid: SearchGrid
    max_rows: int | None = None
    finalise_estimator: Callable[[Any, np.ndarray], BaseEstimator] = lambda estimator, labels: estimator


def _limit_neighbour_count(knn: KNeighborsClassifier, labels: np.ndarray) -> BaseEstimator:
    return knn.set_params(n_neighbors=min(knn.n_neighbors, len(labels)))


def _add_calibration(svm: SVC, labels: np.ndarray) -> BaseEstimator:
    min_class_size = np.unique(labels, return_counts=True)[1].min()
    return CalibratedClassifierCV(svm, cv=min(3, int(min_class_size)), ensemble=False)


def _build_network_ensemble(network: MLPClassifier, labels: np.ndarray) -> BaseEstimator:
    """Average three networks, since one varies too much with its initial weights for a reliable validation score."""
    members = [clone(network).set_params(random_state=network.random_state + offset) for offset in range(3)]
    return VotingClassifier([(str(member.random_state), member) for member in members], voting="soft")


# Each grid is ordered from the most regularised model to the least, since the first of tied candidates is selected.
ALGORITHMS = {
    "knn": Algorithm(
        KNeighborsClassifier(weights="distance"), {"n_neighbors": [15, 5, 1]}, finalise_estimator=_limit_neighbour_count
    ),
    "decision_tree": Algorithm(DecisionTreeClassifier(), {"min_samples_leaf": [20, 5, 1]}),
    # max_leaf_nodes bounds the size of the model that every executor receives.
    "random_forest": Algorithm(RandomForestClassifier(60, max_leaf_nodes=2000), {"min_samples_leaf": [4, 1]}),
    "gradient_boosting": Algorithm(
        HistGradientBoostingClassifier(min_samples_leaf=5, l2_regularization=1.0, early_stopping=False),
        {"max_leaf_nodes": [6, 24]},
    ),
    "logistic_regression": Algorithm(LogisticRegression(max_iter=300), {"alpha": [10, 1, 0.01]}),
    "svm": Algorithm(SVC(), {"C": [1, 30, 1000]}, max_rows=10_000, finalise_estimator=_add_calibration),
    "mlp": Algorithm(
        MLPClassifier((32,), solver="lbfgs", max_iter=200),
        {"alpha": [1, 0.01]},
        max_rows=20_000,
        finalise_estimator=_build_network_ensemble,
    ),
}


class Candidate(NamedTuple):
    """An algorithm with one combination of parameter values."""

    algorithm: str
    parameters: str  # a JSON object


def list_candidates(algorithms: list[str], grids: dict[str, SearchGrid]) -> list[Candidate]:
    """List every parameter combination of `algorithms`. An entry in `grids` replaces that algorithm's default grid."""
    return [
        Candidate(name, json.dumps(parameters, sort_keys=True))
        for name in algorithms
        for parameters in ParameterGrid(grids.get(name, ALGORITHMS[name].grid))
    ]
