"""Read Parquet files, with the units that astropy or Arrow recorded."""

import io
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from starhouse.readers import limits
from starhouse.readers.formats import astropy_metadata
from starhouse.readers.source import Source, make_chunks


def read_source(path: Path, stream: io.BufferedReader) -> Source:
    """Return the table in the Parquet file at `path`. `stream` is unused, since Arrow opens the file itself."""
    metadata = pq.read_metadata(path)
    chunks = [
        metadata.row_group(i).column(j) for i in range(metadata.num_row_groups) for j in range(metadata.num_columns)
    ]
    # Strings stay encoded until their expanded size is known. Arrow cannot do this for the delta encodings.
    dictionary_paths = {c.path_in_schema for c in chunks if c.physical_type == "BYTE_ARRAY" and c.has_dictionary_page}
    dictionary_paths -= {c.path_in_schema for c in chunks if "DELTA" in str(c.encodings)}
    file = pq.ParquetFile(
        path,
        metadata=metadata,
        read_dictionary=list(dictionary_paths),
        buffer_size=1 << 16,
        pre_buffer=False,
        # In the default unit of nanoseconds, a year outside 1677 to 2262 overflows.
        coerce_int96_timestamp_unit="us",
        page_checksum_verification=True,
    )
    schema = file.schema_arrow

    def read_batches() -> Iterator[list[pa.Array]]:
        total_bytes = 0
        for batch in file.iter_batches(max(1024, limits.CHUNK_BYTES // (8 * len(schema))), use_threads=False):
            total_bytes += (string_bytes := sum(map(_count_string_bytes, batch.columns)))
            limits.check_decompressed_size(total_bytes, path.stat().st_size)
            step = max(len(batch) // (string_bytes // limits.CHUNK_BYTES + 1), 1)
            yield from (batch.slice(start, step).columns for start in range(0, len(batch), step))

    units = {i: (field.metadata or {}).get(b"unit", b"").decode() for i, field in enumerate(schema)}
    source = Source(schema.names, make_chunks(read_batches()), units, has_exact_strings=True)
    astropy_metadata.apply_parquet_metadata(source, metadata.metadata or {})
    return source


def _count_string_bytes(column: pa.Array) -> int:
    """Return the size that the dictionary-encoded strings in `column`, at any depth, have when they are decoded."""
    if isinstance(column, pa.DictionaryArray):
        lengths = pc.binary_length(column.dictionary.cast(pa.large_binary()))
        return pc.sum(lengths.take(column.indices), min_count=0).as_py()
    if isinstance(column, pa.StructArray):
        return sum(map(_count_string_bytes, column.flatten()))
    return _count_string_bytes(column.values) if pa.types.is_nested(column.type) else 0
