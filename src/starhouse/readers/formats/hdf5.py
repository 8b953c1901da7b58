"""Read HDF5 files in astropy's layout: a table is a compound dataset, and a sibling dataset holds its YAML header."""

import io
from collections.abc import Iterator
from pathlib import Path

import h5py
import pyarrow as pa

from starhouse.readers import limits
from starhouse.readers.formats import astropy_metadata
from starhouse.readers.formats.table_selection import TableSummary, select_table
from starhouse.readers.masked_arrays import to_arrow
from starhouse.readers.source import Source, make_chunks
from starhouse_udfs.errors import InputError


def read_source(path: Path, stream: io.BufferedReader) -> Source:
    """Return the selected table of the HDF5 file at `path`, whose content is `stream`."""
    file = h5py.File(stream, "r")
    items: list[h5py.HLObject] = []
    file.visititems(lambda _, item: items.append(item))
    if any("pandas_type" in item.attrs for item in items):
        raise InputError("the file is HDF5 in pandas's layout, which is not supported; use to_parquet")
    tables = [item for item in items if isinstance(item, h5py.Dataset) and item.dtype.names and item.ndim == 1]
    if not tables:
        raise InputError("the file is HDF5 with no table of records; save it with astropy, or as Parquet")
    warnings: list[str] = []
    table = tables[
        select_table([TableSummary(item.name, list(item.dtype.names), len(item)) for item in tables], warnings)
    ]
    if table.external or table.is_virtual:
        raise InputError(f"dataset {table.name} is external or virtual; save the table in a single file")
    limits.check_decompressed_size(table.nbytes, path.stat().st_size)

    names = list(table.dtype.names)

    def read_batches() -> Iterator[list[pa.Array]]:
        rows_per_chunk = max(1, limits.CHUNK_BYTES // table.dtype.itemsize)
        with file:
            for start in range(0, len(table), rows_per_chunk):
                rows = table[start : start + rows_per_chunk]
                yield [to_arrow(rows[name]) for name in names]

    source = Source(names, make_chunks(read_batches()), warnings=warnings)
    astropy_metadata.apply_yaml_header(source, b"\n".join(file.get(f"{table.name}.__table_column_meta__", ())).decode())
    return source
