"""The Spark steps that fit a preprocessor for each scope and apply it."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import DoubleType, StructType

from starhouse_udfs.fitting.model import Settings
from starhouse_udfs.preprocessing.preprocessor import SAMPLE_SIZE, Preprocessor, fit_preprocessor
from starhouse_udfs.serialization import deserialize, serialize
from starhouse_udfs.steps.scopes import build_scope_lookup, get_feature_names, split_by_column
from starhouse_udfs.steps.tasks import broadcast_value, records_to_dataframe

# The schema of the tables that `fit_preprocessors` returns.
_PREPROCESSOR_SCHEMA = """
    scope_id int, n_points bigint, n_dimensions int, treatment string,
    features array<struct<
        name: string, is_text: boolean, treatment: string, level: string, offset: double, centre: double,
        scale: double, weight: double, reason: string, wrap_start: double, axis: int
    >>,
    components array<struct<component: int, feature_index: int, loading: double, variance_share: double>>
"""


def get_input_columns(rows: pa.Table) -> list[pd.Series]:
    """Return the columns `x0`, `x1` and so on of `rows`."""
    return [rows[name].to_pandas() for name in rows.column_names if name[0] == "x" and name[1:].isdigit()]


def sample_scopes(rows: DataFrame) -> Iterator[tuple[int, int, pa.Table]]:
    """Yield each scope's id, its row count, and a sample of its rows sorted by `draw`."""
    if counts := {row[0]: row[1] for row in rows.groupBy("scope_id").count().collect()}:
        rates = build_scope_lookup({scope_id: f"{SAMPLE_SIZE / n}D" for scope_id, n in counts.items()})
        for scope_id, sample in split_by_column(rows.where(rows.draw < rates).toArrow(), "scope_id"):
            yield scope_id, counts[scope_id], sample.sort_by("draw")


def fit_preprocessors(rows: DataFrame, settings: Settings, max_dimensions: int | None = None) -> DataFrame:
    """Return one row for each scope of `rows`, describing a preprocessor with at most `max_dimensions` outputs."""
    records = []
    for scope_id, n_points, sample in sample_scopes(rows):
        preprocessor = fit_preprocessor(
            settings["columns"], get_input_columns(sample), sample["draw"].to_numpy(), settings, max_dimensions
        )
        sizes = {"scope_id": scope_id, "n_points": n_points, "n_dimensions": preprocessor.n_dimensions}
        records.append(sizes | _describe_preprocessor(preprocessor))
    return records_to_dataframe(rows.sparkSession, records, _PREPROCESSOR_SCHEMA)


def apply_preprocessors(rows: DataFrame, preprocessors: DataFrame, max_dimensions: int | None = None) -> DataFrame:
    """Replace the columns `x0`... of `rows` with the exact features `f0`... and the jittered features `b0`...

    `preprocessors` is the result of `fit_preprocessors`. Features are padded with zeros to `max_dimensions` columns, or
    by default to the width of the widest scope.
    """
    preprocessors_by_scope = {
        row.scope_id: deserialize(row.treatment) for row in preprocessors.select("scope_id", "treatment").collect()
    }
    n_columns = max_dimensions or max(
        [1, *(preprocessor.n_dimensions for preprocessor in preprocessors_by_scope.values())]
    )
    load_preprocessors = broadcast_value(rows.sparkSession, preprocessors_by_scope)
    input_names = set(get_feature_names(rows, "x"))
    schema = StructType([field for field in rows.schema if field.name not in input_names | {"removed_by"}])
    retained_names, feature_names = schema.fieldNames(), [f"{prefix}{j}" for prefix in "fb" for j in range(n_columns)]

    def transform_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        task_preprocessors = load_preprocessors()
        for batch in batches:
            for scope_id, scope_rows in split_by_column(pa.table(batch), "scope_id"):
                versions = task_preprocessors[scope_id].transform(
                    get_input_columns(scope_rows), scope_rows["draw"].to_numpy()
                )
                padded = [np.pad(x, ((0, 0), (0, n_columns - x.shape[1]))) for x in versions]
                values = [*scope_rows.select(retained_names).columns, *np.vstack([x.T for x in padded])]
                yield from pa.table(values, names=retained_names + feature_names).to_batches()

    for name in feature_names:
        schema.add(name, DoubleType())
    return rows.mapInArrow(transform_batches, schema)


def _describe_preprocessor(preprocessor: Preprocessor) -> dict[str, object]:
    used_indices = [index for index, feature in enumerate(preprocessor.features) if feature.weight]
    axes = {index: axis for axis, index in enumerate(used_indices)} if preprocessor.loadings is None else {}
    components = []
    if preprocessor.loadings is not None and preprocessor.variance_ratios is not None:
        variance_ratios = preprocessor.variance_ratios.tolist()
        components = [
            (c, used_indices[j], float(x), variance_ratios[c]) for (c, j), x in np.ndenumerate(preprocessor.loadings)
        ]
    features = [asdict(feature) | {"axis": axes.get(index)} for index, feature in enumerate(preprocessor.features)]
    return {"treatment": serialize(preprocessor), "features": features, "components": components}
