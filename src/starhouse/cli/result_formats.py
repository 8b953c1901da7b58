"""Print a query's result to stdout as an aligned table, CSV or JSON."""

import csv
import json
import math
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from tabulate import tabulate

from starhouse.console import print_status
from starhouse.text import escape_spreadsheet_cell

# The number of rows that the format `table` prints.
MAX_TABLE_ROWS = 1000

type Rows = Iterable[Sequence[Any]]


def print_table(columns: Sequence[str], rows: Rows) -> None:
    """Print at most MAX_TABLE_ROWS of `rows` in aligned columns, with a warning if there are more."""
    cells = [list(map(_format_cell, row)) for row in rows]
    print(tabulate(cells[:MAX_TABLE_ROWS], columns, disable_numparse=True))
    if len(cells) > MAX_TABLE_ROWS:
        print_status(f"Only the first {MAX_TABLE_ROWS} rows are shown; use --format csv for all.")


def print_csv(columns: Sequence[str], rows: Rows) -> None:
    """Print a header and `rows` as CSV, escaping the strings that a spreadsheet would evaluate."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(escape_spreadsheet_cell, columns))
    for row in rows:
        writer.writerow([escape_spreadsheet_cell(value) if isinstance(value, str) else value for value in row])


def print_json(columns: Sequence[str], rows: Rows) -> None:
    """Print `rows` as an array of objects.

    NaN and infinity, which JSON lacks, become null. A repeated column name gets its 1-based position as a suffix.
    """
    keys = [f"{name}_{index + 1}" if name in columns[:index] else name for index, name in enumerate(columns)]
    sys.stdout.write("[")
    for index, row in enumerate(rows):
        values = [None if isinstance(value, float) and not math.isfinite(value) else value for value in row]
        record = json.dumps(dict(zip(keys, values, strict=True)), default=_convert_to_json_scalar)
        sys.stdout.write(",\n" * bool(index) + record)
    sys.stdout.write("]\n")


def _format_cell(value: Any) -> str:
    if value is None:
        return ""
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _convert_to_json_scalar(value: Any) -> float | str:
    """Return a decimal as a number if a double prints back its value, and anything else as a string."""
    if isinstance(value, Decimal):
        return float(value) if Decimal(repr(float(value))) == value else f"{value:f}"
    return str(value)


PRINTERS_BY_FORMAT = {"table": print_table, "csv": print_csv, "json": print_json}
