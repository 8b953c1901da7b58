"""Write a simulated survey to disk, with only a few chunks in memory at a time."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from starhouse.simulation.survey import Survey
from starhouse_udfs.errors import ConfigurationError, NameCollisionError, StorageError

_SINGLE_THREAD_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
# Random measurements do not benefit from dictionary encoding or compression, which would take longer than the
# simulation.
_PARQUET_OPTIONS = {"use_dictionary": ["true_cluster"], "compression": {"designation": "snappy"}}


def _map_in_order[T](function: Callable[[int], T], task_count: int, cores: int) -> Iterator[T]:
    """Yield `function(0)` to `function(task_count - 1)`, computed in up to `cores` processes.

    The number of pending tasks is bounded, so a slow consumer does not cause results to accumulate in memory.
    """
    if min(task_count, cores) == 1:
        yield from map(function, range(task_count))
        return
    with ProcessPoolExecutor(min(task_count, cores), env=_SINGLE_THREAD_ENVIRONMENT) as pool:
        pending: deque[Future[T]] = deque()
        for index in range(task_count):
            pending.append(pool.submit(function, index))
            if len(pending) > cores:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _encode_csv_chunk(survey: Survey, index: int) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(survey.chunk(index), sink, pyarrow.csv.WriteOptions(include_header=index == 0))
    return sink.getvalue()


def _write_csv(survey: Survey, path: Path, cores: int) -> None:
    with path.open("wb") as file:
        file.writelines(_map_in_order(partial(_encode_csv_chunk, survey), survey.n_chunks, cores))


def _write_parquet(survey: Survey, path: Path, cores: int) -> None:
    chunks = _map_in_order(survey.chunk, survey.n_chunks, cores)
    table = next(chunks)
    with pq.ParquetWriter(path, table.schema, **_PARQUET_OPTIONS) as writer:
        writer.write_table(table)
        for table in chunks:
            writer.write_table(table)


def _write_part(survey: Survey, directory: Path, index: int) -> None:
    pq.write_table(survey.chunk(index), directory / f"part-{index:05}.parquet", **_PARQUET_OPTIONS)


def _write_directory(survey: Survey, path: Path, cores: int) -> None:
    path.mkdir()
    list(_map_in_order(partial(_write_part, survey, path), survey.n_chunks, cores))


_WRITERS = {".parquet": _write_parquet, ".csv": _write_csv, "": _write_directory}


@contextmanager
def _write_atomically(path: Path) -> Iterator[Path]:
    """Yield a staging path, and rename it to `path` if the block succeeds."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".simulating-", dir=path.parent) as staging_directory:
            yield Path(staging_directory) / path.name
            (Path(staging_directory) / path.name).replace(path)
    except OSError as error:
        raise StorageError(f"cannot write {path} ({error.strerror or error}); choose another path") from error


def _validate_output_path(path: Path, suffixes: list[str], overwrite: bool) -> None:
    if path.suffix.lower() not in suffixes:
        raise ConfigurationError(f"the output path {path} has an unsupported suffix; use .parquet or .csv")
    if path.exists() and not (path.is_file() and path.suffix):
        raise NameCollisionError(f"{path} exists and is not a replaceable file; choose another path")
    if path.exists() and not overwrite:
        raise NameCollisionError(f"{path} exists; choose another path or pass --overwrite")


def write_survey(
    survey: Survey, path: Path, *, truth: Path | None = None, cores: int | None = None, overwrite: bool = False
) -> None:
    """Write the stars of `survey` to `path`.

    Args:
        survey: The catalogue to simulate.
        path: A .parquet or .csv file or, with no suffix, a new directory of Parquet parts.
        truth: An optional .parquet or .csv file for the true clusters.
        cores: The number of processes. The default is one per available core.
        overwrite: Whether to replace existing files. A directory is never replaced.
    """
    if cores is not None and cores < 1:
        raise ConfigurationError(f"cores is {cores}; use 1 or more")
    _validate_output_path(path, list(_WRITERS), overwrite)
    if truth:
        _validate_output_path(truth, [".parquet", ".csv"], overwrite)
        if truth.resolve().is_relative_to(path.resolve()):
            raise ConfigurationError(f"--truth {truth} is, or is inside, the output path {path}; choose another path")

    with _write_atomically(path) as staging_path:
        _WRITERS[path.suffix.lower()](survey, staging_path, cores or cpu_count())
    if truth:
        with _write_atomically(truth) as staging_path:
            write = pyarrow.csv.write_csv if truth.suffix.lower() == ".csv" else pq.write_table
            write(pa.Table.from_pandas(survey.true_clusters()), staging_path)
