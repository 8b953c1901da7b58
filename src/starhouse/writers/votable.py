"""Write a VOTable in the TABLEDATA serialization, which every reader supports.

astropy writes the metadata, and Arrow formats the rows in batches. astropy's own row writer holds the whole table, and
overruns its buffer on some row lengths (https://github.com/astropy/astropy/issues/20419).
"""

import io
import json
import re
import warnings
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from astropy.io.votable import exceptions, tree

from starhouse.writers.rows import Column, Rows
from starhouse.writers.units import FRAMES

_DATATYPES = {
    pa.bool_(): "boolean",
    pa.int8(): "short",
    pa.int16(): "short",
    pa.int32(): "int",
    pa.int64(): "long",
    pa.float32(): "float",
    pa.float64(): "double",
}
# XML 1.0 does not allow these control characters, even escaped.
_ILLEGAL_XML_CHARACTERS = r"[\x00-\x08\x0b\x0c\x0e-\x1f]"
# An XML parser would read a literal carriage return as a line feed.
_STRING_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_NON_FINITE_SPELLINGS = {"nan": "NaN", "-inf": "-Inf", "inf": "+Inf"}


class _StringParam(tree.Param):
    """A PARAM whose value is escaped once. astropy's class escapes it twice, so that `<` reads back as `&lt;`."""

    to_xml = tree.Field.to_xml


def write_votable(rows: Rows, file: BinaryIO) -> None:
    """Write `rows` to `file`, with a COOSYS element per coordinate frame and the provenance as PARAM elements."""
    buffer = io.BytesIO()
    # astropy warns whenever it derives an XML id from a name that is not one.
    with warnings.catch_warnings(action="ignore", category=exceptions.VOWarning):
        _build_document(rows).to_xml(buffer)
    metadata = re.sub(_ILLEGAL_XML_CHARACTERS, "\N{REPLACEMENT CHARACTER}", buffer.getvalue().decode())
    header, end_tag, footer = metadata.rpartition("</TABLE>")
    file.write(f"{header}<DATA><TABLEDATA>\n".encode())
    for arrays in rows.iter_portable_batches():
        cells = pc.binary_join_element_wise(*map(_encode_column, arrays), "</TD><TD>")
        file.write("".join(f"<TR><TD>{row}</TD></TR>\n" for row in cells.to_pylist()).encode())
    file.write(f"</TABLEDATA></DATA>{end_tag}{footer}".encode())


def _build_document(rows: Rows) -> tree.VOTableFile:
    """Return the VOTable of `rows` without its DATA element."""
    document, resource = tree.VOTableFile(version="1.4"), tree.Resource()
    table, config = tree.TableElement(document), document.config
    document.resources.append(resource)
    resource.tables.append(table)
    epoch = f"J{rows.epoch_year}" if rows.epoch_year else None
    for frame in sorted(set(filter(None, map(_get_frame, rows.columns)))):
        resource.coordinate_systems.append(tree.CooSys(f"frame_{frame}", system=frame, epoch=epoch, config=config))
    for column, source_type in zip(rows.columns, rows.schema.types, strict=True):
        field = tree.Field(
            document,
            name=column.name,
            datatype=_DATATYPES.get(column.type) or ("char" if column.is_ascii else "unicodeChar"),
            arraysize="*" if column.is_string else None,
            xtype="timestamp" if pa.types.is_temporal(source_type) else None,
            unit=column.unit or None,
            ucd=column.ucd or None,
            ref=f"frame_{_get_frame(column)}" if _get_frame(column) else None,
            config=config,
        )
        field.description = column.description or None
        table.fields.append(field)
    for name, value in rows.provenance.items():
        string = value if isinstance(value, str) else json.dumps(value)
        table.params.append(
            _StringParam(document, name=name, datatype="unicodeChar", arraysize="*", value=string, config=config)
        )
    return document


def _get_frame(column: Column) -> str:
    """Return the column's frame, or "". A user's column that only shares a name has no unit, and so no frame."""
    return FRAMES.get(column.name, "") if column.unit else ""


def _encode_column(column: pa.Array) -> pa.Array:
    strings = column.cast(pa.string())
    if column.type == pa.string():
        strings = pc.replace_substring_regex(strings, _ILLEGAL_XML_CHARACTERS, "\N{REPLACEMENT CHARACTER}")
        replacements = _STRING_ESCAPES
    else:
        has_non_finite_values = pa.types.is_floating(column.type) and pc.is_finite(column).false_count
        replacements = _NON_FINITE_SPELLINGS if has_non_finite_values else {}
    for old, new in replacements.items():
        strings = pc.replace_substring(strings, old, new)
    return strings.fill_null("")
