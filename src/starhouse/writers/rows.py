"""The rows to export, spooled as Parquet so that a writer can make two passes in bounded memory."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from starhouse.readers import limits
from starhouse.storage.locations import Location
from starhouse.writers import portable_types

# TOPCAT and Aladin identify the position and id columns by these IVOA Unified Content Descriptors.
_UCDS = {
    "source_id": "meta.id;meta.main",
    "designation": "meta.id",
    "ra_deg": "pos.eq.ra;meta.main",
    "dec_deg": "pos.eq.dec;meta.main",
    "l_deg": "pos.galactic.lon",
    "b_deg": "pos.galactic.lat",
    "parallax_mas": "pos.parallax",
    "pmra_mas_yr": "pos.pm;pos.eq.ra",
    "pmdec_mas_yr": "pos.pm;pos.eq.dec",
    "distance_pc": "pos.distance",
}


@dataclass
class Column:
    """The metadata of one exported column. `type` is its type in the formats that have no decimals or dates."""

    name: str
    type: pa.DataType
    unit: str = ""
    ucd: str = ""
    description: str = ""
    has_nulls: bool = False
    is_ascii: bool = True
    # The length of the longest string, in UTF-8 bytes.
    width: int = 1

    @property
    def is_string(self) -> bool:
        return self.type == pa.string()


@dataclass
class Rows:
    """A query result in the Parquet `files`, in order. `descriptions` and `units` are keyed by column name."""

    files: list[Location]
    descriptions: Mapping[str, str] = field(default_factory=dict)
    # The unit of each astronomical column, which is "" for an id or a dimensionless value.
    units: Mapping[str, str] = field(default_factory=dict)
    # The query, and each study's run and settings.
    provenance: dict[str, Any] = field(default_factory=dict)
    # The epoch of the positions, in Julian years, where it is known.
    epoch_year: float | None = None

    @cached_property
    def row_count(self) -> int:
        return sum(file.metadata.num_rows for file in self._open_files())

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema((column.name, column.type) for column in next(self._open_files()).schema_arrow)

    def iter_batches(self, row_bytes: int = 0, names: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        """Yield the columns `names`, by default all, in batches of about CHUNK_BYTES.

        `row_bytes` is the size of one encoded row, if known.
        """
        batch_size = max(1, limits.CHUNK_BYTES // max(row_bytes, 16 * len(self.schema)))
        for file in self._open_files():
            yield from file.iter_batches(batch_size, columns=names)

    def iter_portable_batches(self, row_bytes: int = 0) -> Iterator[list[pa.Array]]:
        """Yield the arrays of each batch of `iter_batches`, converted to the types of `columns`."""
        for batch in self.iter_batches(row_bytes):
            yield list(map(portable_types.convert_values, batch.columns, self._portable_types, strict=True))

    def _open_files(self) -> Iterator[pq.ParquetFile]:
        for path in self.files:
            with path.open("rb") as content:
                yield pq.ParquetFile(content, pre_buffer=False, buffer_size=1 << 16)

    @cached_property
    def _portable_types(self) -> list[pa.DataType]:
        return [
            portable_types.select_type(column.type, (batch[0] for batch in self.iter_batches(names=[column.name])))
            for column in self.schema
        ]

    @cached_property
    def columns(self) -> list[Column]:
        """Each column with its unit, width and nulls, which a fixed-width format must know before its first row."""
        columns = [
            Column(
                name,
                data_type,
                unit=self.units.get(name, "") if data_type not in (pa.string(), pa.bool_()) else "",
                ucd=_UCDS.get(name, "") if name in self.units else "",
                description=re.sub(r"\s+", " ", self.descriptions.get(name, "")).strip(),
            )
            for name, data_type in zip(self.schema.names, self._portable_types, strict=True)
        ]
        for arrays in self.iter_portable_batches():
            for column, values in zip(columns, arrays, strict=True):
                column.has_nulls |= values.null_count > 0
                if column.is_string:
                    column.width = max(column.width, pc.max(pc.binary_length(values)).as_py() or 0)
                    column.is_ascii &= not pc.string_is_ascii(values).false_count
        return columns
