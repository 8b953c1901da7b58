"""Write a LaTeX table that requires no package. astropy lays it out in memory, from escaped strings."""

import io
import json
import re
from typing import BinaryIO

from astropy.table import Table

from starhouse.writers import number_formatting
from starhouse.writers.rows import Column, Rows

_PRECISION = number_formatting.Precision(default_digits=6, max_digits=10)
_UNITS = {"mas/yr": r"mas\,yr$^{-1}$", "km/s": r"km\,s$^{-1}$", "solMass": r"$M_\odot$", "deg**-2": r"deg$^{-2}$"}
# A bracket or asterisk at the start of a row would be parsed as an argument of the preceding line break.
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {character: f"${character}$" for character in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
)


def write_latex(rows: Rows, file: BinaryIO) -> None:
    """Write `rows` to `file` as a `table*` environment, preceded by the provenance in comments."""
    columns = rows.columns
    names = [_escape_text(re.sub(r"\s", " ", column.name)) for column in columns]
    cells = [
        list(map(_format_cell, row, columns, strict=True))
        for row in number_formatting.format_rows(rows, number_formatting.infer_formats(rows, _PRECISION))
    ]
    options = {
        "tabletype": "table*",
        "preamble": r"\centering",
        "col_align": "".join("l" if column.is_string else "r" for column in columns),
        "units": {
            name: f"({_UNITS.get(column.unit) or _escape_text(column.unit)})"
            for name, column in zip(names, columns, strict=True)
            if column.unit
        },
    } | dict.fromkeys(("header_start", "header_end", "data_end"), r"\hline")
    buffer = io.StringIO()
    buffer.writelines(f"% {name}: {json.dumps(value)}\n" for name, value in rows.provenance.items())
    Table(rows=cells or None, names=names).write(buffer, format="ascii.latex", latexdict=options)
    file.write(buffer.getvalue().encode())


def _escape_text(text: str) -> str:
    return text.translate(_ESCAPES)


def _format_cell(text: str, column: Column) -> str:
    if column.is_string:
        return _escape_text(text)
    number = re.sub(r"e(.+)", lambda match: rf"\times 10^{{{int(match[1])}}}", text)
    return f"${number}$" if text.startswith("-") or number != text else text
