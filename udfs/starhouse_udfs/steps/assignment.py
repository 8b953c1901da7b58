"""The Spark steps that build a study's assignment pipeline and apply it to rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Row
from pyspark.sql.types import DoubleType, IntegerType, StructType

from starhouse_udfs.fitting.fits import Fit
from starhouse_udfs.preprocessing.assignment_pipeline import AssignmentPipeline
from starhouse_udfs.preprocessing.encoding import Feature
from starhouse_udfs.preprocessing.preprocessor import Preprocessor
from starhouse_udfs.serialization import deserialize, serialize
from starhouse_udfs.steps.preprocessing import get_input_columns, sample_scopes
from starhouse_udfs.steps.tasks import records_to_dataframe


def build_assignment_pipeline(
    selected_fit: DataFrame, rows: DataFrame, names: Sequence[str], published: Sequence[Any]
) -> DataFrame:
    """Return one row with `cluster_ids` and the serialized pipeline in `grouping`, or no row if no fit is selected.

    Args:
        selected_fit: The selected fit, with its preprocessing or its scales and loadings.
        rows: The input rows, on a sample of which the clusters are matched to the published ones.
        names: The names of the columns `x0`, `x1` and so on.
        published: The rows of this table from the previous run.
    """
    records: list[tuple[list[int], str | None]] = []
    for fit in selected_fit.collect():
        model = deserialize(fit.model) if fit.has_groups else None
        cluster_ids = list(range(fit.k))
        # External labels cannot be applied to new rows, so they have no pipeline.
        if model and not isinstance(model, Fit):
            records.append((cluster_ids, None))
            continue
        pipeline = AssignmentPipeline(list(names), *_load_preprocessor(fit), model, cluster_ids, len(cluster_ids))
        for previous in (deserialize(row["grouping"]) for row in published if row["grouping"]):
            for _, _, sample in sample_scopes(rows):
                pipeline = pipeline.inherit_cluster_ids(
                    previous, dict(zip(names, get_input_columns(sample), strict=True)), len(sample)
                )
        records.append((pipeline.cluster_ids, serialize(pipeline)))
    return records_to_dataframe(rows.sparkSession, records, "cluster_ids array<int>, grouping string")


def assign_rows(rows: DataFrame, names: Sequence[str], pipeline: AssignmentPipeline) -> DataFrame:
    """Return `point_id`, `cluster_id` and `probability` for `rows`. The last two are null if `removed_by` is set.

    `names` are the names of the columns `x0`, `x1` and so on.
    """

    def assign_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            results = pipeline.assign_clusters(
                dict(zip(names, get_input_columns(pa.table(batch)), strict=True)), len(batch)
            )
            is_removed = batch["removed_by"].is_valid().to_numpy(zero_copy_only=False)
            yield pa.record_batch([batch["point_id"], *(pa.array(x, mask=is_removed) for x in results)], schema.names)

    schema = StructType([rows.schema["point_id"]]).add("cluster_id", IntegerType()).add("probability", DoubleType())
    return rows.mapInArrow(assign_batches, schema)


def _load_preprocessor(fit: Row) -> tuple[Preprocessor, list[int]]:
    """Return the stored preprocessor, or an equivalent of an explicit `scaling`, and its outputs' feature indices."""
    if fit.treatment:
        preprocessor = deserialize(fit.treatment)
        return preprocessor, list(range(preprocessor.n_dimensions))
    features = [
        Feature(index, "", "number", centre=centre, scale=scale, weight=weight)
        for index, centre, scale, weight in sorted(fit.scales)
    ]
    used_indices = [feature.column_index for feature in features if feature.weight]
    preprocessor = Preprocessor(features, donors=np.zeros((1, len(used_indices))))
    if not fit.loadings:
        return preprocessor, used_indices
    loadings = np.array([loading for *_, loading in sorted(fit.loadings)]).reshape(-1, len(features))
    return replace(preprocessor, loadings=loadings[:, used_indices]), list(range(len(loadings)))
