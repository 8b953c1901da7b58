"""The lazy Spark pass that labels every point with every fit of its scope."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import ArrayType, FloatType, ShortType, StructType

from starhouse_udfs.fitting.external_labels import ExternalLabels
from starhouse_udfs.fitting.fits import Fit
from starhouse_udfs.fitting.sampling import compute_locality_order
from starhouse_udfs.serialization import deserialize
from starhouse_udfs.steps.scopes import build_scope_lookup, get_feature_names, split_by_column, to_feature_matrix
from starhouse_udfs.steps.tasks import broadcast_value

# The maximum number of labels in one Arrow batch, which bounds a task's memory for any number of fits.
_MAX_LABELS_PER_BATCH = 4_000_000
# Sorting by locality lets the kernels prune distant clusters. It saves time only if both of these limits are reached.
# The minimum number of rows in a batch.
_MIN_SORTED_ROW_COUNT = 10_000
# The minimum sum of k over the fits.
_MIN_SORTED_CLUSTER_COUNT = 500


def compute_memberships(
    rows: pa.Table, names: list[str], fits: list[Fit | ExternalLabels]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (len(fits), n) labels and probabilities of `rows`, whose feature columns are `names`.

    The fits must belong to one scope, so that they have the same coordinate transform.
    """
    labels, probabilities = np.empty((len(fits), len(rows)), np.int16), np.ones((len(fits), len(rows)), np.float32)
    points, order = None, np.arange(len(rows))
    should_sort = (
        len(rows) >= _MIN_SORTED_ROW_COUNT
        and sum(fit.k for fit in fits if isinstance(fit, Fit)) >= _MIN_SORTED_CLUSTER_COUNT
    )
    for i, fit in enumerate(fits):
        if isinstance(fit, ExternalLabels):
            labels[i] = fit.predict_labels(rows["label"])
            continue
        if points is None:
            points = fit.space.transform(to_feature_matrix(rows, names))
            if should_sort:
                points = points.take(order := compute_locality_order(points))
        labels[i][order], probabilities[i][order] = fit.model.predict_memberships(points)
    return labels, probabilities


def _to_list_array(by_fit: np.ndarray) -> pa.ListArray:
    """Convert a (fits, n) array to n lists, each with one value for each fit."""
    return pa.ListArray.from_arrays(np.arange(0, by_fit.size + 1, len(by_fit), dtype=np.int32), by_fit.T.ravel())


def load_fits(models: DataFrame) -> dict[int, dict[int, Fit | ExternalLabels]]:
    """Deserialize rows of a sweep. Return the fits by scope id and then by ascending fit id."""
    fits: dict[int, dict[int, Fit | ExternalLabels]] = defaultdict(dict)
    for fit_id, scope_id, model in sorted(models.select("fit_id", "scope_id", "model").collect()):
        fits[scope_id][fit_id] = deserialize(model)
    return dict(fits)


def assign_points(points: DataFrame, models: DataFrame, probabilities: bool = True) -> DataFrame:
    """Add the arrays `fit_ids`, `cluster_ids` (-1 for noise) and, if `probabilities`, their probabilities.

    `models` is any subset of the rows of a sweep. Points of a scope that has no fit in it are omitted.
    """
    fits_by_scope, points = load_fits(models), points.drop(*get_feature_names(points, "b"))
    load_broadcast_fits = broadcast_value(
        points.sparkSession, {key: list(fits.values()) for key, fits in fits_by_scope.items()}
    )
    names = get_feature_names(points)
    added_columns = {"cluster_ids": ShortType()} | ({"probabilities": FloatType()} if probabilities else {})

    def label_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        task_fits = load_broadcast_fits()
        for batch in batches:
            for scope_id, rows in split_by_column(pa.table(batch), "scope_id"):
                if fits := task_fits.get(scope_id):
                    for chunk in map(pa.table, rows.to_batches(_MAX_LABELS_PER_BATCH // len(fits))):
                        for name, values in zip(added_columns, compute_memberships(chunk, names, fits), strict=False):
                            chunk = chunk.append_column(name, _to_list_array(values))
                        yield from chunk.to_batches()

    schema = StructType(list(points.schema))
    for name, element_type in added_columns.items():
        schema.add(name, ArrayType(element_type))
    # The fit ids are constant within a scope, so they are added in SQL and not transferred from Python.
    fit_id_literals = {
        scope_id: f"array({'L, '.join(map(str, fits))}L)" for scope_id, fits in fits_by_scope.items()
    } or {0: "array(0L)"}
    return points.mapInArrow(label_batches, schema).withColumn("fit_ids", build_scope_lookup(fit_id_literals))
