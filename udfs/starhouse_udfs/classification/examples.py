"""A classifier's labelled rows, and their preprocessing, which is that of clustering fitted on training rows only."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from starhouse_udfs.classification.algorithms import Candidate
from starhouse_udfs.classification.training import predict_labels, train_classifier
from starhouse_udfs.fitting.model import Settings
from starhouse_udfs.preprocessing import preprocessor as preprocessing
from starhouse_udfs.preprocessing.preprocessor import Preprocessor


@dataclass(frozen=True)
class Examples:
    """Labelled rows, ordered so that every prefix is a stratified sample.

    Attributes:
        columns: (n_rows, n_columns) numbers and strings with nulls, under their names in the settings.
        labels: (n_rows,) each row's class.
        folds: (n_rows,) each row's cross-validation fold.
        settings: The settings of the preprocessing, and `seed`.
    """

    columns: pd.DataFrame
    labels: np.ndarray
    folds: np.ndarray
    settings: Settings

    def select_rows(self, mask: np.ndarray) -> Examples:
        """Return the examples at which the (n_rows,) `mask` is true."""
        return replace(self, columns=self.columns[mask], labels=self.labels[mask], folds=self.folds[mask])

    def validate_columns(self) -> None:
        """Raise InputError if a requested column cannot be encoded, or if no column can."""
        features = preprocessing.encode_columns(list(self.columns), self._sample_columns(), self.settings)
        preprocessing.validate_features(features, self.settings)

    def fit_preprocessor(self) -> Preprocessor:
        """Return the preprocessing, fitted on these rows only."""
        columns = self._sample_columns()
        draws = np.random.default_rng(self.settings["seed"]).random(len(columns[0]))
        return preprocessing.fit_preprocessor(list(self.columns), columns, draws, self.settings, is_supervised=True)

    def train_classifier(self, candidate: Candidate, preprocessor: Preprocessor) -> BaseEstimator:
        """Return the estimator of `candidate`, fitted on the output of `preprocessor` for these rows."""
        features = compute_features(preprocessor, self.columns)
        return train_classifier(candidate, features, self.labels, self.settings["seed"])

    def _sample_columns(self) -> list[pd.Series]:
        return [column for _, column in self.columns.head(preprocessing.SAMPLE_SIZE).reset_index(drop=True).items()]


def compute_features(preprocessor: Preprocessor, columns: pd.DataFrame) -> np.ndarray:
    """Return the (n_rows, n_features) exact features of `columns`. If every column is excluded, it is one of zeros."""
    features, _ = preprocessor.transform([column for _, column in columns.items()], np.zeros(len(columns)))
    return features if features.shape[1] else np.zeros((len(columns), 1))


def predict_fold(candidates: Sequence[Candidate], examples: Examples, fold: int) -> Iterator[np.ndarray]:
    """Yield each candidate's labels for the rows of `fold`. It and the preprocessing are fitted on the other folds."""
    training_set = examples.select_rows(examples.folds != fold)
    features = compute_features(training_set.fit_preprocessor(), examples.columns)
    training_features, held_out_features = features[examples.folds != fold], features[examples.folds == fold]
    for candidate in candidates:
        model = train_classifier(candidate, training_features, training_set.labels, examples.settings["seed"])
        yield predict_labels(model, held_out_features)[0]
