"""Write CSV, and ECSV, which is CSV with a header of units and types.

Arrow streams the rows. Unlike astropy, it quotes every string, which distinguishes an empty string from a null.
"""

import csv
import io
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from starhouse.text import FORMULA_PREFIXES, escape_spreadsheet_cell
from starhouse.writers import portable_types
from starhouse.writers.astropy_tables import build_table
from starhouse.writers.rows import Rows


def write_csv(rows: Rows, file: BinaryIO) -> None:
    """Write `rows` to `file` as CSV, escaping strings that a spreadsheet would evaluate as formulas."""
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(map(escape_spreadsheet_cell, rows.schema.names))
    file.write(header.getvalue().encode())
    _write_rows(rows, file, escape_formulas=True)


def write_ecsv(rows: Rows, file: BinaryIO) -> None:
    """Write `rows` to `file` as ECSV, with the provenance in its header and the strings unchanged."""
    table = build_table(rows.columns, meta=rows.provenance)
    header = io.StringIO()
    table.write(header, format="ascii.ecsv", delimiter=",")
    file.write(header.getvalue().encode())
    _write_rows(rows, file, escape_formulas=False)


def _write_rows(rows: Rows, file: BinaryIO, escape_formulas: bool) -> None:
    for batch in rows.iter_batches():
        cells = pa.record_batch(
            [_encode_column(column, escape_formulas) for column in batch.columns], names=batch.schema.names
        )
        arrow_csv.write_csv(cells, file, arrow_csv.WriteOptions(include_header=False))


def _encode_column(column: pa.Array, escape_formulas: bool) -> pa.Array:
    if column.type == pa.bool_():
        return pc.if_else(column, "True", "False")
    if pa.types.is_timestamp(column.type):
        strings = portable_types.convert_values(column, pa.string())
        return pc.binary_join_element_wise(strings, "Z", "") if column.type.tz else strings
    if pa.types.is_decimal(column.type) and portable_types.has_exponent(column):
        return portable_types.convert_values(column, pa.string())
    may_need_escaping = escape_formulas and column.type == pa.string()
    if may_need_escaping and any(pc.starts_with(column, prefix).true_count for prefix in FORMULA_PREFIXES):
        return pa.array([cell and escape_spreadsheet_cell(cell) for cell in column.to_pylist()], pa.string())
    return column
