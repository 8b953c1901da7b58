"""Parse the column description of an IPAC table, a journal's MRT or a VizieR table, with astropy."""

import re
import warnings
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path

import pyarrow as pa

from starhouse.readers.formats import vizier_readme
from starhouse.readers.gaia.column_candidates import find_column_candidates
from starhouse.readers.lazy_import import import_module
from starhouse_udfs.errors import InputError

_ARROW_TYPES = {"IntType": pa.int64(), "FloatType": pa.float64(), "StrType": pa.string()}
# The maximum number of lines above the column description of an MRT.
_MAX_TITLE_LINES = 2_000
_IPAC_TYPES = re.compile(r"(\|[- ]*(int|integer|long|double|float|real|char|date|[ildfrc])[- ]*)+\|\s*")
# VizieR's name for each coordinate, and the columns over which the journals split it.
_POSITION_PARTS = {"_RA": ("RAh", "RAm", "RAs"), "_DE": ("DE-", "DEd", "DEm", "DEs")}

warnings.filterwarnings("ignore", module=r"astropy\.(io|units)")


@dataclass
class Field:
    """A column that occupies the characters from `start` up to, but not including, `end`."""

    name: str
    start: int
    end: int
    unit: str = ""
    description: str = ""
    # None if the file does not declare a type.
    type: pa.DataType | None = None
    null_string: str = ""
    # The fields that this one joins with spaces, if it is a sexagesimal position.
    parts: tuple[Field, ...] = ()


# A table's columns, and the number of lines before its first row.
Layout = tuple[list[Field], int]


def parse_ipac_layout(lines: list[str]) -> Layout | None:
    """Return the layout that an IPAC header in `lines` declares, or None. Its rows have no `|` delimiters."""
    # An IPAC header has up to four lines: names, types, units and nulls.
    content = list(islice((line for line in lines if line.strip() and not line.startswith("\\")), 5))
    header = list(takewhile(lambda line: line.startswith("|"), content))
    if len(header) == len(content):
        is_ipac = len(header) > 1 and bool(_IPAC_TYPES.fullmatch(header[1]))
    else:
        first_row = content[len(header)]
        is_ipac = bool(header) and first_row[0] == " " and first_row.count("|") < header[0].count("|") - 1
    if not is_ipac:
        return None
    fields = _parse_fields("Ipac", [line.rstrip().removesuffix("|") + "|" for line in header])
    null_strings = header[3].split("|")[1:] if len(header) > 3 else ["null"] * len(fields)
    for field, null_string in zip(fields, null_strings, strict=False):
        field.null_string = null_string.strip()
    return fields, lines.index(header[0]) + len(header)


def parse_cds_layout(path: Path, lines: list[str]) -> Layout | None:
    """Return the layout of the byte-by-byte description in `lines` or in the ReadMe beside `path`, or None."""
    starts = [n for n, line in enumerate(lines[:_MAX_TITLE_LINES]) if vizier_readme.DESCRIPTION_TITLE.match(line)]
    if not starts:
        description = vizier_readme.read_description(path)
        return (_parse_fields("Cds", description), 0) if description else None
    # The rows of an MRT follow the last separator line.
    end = max((n + 1 for n, line in enumerate(lines) if vizier_readme.is_separator_line(line)), default=0)
    if len(starts) > 1 or any(line.startswith("(End)") for line in lines[end:]):
        raise InputError("the file is a ReadMe, which holds no rows; load the .dat file that it describes")
    return _parse_fields("Cds", lines[starts[0] : end]), end


def _parse_fields(reader_name: str, header: list[str]) -> list[Field]:
    reader = getattr(import_module("astropy.io.ascii"), reader_name)()
    reader.header.data = reader.data
    reader.header.get_cols(header)
    fields = []
    for column in reader.header.cols:
        unit, description = (str(getattr(column, name, None) or "") for name in ("unit", "description"))
        # astropy ignores the null value of a column that has a note, as in `*?=99.9`.
        match = re.match(r"\*?(?:[\[\]].*?[\[\]])?\s*\?=(\S+)", description)
        null_string = match[1] if match else getattr(column, "null", "")
        arrow_type = _ARROW_TYPES.get(column.type.__name__)
        fields.append(Field(column.name, column.start, column.end, unit, description, arrow_type, null_string))
    if any(c.name == "ra" for c in find_column_candidates([field.name for field in fields])):
        return fields
    for name, part_names in _POSITION_PARTS.items():
        if len(parts := tuple(field for field in fields if field.name in part_names)) > 1:
            fields.append(
                Field(name, parts[0].start, parts[0].end, "", " ".join(p.description for p in parts), parts=parts)
            )
    return fields
