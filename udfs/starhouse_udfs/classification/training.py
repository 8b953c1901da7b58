"""Train one candidate classifier on preprocessed rows, and predict with it."""

import json
import warnings

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning

from starhouse_udfs.classification.algorithms import ALGORITHMS, Candidate
from starhouse_udfs.errors import ConfigurationError


def train_classifier(candidate: Candidate, features: np.ndarray, labels: np.ndarray, seed: int) -> BaseEstimator:
    """Return the estimator of `candidate`, fitted with the random state `seed`. It has `predict_proba`.

    `features` is (n_rows, n_features) and `labels` is (n_rows,), ordered so that every prefix is a stratified sample.

    Raises:
        ConfigurationError: scikit-learn rejects the candidate's parameters, or cannot fit them to these rows.
    """
    algorithm = ALGORITHMS[candidate.algorithm]
    features, labels = features[: algorithm.max_rows], labels[: algorithm.max_rows]
    estimator = clone(algorithm.estimator)
    try:
        if "random_state" in estimator.get_params():
            estimator.set_params(random_state=seed)
        estimator.set_params(**json.loads(candidate.parameters))
        estimator = algorithm.finalise_estimator(estimator, labels)
        # The iteration limit is part of the candidate, so cross-validation scores a fit that has not converged.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return estimator.fit(features, labels)
    except (TypeError, ValueError) as error:
        cause = str(error).splitlines()[0].split(" Valid parameters")[0].rstrip(".")
        raise ConfigurationError(
            f"Cannot train {candidate.algorithm} with {candidate.parameters} ({cause}); "
            f"correct classifier_grids, or remove {candidate.algorithm} from classifiers."
        ) from error


def predict_labels(model: BaseEstimator, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the most probable label of each row of the (n_rows, n_features) `features`, and its probability."""
    probabilities = model.predict_proba(features)
    return model.classes_[probabilities.argmax(axis=1)], probabilities.max(axis=1)
