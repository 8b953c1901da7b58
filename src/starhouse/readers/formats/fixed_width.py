"""Read fixed-width tables, in which each column has a fixed character range and a blank cell is null."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starhouse.readers import type_conversion
from starhouse.readers.formats import ipac_cds
from starhouse.readers.formats.ipac_cds import Field, Layout
from starhouse.readers.gaia.units import is_unit
from starhouse.readers.source import Chunk, MalformedRow, Source
from starhouse.readers.streams import decode_utf8
from starhouse_udfs.errors import InputError

_UNDERLINE = re.compile(r" *(?=.*[-=]{3})[-=]+( +[-=]+)+ *")
_WORD = re.compile(r"\S+")
_NUMBER = re.compile(r"[-+\u2212$€£]*[.,]?\d[\d.,\s]*([eE][-+]?\d+)?[%$€£]?")
# A comment, a Markdown code fence, or the border that TOPCAT and SQL shells draw around a table.
_COMMENT = re.compile(r"#|```|[+|]?[-=]+(\+[-=]+)+[+|]?$")
# A character offset beyond the end of any line.
_UNBOUNDED_END = 2**30
# Pairs of complete lines and whether they are the last of the file.
Blocks = Iterator[tuple[bytes, bool]]


def try_read_source(path: Path, lines: list[str], get_row_blocks: Callable[[int], Blocks]) -> Source | None:
    """Return the table at `path`, which starts with `lines`, or None if it is not fixed-width.

    `get_row_blocks(n)` returns the file's content after its first n lines.
    """
    line_indices = [n for n, line in enumerate(lines) if line.strip() and not _COMMENT.match(line)]
    ipac_layout = ipac_cds.parse_ipac_layout(lines)
    cds_layout = None if ipac_layout else ipac_cds.parse_cds_layout(path, lines)
    if layout := ipac_layout or cds_layout:
        fields, header_line_count = layout
    elif layout := _detect_underlined_layout(content := [lines[n] for n in line_indices]) or _detect_aligned_layout(
        content
    ):
        fields, header_line_count = layout[0], line_indices[layout[1] - 1] + 1
    else:
        return None
    # The undescribed bytes of a CDS table may hold punctuation, such as the colons of a time.
    overflow_pattern = r"\d" if cds_layout else r"[^\s\xa0|]"
    return Source(
        [field.name for field in fields],
        _parse_chunks(fields, get_row_blocks(header_line_count), header_line_count + 1, overflow_pattern),
        units={i: field.unit for i, field in enumerate(fields)},
        descriptions={i: field.description for i, field in enumerate(fields)},
        comments="\n".join(lines[:header_line_count]),
        is_untyped=True,
        types={i: field.type for i, field in enumerate(fields) if field.type},
    )


def _detect_underlined_layout(lines: list[str]) -> Layout | None:
    """Return the layout that a line of dashes below the column names defines, or None."""
    if not (index := next((n for n, line in enumerate(lines[:10]) if n and _UNDERLINE.fullmatch(line)), 0)):
        return None
    spans = [dashes.span() for dashes in _WORD.finditer(lines[index])]
    spans[-1] = (spans[-1][0], _UNBOUNDED_END)

    def is_aligned(line: str) -> bool:
        gaps = pairwise([(0, 0), *spans])
        return "\t" not in line and not any(line[end:start].strip() for (_, end), (start, _) in gaps)

    header_lines = [line for line in lines[:index] if is_aligned(line) and not _UNDERLINE.fullmatch(line)]
    header_rows = ([line[start:end].strip() for start, end in spans] for line in header_lines)
    names = next((cells for cells in header_rows if all(cells[1:])), None)
    rows = lines[index + 1 :]
    if names is None or not is_aligned(lines[index - 1]) or 2 * sum(map(is_aligned, rows)) < len(rows):
        return None
    units = next(filter(_is_unit_row, header_rows), [""] * len(spans))
    return [Field(name, *span, unit) for name, span, unit in zip(names, spans, units, strict=True)], index + 1


def _has_number(cells: list[str]) -> bool:
    return any(map(_NUMBER.fullmatch, cells))


def _is_unit_row(cells: list[str]) -> bool:
    return not _has_number(cells) and 2 * sum(map(is_unit, cells)) > sum(map(bool, cells))


def _detect_aligned_layout(lines: list[str]) -> Layout | None:
    """Return the layout whose columns are separated by offsets that are blank in every line, or None."""
    if len(lines) < 2 or re.search(r'[\t;|,"]', lines[0]) or any("\t" in line or '"' in line for line in lines):
        return None
    names = list(_WORD.finditer(lines[0]))
    if len(names) < 2 or _has_number(lines[0].split()):
        return None
    is_used = np.zeros(max(map(len, lines)) + 2, bool)
    for line in lines:
        is_used[1 : len(line) + 1] |= np.frombuffer(line.encode("utf-32-le"), np.uint32) != ord(" ")
    runs = [(int(start), int(end)) for start, end in np.flatnonzero(np.diff(is_used)).reshape(-1, 2)]
    run_indices = [next(i for i, (_, end) in enumerate(runs) if name.start() < end) for name in names]
    # In these cases the first line is a title, or a single name that contains a space.
    has_rows = any(len(line.split()) > 1 for line in lines[1:])
    if len(set(run_indices)) < len(run_indices) or len(runs) > 2 * len(run_indices) or not has_rows:
        return None
    fields = [Field(name[0], *runs[run_index]) for name, run_index in zip(names, run_indices, strict=True)]
    # pandas writes its index as a first column without a name.
    if run_indices[0] and all(line[slice(*runs[0])].strip().isdecimal() for line in lines[1:]):
        fields, run_indices, names = [Field("", *runs[0]), *fields], [0, *run_indices], [names[0], *names]
    # A run of characters with no name above it belongs to the left column if that is left-aligned, and otherwise to the
    # right column.
    for i, (left, right) in enumerate(pairwise(fields)):
        previous_run_end = runs[run_indices[i + 1] - 1][1]
        if left.name and names[i].start() == left.start and names[i].end() < previous_run_end:
            left.end = previous_run_end
        right.start = left.end + 1
    fields[0].start, fields[-1].end = 0, _UNBOUNDED_END
    # Splitting at whitespace gives the same cells, and tolerates later rows that are not aligned.
    if all([line[field.start : field.end].strip() for field in fields] == line.split() for line in lines):
        return None
    second_row = [lines[1][field.start : field.end].strip() for field in fields]
    has_words = not _has_number(lines[1].split()) and _has_number(lines[-1].split())
    if has_units := has_words and _is_unit_row(second_row):
        for field, unit in zip(fields, second_row, strict=True):
            field.unit = unit
    elif has_words and all(second_row) and not type_conversion.NULL_STRINGS.intersection(second_row):
        # The first line is a title, and the second holds the column names.
        return None
    return fields, 1 + has_units


def _parse_chunks(fields: list[Field], blocks: Blocks, first_line: int, overflow_pattern: str) -> Iterator[Chunk]:
    """Yield the rows of `blocks`. A row is malformed if `overflow_pattern` matches directly beside one of `fields`."""
    edges = {edge for field in fields for edge in (field.start - 1, field.end) if 0 <= edge < _UNBOUNDED_END}
    gaps = [offset for offset in edges if not any(field.start <= offset < field.end for field in fields)]
    for block, is_last in blocks:
        *complete_lines, last_line = texts = decode_utf8(block, first_line).split("\n")
        line_numbers = np.arange(first_line, first_line + len(texts))
        first_line += len(complete_lines)
        if is_last and last_line.strip() and len(last_line) < min(map(len, filter(None, complete_lines)), default=0):
            raise InputError(
                f"the file stops in the middle of line {first_line}, so it is truncated; download or export it again"
            )
        lines = pa.array(texts, pa.string())
        is_row = ~np.asarray(type_conversion.match_pattern(lines, r"\s*|#( .*)?|\\[ \w].*|[-= ]*===[-= ]*|-{6,}"))
        # Slicing by bytes takes constant time, whereas slicing by characters takes time proportional to the offset.
        lines = lines.cast(pa.binary()) if block.isascii() else lines
        is_kept = is_row.copy()
        for offset in gaps:
            is_kept &= ~np.asarray(pc.match_substring_regex(_slice_lines(lines, offset, offset + 1), overflow_pattern))
        reason = "a value lies outside its column"
        malformed_rows = [
            MalformedRow(int(line_numbers[i]), reason, texts[i]) for i in np.flatnonzero(is_row ^ is_kept)
        ]
        lines = lines.filter(is_kept)
        yield Chunk([_parse_field(lines, field) for field in fields], line_numbers[is_kept], malformed_rows)


def _slice_lines(lines: pa.Array, start: int, end: int) -> pa.Array:
    if lines.type == pa.binary():
        return pc.binary_slice(lines, start, min(end, pc.max(pc.binary_length(lines)).as_py() or 0)).view(pa.string())
    return pc.utf8_slice_codeunits(lines, start, None if end == _UNBOUNDED_END else end)


def _parse_field(lines: pa.Array, field: Field) -> pa.Array:
    parts = (_slice_lines(lines, part.start, part.end) for part in field.parts or [field])
    strings = type_conversion.normalize_strings(pc.binary_join_element_wise(*parts, " "), ("", field.null_string))
    if field.type in (None, pa.string()):
        return strings
    # Compare numerically, since a null that is declared as 99.9 may be written as 99.90.
    strings = type_conversion.normalize_numeric_strings(strings)
    if _has_number([field.null_string]):
        is_null = pc.equal(type_conversion.parse_doubles(strings, "."), float(field.null_string))
        strings = pc.if_else(is_null.fill_null(False), None, strings)
    numbers = type_conversion.try_cast_column(pc.utf8_ltrim(strings, "+"), field.type)
    return strings if numbers is None else numbers
