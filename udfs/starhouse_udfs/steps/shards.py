"""A scope's rows as a few large arrays that can be cached on the executors.

A shard is a range of `draw`, in an order that depends only on its rows. Floating-point sums over it are therefore
bit-identical for any partitioning of the table. A pass over cached arrays also avoids converting rows to Arrow, which
takes longer than most kernels.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from starhouse_udfs.fitting.points import CoordinateTransform
from starhouse_udfs.fitting.sampling import compute_locality_order
from starhouse_udfs.steps.scopes import (
    Scope,
    build_scope_lookup,
    get_feature_names,
    sort_by_draw,
    split_by_column,
    to_feature_matrix,
)
from starhouse_udfs.steps.tasks import KeyedCollection, get_core_count

# The maximum expected number of rows in a shard.
SHARD_ROW_COUNT = 131_072
# The number of rows from which a shard's coordinate transform is fitted for the locality sort.
_TRANSFORM_SAMPLE_SIZE = 2048
# The target number of feature values in a Spark partition.
_VALUES_PER_PARTITION = 8_000_000


@dataclass(frozen=True)
class Shard:
    """The (n,) `draws` and (n, P) `features` of part of a scope. The shard at `position` 0 has the lowest draws."""

    scope_id: int
    position: int
    draws: np.ndarray
    features: np.ndarray


def make_shards(points: DataFrame, scopes: dict[int, Scope]) -> KeyedCollection[Shard]:
    """Divide each scope of `points` into shards, keyed by their position within the scope."""
    names = get_feature_names(points)
    shard_counts = {scope_id: math.ceil(scope.n_points / SHARD_ROW_COUNT) for scope_id, scope in scopes.items()}
    first_shard_ids = dict(zip(shard_counts, accumulate(shard_counts.values(), initial=0), strict=False))
    n_cores = get_core_count(points.sparkSession)
    partitions_per_core = math.ceil(
        sum(scope.n_points for scope in scopes.values()) * len(names) / _VALUES_PER_PARTITION / n_cores
    )
    n_partitions = min(sum(shard_counts.values()), partitions_per_core * n_cores)

    def pack_shards(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, Shard]]:
        if not (received := list(batches)):
            return
        for shard_id, rows in split_by_column(pa.Table.from_batches(received), "shard"):
            rows, scope_id = sort_by_draw(rows), rows["scope_id"][0].as_py()
            draws, features = rows["draw"].to_numpy(), to_feature_matrix(rows, names)
            space = CoordinateTransform.from_features(features[:_TRANSFORM_SAMPLE_SIZE], scopes[scope_id].ranges)
            order = compute_locality_order(space.transform(features))
            shard = Shard(scope_id, shard_id - first_shard_ids[scope_id], draws[order], features[order])
            yield shard.position, shard

    first_shard_id, shard_count = (
        build_scope_lookup({key: str(value) for key, value in values.items()})
        for values in (first_shard_ids, shard_counts)
    )
    shard_id = (first_shard_id + sql.floor(sql.col("draw") * shard_count)).cast("int").alias("shard")
    return KeyedCollection.from_partitions(
        points.select("scope_id", shard_id, "draw", *names).repartitionById(n_partitions, "shard"), pack_shards
    )
