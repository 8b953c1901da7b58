"""Distribution of Python objects and functions to executors by the DataFrame API, which Spark Connect supports."""

import atexit
import hashlib
import pickle
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast

import pyarrow as pa
from pyspark import SparkFiles, cloudpickle
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import BinaryType, IntegerType, StructType

from starhouse_udfs.errors import StarhouseError, capture_error

# The key of the session configuration that holds the number of concurrent tasks.
CORE_COUNT_KEY = "spark.starhouse.cores"
# The maximum size of a value that is embedded in a query plan. Spark Connect rejects a plan of over 128 MB.
MAX_INLINE_BYTES = 32 << 20
# The schema of a KeyedCollection. Each value is a pickle.
_KEY_VALUE_SCHEMA = StructType().add("key", IntegerType()).add("value", BinaryType())
# The size at which a batch of pickled values is emitted.
_BATCH_BYTES = 1 << 20


def get_core_count(session: SparkSession) -> int:
    """Return the number of tasks that the executors of `session` run concurrently."""
    return int(session.conf.get(CORE_COUNT_KEY) or 1)


def to_dataframe(session: SparkSession, table: pa.Table) -> DataFrame:
    """Convert a small `table` to a DataFrame of one partition.

    The schema is explicit because Spark Connect cannot infer that of an empty table.
    """
    return session.createDataFrame(table, from_arrow_schema(table.schema)).coalesce(1)


def records_to_dataframe(session: SparkSession, records: Sequence[Any], ddl: str) -> DataFrame:
    """Convert a few tuples or dictionaries to a DataFrame with the schema `ddl`.

    The conversion uses Arrow because classic Spark would start a second pool of Python workers for a list.
    """
    schema = to_arrow_schema(cast(StructType, StructType.fromDDL(ddl)))
    return to_dataframe(session, pa.Table.from_struct_array(pa.array(records, pa.struct(schema))))


def broadcast_value[T](session: SparkSession, value: T) -> Callable[[], T]:
    """Return a function that loads `value`, of any size, on an executor. Each call unpickles it: call once per task."""
    data = cloudpickle.dumps(value)
    if len(data) <= MAX_INLINE_BYTES:
        return lambda: pickle.loads(data)
    name = f"starhouse-{hashlib.sha256(data).hexdigest()}.pickle"
    (file := _get_artifact_directory() / name).write_bytes(data)
    session.addArtifact(str(file), file=True)
    return lambda: pickle.loads(Path(SparkFiles.get(name)).read_bytes())


@cache
def _get_artifact_directory() -> Path:
    """Return a temporary directory that lasts until the process exits, because executors fetch artifacts lazily."""
    directory = tempfile.mkdtemp(prefix="starhouse-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return Path(directory)


@dataclass(frozen=True)
class KeyedCollection[T]:
    """A lazy collection of picklable values on the executors, each under an integer `key` of `frame`."""

    frame: DataFrame

    @staticmethod
    def from_partitions(
        rows: DataFrame, function: Callable[[Iterable[pa.RecordBatch]], Iterable[tuple[int, T]]]
    ) -> KeyedCollection[T]:
        """Return the (key, value) pairs that `function` yields for each partition of `rows`."""
        load_function = broadcast_value(rows.sparkSession, function)
        return KeyedCollection(
            rows.mapInArrow(lambda batches: _pack_pairs(load_function()(batches)), _KEY_VALUE_SCHEMA)
        )

    def flat_map[Result](self, function: Callable[[T], Iterable[tuple[int, Result]]]) -> KeyedCollection[Result]:
        """Return the (key, value) pairs that `function` yields for each value."""
        return KeyedCollection.from_partitions(
            self.frame, lambda batches: (pair for _, value in _unpack_pairs(batches) for pair in function(value))
        )

    def collect_values(self) -> dict[int, T]:
        """Return the single value of each key, by ascending key. Raise the first value that is a StarhouseError."""
        values = dict(sorted(_unpack_pairs(self.frame.toArrow().to_batches()), key=lambda pair: pair[0]))
        for value in values.values():
            if isinstance(value, StarhouseError):
                raise value
        return values

    def reduce_by_key[Result](self, function: Callable[[int, list[T]], Result], n_tasks: int) -> dict[int, Result]:
        """Return `function(key, values)` for each key. The order of `values` is undefined.

        The keys are distributed round-robin over `n_tasks` tasks.
        """

        def reduce_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, Result]]:
            values_by_key = defaultdict(list)
            for key, value in _unpack_pairs(batches):
                values_by_key[key].append(value)
            return (
                (pair[0], capture_error(lambda arguments: function(*arguments), pair)) for pair in values_by_key.items()
            )

        return KeyedCollection.from_partitions(
            self.frame.repartitionById(n_tasks, "key"), reduce_partition
        ).collect_values()


def map_on_executors[T, Result](
    session: SparkSession, function: Callable[[T], Result], jobs: Sequence[T]
) -> list[Result]:
    """Return `function(job)` for each of `jobs` in order, with one task for each. A StarhouseError is re-raised."""
    if not jobs:
        return []
    collection: KeyedCollection[T] = KeyedCollection(
        to_dataframe(session, pa.Table.from_batches(_pack_pairs(enumerate(jobs))))
    )
    return list(collection.reduce_by_key(lambda _, single_job: function(*single_job), len(jobs)).values())


def _pack_pairs(pairs: Iterable[tuple[int, Any]]) -> Iterator[pa.RecordBatch]:
    """Pickle the values into batches of about _BATCH_BYTES, to amortise the overhead of a batch."""
    keys: list[int] = []
    values: list[bytes] = []

    def flush_batch() -> pa.RecordBatch:
        batch = pa.record_batch([pa.array(keys, pa.int32()), pa.array(values, pa.binary())], _KEY_VALUE_SCHEMA.names)
        del keys[:], values[:]
        return batch

    n_bytes = 0
    for key, value in pairs:
        keys.append(key)
        values.append(cloudpickle.dumps(value))
        if (n_bytes := n_bytes + len(values[-1])) >= _BATCH_BYTES:
            n_bytes = 0
            yield flush_batch()
    if keys:
        yield flush_batch()


def _unpack_pairs(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, Any]]:
    for batch in batches:
        for key, value in zip(batch["key"].to_pylist(), batch["value"], strict=True):
            yield key, pickle.loads(value.as_buffer())
