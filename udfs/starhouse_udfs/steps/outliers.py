"""Fit an outlier detector for each scope on the executors, then score every row in one pass."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import DataFrame

from starhouse_udfs.fitting.model import Settings
from starhouse_udfs.fitting.points import CoordinateTransform
from starhouse_udfs.outliers.scores import SCORER_FACTORIES, Scorer
from starhouse_udfs.steps.scopes import (
    build_scope_lookup,
    get_feature_names,
    read_scopes,
    sort_by_draw,
    split_by_column,
    to_feature_matrix,
)

# The maximum number of rows on which a scorer is fitted.
_TRAINING_ROWS = 10_000
# The number of sampled rows whose score quantile is the threshold. For a scope of at most this size it is exact.
_THRESHOLD_ROWS = 250_000


@dataclass(frozen=True)
class OutlierDetector:
    """A scorer, the transform to its coordinates, and the score above which a row is an outlier."""

    coordinates: CoordinateTransform
    scorer: Scorer
    threshold: float

    @classmethod
    def from_sample(cls, features: np.ndarray, ranges: np.ndarray, settings: Settings) -> OutlierDetector:
        """Fit a detector whose threshold the fraction `outlier_share` of the sample exceeds.

        Args:
            features: (n, p) sampled rows in random order. Rows that tie at the threshold are not outliers.
            ranges: (p,) maximum minus minimum of each feature over the scope.
            settings: The settings, of which `outliers` names the scorer.
        """
        coordinates = CoordinateTransform.from_features(features, ranges)
        scorer = SCORER_FACTORIES[settings["outliers"]](coordinates.transform(features[:_TRAINING_ROWS]), settings)
        descending_scores = -np.sort(-scorer(coordinates.transform(features)).astype(np.float64))
        # The relative margin of 1e-9 allows for a score that is rounded differently in another batch.
        return cls(coordinates, scorer, descending_scores[int(settings["outlier_share"] * len(features))] * (1 + 1e-9))

    def is_outlier(self, features: np.ndarray) -> np.ndarray:
        """Return the (n,) mask of the (n, p) `features` whose score exceeds the threshold."""
        return self.scorer(self.coordinates.transform(features)).astype(np.float64) > self.threshold


def flag_outliers(points: DataFrame, settings: Settings) -> DataFrame:
    """Return the scope_id and point_id of the outliers among `points`, by the method in the setting `outliers`."""
    settings, feature_names = dict(settings), get_feature_names(points)
    scopes = {scope_id: scope for scope_id, scope in read_scopes(points).items() if scope.ranges.any()}
    keys = points.select("scope_id", "point_id")
    if not scopes:
        return keys.limit(0)

    def fit_detector(rows: pa.Table) -> pa.Table:
        scope_id = rows["scope_id"][0].as_py()
        detector = OutlierDetector.from_sample(
            to_feature_matrix(sort_by_draw(rows), feature_names), scopes[scope_id].ranges, settings
        )
        return pa.table({"detector": [cloudpickle.dumps((scope_id, detector))]})

    sampling_rates = build_scope_lookup(
        {scope_id: f"{_THRESHOLD_ROWS / scope.n_points}D" for scope_id, scope in scopes.items()}
    )
    sample = points.where(points.draw < sampling_rates).select("scope_id", "draw", *feature_names)
    pickled_detectors = [
        row.detector for row in sample.groupBy("scope_id").applyInArrow(fit_detector, "detector binary").collect()
    ]

    def select_outliers(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        detectors = dict(map(cloudpickle.loads, pickled_detectors))
        for batch in batches:
            for scope_id, rows in split_by_column(pa.table(batch), "scope_id"):
                if scope_id in detectors:
                    outliers = rows.filter(detectors[scope_id].is_outlier(to_feature_matrix(rows, feature_names)))
                    yield from outliers.select(["scope_id", "point_id"]).to_batches()

    return points.select("scope_id", "point_id", *feature_names).mapInArrow(select_outliers, keys.schema)
