"""Read JSON into memory: TAP responses, a list of records, JSON Lines, and the other layouts that pandas writes."""

import gc
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from starhouse.readers import limits, type_conversion
from starhouse.readers.source import Source, make_chunks
from starhouse.readers.streams import decode_utf8, read_all_bytes
from starhouse_udfs.errors import InputError

# A description of each column, and batches of rows. A batch has one list of cells for each column.
Table = tuple[list[dict[str, Any]], Iterable[list[list[Any]]]]

# The number of rows in a batch, chosen so that they stay in the CPU cache while they are transposed.
_BATCH_ROWS = 4_096
_WHITESPACE = re.compile(r"\s*")
_NOT_TABLE_MESSAGE = "the file is JSON but not a table; save it as a list of records, CSV, Parquet, FITS or VOTable"


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Disable the garbage collector, which would repeatedly traverse the parsed rows although JSON has no cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def read_source(path: Path, stream: io.BufferedReader) -> Source:
    """Return the table in the JSON file at `path`, whose decompressed content is `stream`."""
    limits.check_in_memory_size(path.stat().st_size, limits.MAX_JSON_BYTES, "JSON")
    text = decode_utf8(read_all_bytes(stream, limits.MAX_JSON_BYTES, "JSON"), 1).removeprefix("\ufeff")
    with _pause_garbage_collection():
        fields, batches = _parse_table(text)
    return Source(
        [str(field.get("name", "")) for field in fields],
        make_chunks(iter(batches)),
        units={i: field.get("unit") or "" for i, field in enumerate(fields)},
        descriptions={i: field.get("description") or "" for i, field in enumerate(fields)},
        has_date_strings=True,
        has_exact_strings=True,
    )


def _parse_table(text: str) -> tuple[list[dict[str, Any]], list[list[pa.Array]]]:
    documents = list(_parse_documents(text))
    fields, batches = _extract_table(documents[0] if len(documents) == 1 else documents)
    return fields, [list(map(_make_array, columns)) for columns in batches if columns]


def _parse_documents(text: str) -> Iterator[Any]:
    decoder, offset = json.JSONDecoder(), 0
    while (offset := _WHITESPACE.match(text, offset).end()) < len(text):  # type: ignore[union-attr]
        document, offset = decoder.raw_decode(text, offset)
        yield document


def _is_list_of(items: Any, item_type: type) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(item, item_type) for item in items)


def _split_into_batches(rows: list[Any]) -> Iterator[list[Any]]:
    return (rows[start : start + _BATCH_ROWS] for start in range(0, len(rows), _BATCH_ROWS))


def _extract_table(document: Any) -> Table:
    if _is_list_of(document, dict):
        names = list(dict.fromkeys(chain.from_iterable(document)))
        limits.check_column_count(len(names))
        cells = ([[record.get(name) for record in batch] for name in names] for batch in _split_into_batches(document))
        return [{"name": name} for name in names], cells
    if _is_list_of(document, list):
        has_names = _is_list_of(document[0], str)
        return _transpose_rows(document[0] if has_names else [""] * len(document[0]), document[has_names:])
    if not isinstance(document, dict):
        raise InputError(_NOT_TABLE_MESSAGE)
    rows = document.get("data")
    column_descriptions = next(filter(None, map(document.get, ("metadata", "columns", "fields"))), None)
    if isinstance(column_descriptions, list) and (rows == [] or _is_list_of(rows, list)):
        return _transpose_rows(column_descriptions, rows)
    lists = [value for value in document.values() if isinstance(value, list)]
    if len(lists) == len(document) and len(set(map(len, lists))) == 1 and not any(_is_list_of(x, dict) for x in lists):
        return [{"name": name} for name in document], [lists]
    # Web services and pandas's orient="table" wrap the records in an outer object.
    if (
        len(records := [rows] if _is_list_of(rows, dict) else [value for value in lists if _is_list_of(value, dict)])
        == 1
    ):
        return _extract_table(records[0])
    if _is_list_of(nested_objects := list(document.values()), dict):
        # pandas keys the cells by column and then by row number, or in the reverse order with orient="index".
        keys = list(dict.fromkeys(chain.from_iterable(nested_objects)))
        if all(map(str.isdecimal, keys)):
            return [{"name": name} for name in document], [
                [[column.get(key) for key in keys] for column in nested_objects]
            ]
        if all(map(str.isdecimal, document)):
            return _extract_table(nested_objects)
    raise InputError(_NOT_TABLE_MESSAGE)


def _transpose_rows(column_descriptions: list[Any], rows: Any) -> Table:
    for row_number, row in enumerate(rows, 1):
        if len(row) != len(column_descriptions):
            raise InputError(
                f"row {row_number} has {len(row)} values for {len(column_descriptions)} columns; export it again"
            )
    fields = [field if isinstance(field, dict) else {"name": field} for field in column_descriptions]
    return fields, ([[row[i] for row in batch] for i in range(len(fields))] for batch in _split_into_batches(rows))


def _make_array(cells: list[Any]) -> pa.Array:
    value_types = set(map(type, cells)) - {type(None)}
    # JSON has no NaN, so writers put a string such as "NaN" in a numeric column.
    if str in value_types and len(value_types) > 1:
        cells = [None if isinstance(cell, str) and cell in type_conversion.NULL_STRINGS else cell for cell in cells]
        value_types = set(map(type, cells)) - {type(None)}
    if value_types in ({str}, {bool}) or value_types <= {int, float}:
        try:
            return pa.array(cells)
        except pa.ArrowInvalid, OverflowError:
            # Integers that neither int64 nor float64 holds exactly are loaded as strings.
            pass
    strings = [
        cell if cell is None or isinstance(cell, str) else json.dumps(cell, ensure_ascii=False) for cell in cells
    ]
    return pa.array(strings, pa.string())
