"""Read the current version of a Delta table."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from starhouse.readers import limits
from starhouse.readers.source import Source, make_chunks

if TYPE_CHECKING:
    from deltalake import DeltaTable


def read_source(table: DeltaTable) -> Source:
    """Return the rows of `table`, with the units in its field metadata."""
    batches = pa.RecordBatchReader.from_stream(table.scan())
    units = {i: (field.metadata or {}).get(b"unit", b"").decode() for i, field in enumerate(batches.schema)}
    return Source(batches.schema.names, make_chunks(_coalesce_batches(batches)), units, has_exact_strings=True)


def _coalesce_batches(batches: pa.RecordBatchReader) -> Iterator[list[pa.Array]]:
    """Concatenate `batches` up to CHUNK_BYTES, since a scan's batches are small and each chunk has a fixed cost."""
    pending_batches: list[pa.RecordBatch] = []
    pending_bytes = 0
    for batch in batches:
        pending_batches.append(batch)
        if (pending_bytes := pending_bytes + batch.nbytes) >= limits.CHUNK_BYTES:
            yield pa.concat_batches(pending_batches).columns
            pending_batches, pending_bytes = [], 0
    if pending_batches:
        yield pa.concat_batches(pending_batches).columns
