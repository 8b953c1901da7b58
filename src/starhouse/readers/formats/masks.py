"""Apply the mask columns that astropy writes to ECSV, FITS, HDF5 and Parquet."""

from collections.abc import Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from starhouse.readers import type_conversion
from starhouse.readers.source import Chunk, Source

_MASK_SUFFIX = ".mask"


def apply_mask_columns(source: Source) -> None:
    """Modify `source` so that each boolean column `<name>.mask` becomes nulls in the column `<name>`."""
    names = source.names
    data_index_by_mask = {
        i: names.index(name[: -len(_MASK_SUFFIX)]) for i, name in enumerate(names) if _is_mask(name, names)
    }
    if not data_index_by_mask or (first_chunk := next(source.chunks, None)) is None:
        return
    data_index_by_mask = {
        mask_index: data_index
        for mask_index, data_index in data_index_by_mask.items()
        if _parse_booleans(first_chunk.columns[mask_index]) is not None
    }
    # The mask becomes an unnamed all-null column, which is dropped later. This preserves the other columns' indices.
    source.names = ["" if i in data_index_by_mask else name for i, name in enumerate(names)]

    def mask_chunks(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            for mask_index, data_index in data_index_by_mask.items():
                if (is_masked := _parse_booleans(chunk.columns[mask_index])) is None:
                    raise ValueError(f"{names[mask_index]} holds something other than True and False")
                chunk.columns[data_index] = pc.if_else(is_masked.fill_null(False), None, chunk.columns[data_index])
                chunk.columns[mask_index] = pa.nulls(len(is_masked))
            yield chunk

    source.chunks = mask_chunks(chain([first_chunk], source.chunks))


def _is_mask(name: str, names: list[str]) -> bool:
    return name.endswith(_MASK_SUFFIX) and name[: -len(_MASK_SUFFIX)] in names


def _parse_booleans(column: pa.Array) -> pa.Array | None:
    return type_conversion.try_cast_column(column, pa.bool_()) if column.type in (pa.bool_(), pa.string()) else None
