"""Write the machine-readable table (MRT) of the AAS journals and the CDS.

astropy writes the header. The rows are streamed below it, because astropy would hold a string for every cell.
"""

import io
import json
import re
import textwrap
from typing import BinaryIO

import numpy as np
from astropy.table import Column as AstropyColumn
from astropy.table import MaskedColumn, Table

from starhouse.writers import number_formatting
from starhouse.writers.rows import Column, Rows
from starhouse_udfs.errors import InputError

_PRECISION = number_formatting.Precision(default_digits=10, max_digits=15)
_PAGE_WIDTH = 80  # Characters per header line.
_MAX_LABEL_LENGTH = 44  # A longer label leaves too little of its line for the explanation.
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"


def write_mrt(rows: Rows, file: BinaryIO) -> None:
    """Write `rows` to `file` as fixed-width columns below a byte-by-byte description."""
    columns = rows.columns
    for column in columns:
        if not (column.is_ascii and re.fullmatch(rf"[!-~]{{1,{_MAX_LABEL_LENGTH}}}", column.name)):
            raise InputError(
                f"An MRT holds only ASCII, and column names of up to {_MAX_LABEL_LENGTH} characters with no space, so "
                f"it cannot hold {column.name!r}; change that column in the query, or export to .vot."
            )
    formats = number_formatting.infer_formats(rows, _PRECISION)
    widths, has_blanks = [1] * len(columns), [False] * len(columns)
    for row in number_formatting.format_rows(rows, formats):
        widths = [max(width, len(cell)) for width, cell in zip(widths, row, strict=True)]
        has_blanks = [has_blank or not cell for has_blank, cell in zip(has_blanks, row, strict=True)]

    template = Table(list(map(_build_template_column, columns, formats, widths, has_blanks, strict=True)))
    file.write(_build_header(template, json.dumps(rows.provenance)).encode("ascii", "replace"))
    row_format = " ".join(
        f"{{:{'<' if column.is_string else '>'}{width}}}" for column, width in zip(columns, widths, strict=True)
    )
    for row in number_formatting.format_rows(rows, formats):
        file.write(f"{row_format.format(*row)}\n".encode())


def _build_template_column(column: Column, spec: str, width: int, has_blank: bool) -> AstropyColumn:
    """Return a column of one zero or empty string, from which astropy derives the description of `column`."""
    # astropy declares that a masked column may be blank.
    return (MaskedColumn if has_blank else AstropyColumn)(
        np.zeros(1, {"s": f"U{width}", "d": "int64"}.get(spec, "float64")),
        # astropy would insert a sign column before one named exactly DEd.
        name=f"{column.name} ",
        # If the unit were None, astropy would infer mag from a name that contains "magnitude".
        unit=column.unit,
        # A reader takes a continuation line that starts with a number for the next column's byte range.
        description=re.sub(r" (?=\d)", _NO_BREAK_SPACE, column.description or column.name),
        format=f"{{:{width}{spec}}}",
    )


def _build_header(template: Table, provenance: str) -> str:
    """Return the header that astropy writes for the one row of `template`, with `provenance` as a general note."""
    buffer = io.StringIO()
    template.write(buffer, format="ascii.mrt")
    description, _, notes = buffer.getvalue().replace(_NO_BREAK_SPACE, " ").rpartition("\nNotes:\n")
    note = textwrap.fill(f"Note (G1): Made by {provenance}", _PAGE_WIDTH, subsequent_indent="    ")
    return "\n".join([description, note, notes.splitlines()[0], ""])
