"""Read VOTables in bounded memory: expat streams the document, and astropy's converters decode the cells."""

import base64
import contextlib
import functools
import io
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

import numpy as np
import pyarrow as pa
from astropy.io import votable
from astropy.io.votable.tree import Field

from starhouse.readers import limits, service_responses
from starhouse.readers.formats import astropy_metadata
from starhouse.readers.formats.table_selection import TableSummary, select_table
from starhouse.readers.masked_arrays import to_arrow
from starhouse.readers.source import Source, make_chunks
from starhouse.readers.streams import open_stream
from starhouse_udfs.errors import InputError

# The number of bytes of the document that are parsed in one step.
_BATCH_BYTES = limits.CHUNK_BYTES // 8
# From version 1.3 of the standard on, an empty cell of any type is null.
_PARSER_CONFIG = {"verify": "ignore", "version_1_3_or_later": True}
_STRING_TYPES = ("char", "unicodeChar")
# Rows of cells, each of which is a value and its mask.
Rows = list[list[tuple[Any, Any]]]


def read_source(path: Path, stream: io.BufferedReader) -> Source:
    """Return the selected table of the VOTable at `path`, whose decompressed content is `stream`."""
    builder, sizes = ElementTree.TreeBuilder(), Counter[int]()
    with open_stream(path) as first_pass:
        for rows_by_table in _scan_document(first_pass, builder):
            sizes.update({i: sum(len("".join(row)) for row in rows) for i, rows in rows_by_table.items()})
    root = builder.close()
    text = ElementTree.tostring(root, "unicode", short_empty_elements=False)
    # Truncation is checked first, since VizieR also reports an error for a truncated query.
    warnings = [service_responses.TRUNCATION_WARNING] if service_responses.is_truncated(text) else []
    if not warnings and (message := service_responses.find_error_message(text)) is not None:
        raise InputError(f"the file records a query that failed ({message}); run the query again")
    tables = list(root.iter("TABLE"))
    fields_by_id = {table.get("ID", ""): table.findall("FIELD") for table in tables}
    fields = [table.findall("FIELD") or fields_by_id.get(table.get("ref", "#"), []) for table in tables]
    if not any(fields):
        raise InputError("this VOTable holds no table; run the query again")
    names = [[field.get("name") or field.get("ID", "") for field in table_fields] for table_fields in fields]
    index = select_table([TableSummary(t.get("name", ""), names[i], sizes[i]) for i, t in enumerate(tables)], warnings)
    serialization = next((element.tag for element in tables[index].iterfind("DATA/*")), "TABLEDATA")
    if serialization not in ("TABLEDATA", "BINARY", "BINARY2") or tables[index].findall("DATA//STREAM[@href]"):
        raise InputError("the rows are in an external or embedded file; save the table as TABLEDATA or BINARY2")

    parsed_fields = _parse_fields(fields[index], serialization)
    batches = (rows_by_table[index] for rows_by_table in _scan_document(stream, ElementTree.TreeBuilder()))
    if serialization == "TABLEDATA":
        parsers = [field.converter.parse for field in parsed_fields]
        decoded: Iterator[Rows] = (
            [[parse(cell, _PARSER_CONFIG) for parse, cell in zip(parsers, row, strict=True)] for row in rows]
            for rows in batches
        )
    else:
        decoded = _decode_binary_rows(batches, parsed_fields, has_null_flags=serialization == "BINARY2")
    columns = ([*map(_make_column, parsed_fields, zip(*rows, strict=True), strict=True)] for rows in decoded if rows)
    comments = text.split("</TABLE>")[index].split("<FIELD")[0]
    source = Source(names[index], make_chunks(columns), comments=comments, warnings=warnings)
    astropy_metadata.apply_votable_fields(source, root, fields[index])
    return source


def _scan_document(stream: io.BufferedReader, builder: ElementTree.TreeBuilder) -> Iterator[dict[int, list[list[str]]]]:
    """Yield the rows in each block of `stream` by table index, and add every other element to `builder`.

    A row is the text of its cells. A part of a binary STREAM counts as a row of one cell, in base64.
    """
    rows_by_table: dict[int, list[list[str]]] = defaultdict(list)
    open_tags: list[str] = []
    texts: list[str] = []
    cells: list[str] = []
    table_index, pending_bytes, is_complete = -1, 0, False

    def start_element(qualified_tag: str, attributes: dict[str, str]) -> None:
        nonlocal table_index
        texts.clear()
        if (tag := qualified_tag.rpartition(":")[2]) in ("TD", "TR"):
            if attributes.get("encoding", "none") != "none":
                raise InputError("a TD cell has an encoding; save the table as plain TABLEDATA or BINARY2")
            return
        if not open_tags and tag != "VOTABLE":
            raise InputError(
                "the file is a web page, probably from a failed download; download the table again"
                if tag.lower() == "html"
                else "the file is XML but not a VOTable; save the table as VOTable, FITS or CSV"
            )
        table_index += tag == "TABLE"
        open_tags.append(tag)
        builder.start(tag, attributes)

    def end_element(qualified_tag: str) -> None:
        nonlocal is_complete
        if (tag := qualified_tag.rpartition(":")[2]) in ("TD", "STREAM"):
            cells.append("".join(texts).strip())
            texts.clear()
        if tag in ("TR", "STREAM"):
            rows_by_table[table_index].append(cells.copy())
            cells.clear()
        if tag not in ("TD", "TR"):
            builder.data("".join(texts))
            texts.clear()
            builder.end(open_tags.pop())
            is_complete = not open_tags

    parser = expat.ParserCreate()
    parser.buffer_text, parser.CharacterDataHandler = True, texts.append
    parser.StartElementHandler, parser.EndElementHandler = start_element, end_element
    # Some services send blank lines before the XML declaration, or other text after the document.
    stream.read(max(0, stream.peek(512)[:512].find(b"<?xml ")))
    while not is_complete:
        block = stream.read(_BATCH_BYTES)
        try:
            parser.Parse(block, not block)
        except expat.ExpatError:
            if not is_complete:
                raise
        if open_tags[-1:] == ["STREAM"]:
            rows_by_table[table_index].append(["".join(texts).strip()])
            texts.clear()
        pending_bytes = 0 if rows_by_table else pending_bytes + len(block)
        limits.check_row_size(pending_bytes)
        yield rows_by_table
        rows_by_table.clear()


def _parse_fields(elements: list[ElementTree.Element], serialization: str) -> list[Field]:
    """Return astropy's field, with its converter, for each FIELD in `elements`."""
    limits.check_column_count(len(elements))
    for element in elements:
        if (size := element.get("arraysize", "")) == "1":
            del element.attrib["arraysize"]
        # astropy allocates a default cell for each numeric array.
        if element.get("datatype") not in _STRING_TYPES:
            limits.check_row_size(len(elements) * math.prod(map(int, re.findall(r"(\d+)(?:x|$)", size))))
        # astropy would clip an integer that exceeds the range of its declared type.
        if serialization == "TABLEDATA" and element.get("datatype") in ("unsignedByte", "short", "int"):
            element.set("datatype", "long")
    fields = b"".join(map(ElementTree.tostring, elements))
    document = b'<VOTABLE version="1.4"><RESOURCE><TABLE>%b</TABLE></RESOURCE></VOTABLE>' % fields
    return list(votable.parse(io.BytesIO(document), verify="ignore").get_first_table().fields)


def _decode_binary_rows(
    batches: Iterator[list[list[str]]], fields: list[Field], has_null_flags: bool
) -> Iterator[Rows]:
    """Yield the complete rows in each batch of base64 text. A row may span several batches."""
    parsers = [field.converter.binparse for field in fields]
    flag_bytes = (len(fields) + 7) // 8 * has_null_flags
    bits = [(1 << 8 * flag_bytes) >> (i + 1) for i in range(len(fields))]
    text, data = "", b""
    for batch in batches:
        text += "".join(word for (part,) in batch for word in part.split())
        end = len(text) - len(text) % 4
        text, data = text[end:], data + base64.b64decode(text[:end], validate=True)
        buffer, rows, offset = io.BytesIO(data), [], 0
        read = functools.partial(_read_exact_bytes, buffer)
        with contextlib.suppress(EOFError):
            # A row has at least one byte, which bounds the row count.
            for _ in data:
                flags = int.from_bytes(read(flag_bytes))
                row = [parse(read) for parse in parsers]
                rows.append([(cell[0], True) if flags & bit else cell for cell, bit in zip(row, bits, strict=True)])
                offset = buffer.tell()
        data = data[offset:]
        limits.check_row_size(len(data))
        yield rows
    if data or text:
        raise EOFError("the last row is incomplete")


def _read_exact_bytes(buffer: io.BytesIO, byte_count: int) -> bytes:
    if len(data := buffer.read(byte_count)) < byte_count:
        raise EOFError
    return data


def _make_column(field: Field, cells: Sequence[tuple[Any, Any]]) -> pa.Array:
    values, masks = zip(*cells, strict=True)
    if field.datatype in _STRING_TYPES:
        return pa.array(values, pa.string(), mask=np.array(masks))
    if field.arraysize:
        return pa.array([None if mask is True else to_arrow(np.ma.array(v, mask=mask)).tolist() for v, mask in cells])
    return to_arrow(np.ma.array(np.array(values, field.converter.format), mask=np.array(masks)))
