"""Write an in-memory table to a Parquet file, so that it is loaded and validated exactly as a file is."""

import hashlib
import itertools
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.errors import InputError

# The number of hexadecimal digits of the file's SHA-256 in its name, and therefore in the study's default name.
NAME_DIGEST_LENGTH = 8


@contextmanager
def write_table_to_parquet(data: Any, warehouse: Warehouse) -> Iterator[Path]:
    """Yield a temporary Parquet file with the rows of `data`, while holding the write lock of `warehouse`.

    A dataset identifies a file by its path and content. The path is therefore derived from the content, so that an
    unchanged table is not loaded again.
    """
    rows = _convert_to_arrow(data)
    parent = warehouse.get_local_directory(warehouse.root)
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".starhouse-", dir=parent) as scratch_directory:
        scratch_file = Path(scratch_directory, "rows")
        pq.write_table(rows, scratch_file)
        with scratch_file.open("rb") as content:
            stem = f"table_{hashlib.file_digest(content, 'sha256').hexdigest()[:NAME_DIGEST_LENGTH]}"
        # The lock is acquired first, because another process may be loading the same table.
        with warehouse.acquire_write_lock(), _create_new_directory(parent, f".starhouse-{stem}") as directory:
            file = scratch_file.replace(directory / f"{stem}.parquet")
            try:
                yield file
            finally:
                file.unlink()


@contextmanager
def _create_new_directory(parent: Path, prefix: str) -> Iterator[Path]:
    """Create and yield `parent/<prefix>-N` for the smallest N that is unused. Remove it afterwards if it is empty."""
    for index in itertools.count():
        with suppress(FileExistsError):
            (directory := parent / f"{prefix}-{index}").mkdir()
            break
    try:
        yield directory
    finally:
        with suppress(OSError):
            directory.rmdir()


def _convert_to_arrow(data: Any) -> pa.Table:
    """Return a pandas, astropy, Polars or Arrow table as an Arrow table, with units in the fields' metadata."""
    units: Mapping[str, Any] = {}
    if isinstance(data, pd.DataFrame):
        # A named index, such as source_id, is data. An unnamed one only numbers the rows.
        index_names = [name for name in data.index.names if name is not None and name not in data.columns]
        frame = data.reset_index(index_names) if index_names else data
        rows, units = pa.Table.from_pandas(frame.rename(columns=str), preserve_index=False), data.attrs.get("units", {})
    elif hasattr(data, "colnames"):
        from astropy.table import Column, Table, represent_mixins_as_columns

        from starhouse.readers.masked_arrays import to_arrow

        table = represent_mixins_as_columns(Table(data, copy=False), exclude_classes=(Column,))
        rows = pa.table({name: to_arrow(table[name]) for name in table.colnames})
        units = {name: table[name].unit for name in table.colnames}
    elif hasattr(data, "__arrow_c_stream__"):
        rows = pa.table(data)
    else:
        raise InputError(
            f"data of type {type(data).__name__} cannot be loaded; "
            "pass paths, or an astropy, pandas, Polars or Arrow table."
        )
    metadata = {name: {"unit": str(unit)} for name, unit in units.items() if unit}
    fields = [field.with_metadata(metadata[field.name]) if field.name in metadata else field for field in rows.schema]
    return rows.cast(pa.schema(fields, rows.schema.metadata))
