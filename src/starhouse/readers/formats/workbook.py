"""Read one sheet of an Excel workbook. Like a CSV, it can have titles, several header rows and totals."""

import io
import re
import warnings
import zipfile
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pyarrow as pa

from starhouse.readers import dates, limits
from starhouse.readers.formats import text_layout
from starhouse.readers.options import ReadOptions
from starhouse.readers.source import Chunk, Source
from starhouse_udfs.errors import InputError

warnings.filterwarnings("ignore", module="openpyxl")


def read_source(path: Path, stream: io.BufferedReader, options: ReadOptions) -> Source:
    """Return the sheet that `options` names, or else the first visible one with several columns or with any."""
    with zipfile.ZipFile(path) as archive:
        size_bytes = sum(member.file_size for member in archive.infolist())
    limits.check_in_memory_size(size_bytes, limits.MAX_IN_MEMORY_BYTES, "an unzipped workbook")
    source = Source([], iter(()), is_untyped=True)
    sheet = _select_sheet(openpyxl.load_workbook(stream, read_only=True, data_only=True), options.sheet, source)
    rows, empty_cells = _read_rows(sheet)
    if empty_cells:
        # Only the sheet's formulas tell an empty formatted cell from a formula that has no saved value.
        formula_rows, _ = _read_rows(openpyxl.load_workbook(stream, read_only=True)[sheet.title])
        for line, index in empty_cells:
            if index in formula_rows.get(line, {}):
                raise InputError(
                    f"cell {openpyxl.utils.get_column_letter(index + 1)}{line} is a formula with no saved value; "
                    "open and save the workbook in a spreadsheet program, which computes the formulas"
                )
    if not rows:
        raise InputError(f"sheet {sheet.title!r} is empty; export it again, or select another with --sheet")

    indices = sorted({index for cells in rows.values() for index in cells})
    limits.check_column_count(len(indices))
    lines = [line for line in rows if line >= (options.header_row or 0)][: text_layout.SAMPLE_LINES] or [max(rows)]
    sample = {line: [_format_cell(rows[line].get(index, "")).strip() for index in indices] for line in lines}
    header_line_count = text_layout.apply_header(sample, {}, options.header_row, source)
    header = rows.get(header_line_count)
    rows = {line: cells for line, cells in rows.items() if line > header_line_count and cells != header}
    columns = []
    for i, index in enumerate(indices):
        cells = [row.get(index, "") for row in rows.values()]
        if _has_text_values(cells):
            source.types[i] = pa.string()
            if source.names[i].lower() not in options.column_types:
                source.warnings.append(
                    f"{source.names[i]} has cells that are stored as text, so it is text; see --column-type"
                )
        columns.append(pa.array(map(_format_cell, cells), pa.string()))
    source.chunks = iter([Chunk(columns, np.array(list(rows), np.int64))])
    return source


def _select_sheet(workbook: Any, name: str | int | None, source: Source) -> Any:
    if name is not None:
        sheets_by_name = {str(n): sheet for n, sheet in enumerate(workbook.worksheets, 1)}
        if not (sheet := (sheets_by_name | {sheet.title: sheet for sheet in workbook.worksheets}).get(str(name))):
            raise InputError(f"there is no sheet {name!r} (only {', '.join(workbook.sheetnames)}); check --sheet")
        return sheet
    visible_sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    widths = {s: max(map(len, _read_rows(s, text_layout.SAMPLE_LINES)[0].values()), default=0) for s in visible_sheets}
    # A sheet with one column is usually a cover sheet of notes.
    sheet = max(widths, key=lambda sheet: min(widths[sheet], 2))
    if (sheet_count := sum(map(bool, widths.values()))) > 1:
        source.warnings.append(
            f"the file has {sheet_count} sheets, and only {sheet.title!r} was read; select another with --sheet"
        )
    return sheet


def _read_rows(sheet: Any, max_rows: int | None = None) -> tuple[dict[int, dict[int, Any]], list[tuple[int, int]]]:
    """Return the values by row number and column index, and the positions of numeric cells that have no value."""
    # The declared dimensions are often wrong, and openpyxl would pad or truncate every row to them.
    sheet.reset_dimensions()
    rows, empty_cells = {}, []
    for line, row in enumerate(islice(sheet.iter_rows(), max_rows), 1):
        cells = [cell for cell in row if cell is not openpyxl.cell.read_only.EMPTY_CELL]
        empty_cells += [(line, cell.column - 1) for cell in cells if cell.value is None and cell.data_type == "n"]
        if values := {cell.column - 1: cell.value for cell in cells if cell.value not in (None, "")}:
            rows[line] = values
    return rows, empty_cells


def _has_text_values(cells: list[Any]) -> bool:
    """Return whether some of `cells` resemble numbers or dates, but were deliberately stored as text."""
    strings = {cell.strip() for cell in cells if isinstance(cell, str)}
    if all(isinstance(cell, str) for cell in cells):
        return any(text_layout.is_number(text) or dates.DATE_PATTERN.fullmatch(text) for text in strings)
    # Next to typed cells, an amount such as "(1.5)" or a date is only one that the spreadsheet did not recognize.
    return any(re.fullmatch(r"\+?\d[\d.,]*", text) for text in strings)


def _format_cell(value: Any) -> str:
    """Return a spelling that depends only on `value`. A sheet has one type for all numbers, and one for all dates."""
    return str(value).removesuffix(" 00:00:00" if isinstance(value, datetime) else ".0" * isinstance(value, float))
