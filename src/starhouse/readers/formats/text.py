"""Read delimited text: CSV and its dialects, ECSV, Gaia's bulk download, VizieR exports and space-separated tables.

Arrow parses one block of lines at a time. A block in which lines and rows do not correspond one to one is parsed by
Python's csv module, which is slower but gives each row's line number.
"""

import csv
import functools
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from starhouse.readers import limits
from starhouse.readers.formats import ecsv, fixed_width, text_layout
from starhouse.readers.formats.text_layout import SAMPLE_LINES, is_comment, split_record
from starhouse.readers.options import ReadOptions
from starhouse.readers.source import Chunk, MalformedRow, Source
from starhouse.readers.streams import decode_utf8
from starhouse.readers.type_conversion import NULL_STRINGS
from starhouse_udfs.errors import InputError

# The size of the first block, from which the layout is detected.
_FIRST_BLOCK_BYTES = 1 << 20
# Arrow converts a block column by column, which is fastest if this much of it stays in the CPU cache.
_ARROW_BLOCK_BYTES = 1 << 20
# The maximum number of lines in a record that has quoted line breaks.
_MAX_RECORD_LINES = 200
# A line with one of these prefixes is a comment even if it has as many fields as a row.
_COMMENT_PREFIXES = ("# ", "``", "#INFO\t")


def read_source(path: Path, stream: io.BufferedReader, options: ReadOptions) -> Source:
    """Return the table in the text file at `path`, whose UTF-8 content is `stream`."""
    blocks = _read_blocks(stream)
    head, is_last = next(blocks)
    head = head.removeprefix(b"\xef\xbb\xbf")
    while not is_last and len(re.findall(rb"\n[^#\n]", head)) < SAMPLE_LINES and len(head) < limits.MAX_HEADER_BYTES:
        next_block, is_last = next(blocks)
        head += next_block
    lines = decode_utf8(head, 1).split("\n")
    limits.check_row_size(max(map(len, lines)))
    comments = "\n".join(line for line in lines if line.startswith("#"))
    limits.check_header_size(len(comments) + 1)

    def get_row_blocks(header_line_count: int) -> Iterator[tuple[bytes, bool]]:
        return chain([(b"".join(head.split(b"\n", header_line_count)[header_line_count:]), is_last)], blocks)

    source = Source([], iter(()), comments=comments, is_untyped=True, decimal_mark=options.decimal_mark or ".")
    if is_ecsv := lines[0].startswith("# %ECSV"):
        delimiter, header_line_count = ecsv.apply_header(lines, source)
    else:
        has_layout = options.delimiter or options.header_row is not None
        if not has_layout and (fixed_width_source := fixed_width.try_read_source(path, lines, get_row_blocks)):
            fixed_width_source.decimal_mark = "." if fixed_width_source.types else source.decimal_mark
            return fixed_width_source
        delimiter, header_line_count = _apply_layout(lines, options, source)
    decimal_mark = "." if is_ecsv else options.decimal_mark
    source.chunks = _parse_chunks(get_row_blocks(header_line_count), header_line_count, delimiter, decimal_mark, source)
    return source


def _apply_layout(lines: list[str], options: ReadOptions, source: Source) -> tuple[str, int]:
    """Set the header's fields of `source`, and return the delimiter and the number of lines before the first row."""
    start = max((options.header_row or 0) - 1, 0)
    content = ((n, line) for n, line in enumerate(lines[start:], start + 1) if line.strip() and not is_comment(line))
    sample = dict(islice(content, SAMPLE_LINES))
    delimiter = options.delimiter
    if sample and (hint := re.fullmatch(r'"?sep=(.)"?', sample[min(sample)])):
        delimiter = delimiter or hint[1]
        del sample[min(sample)]
    if not sample:
        raise InputError("the file holds only comments and no table; export it again, or check --header-row")
    delimiter = delimiter or text_layout.detect_delimiter(list(sample.values()))
    rows: text_layout.Rows = {}
    record_end = 0
    for n in (n for n in sample if n > record_end):
        text, cells = _parse_record(lines, n - 1, delimiter, None)
        record_end = n + text.count("\n")
        rows |= {record_end: cells} if any(cells) else {}
    if not rows:
        raise InputError("the file holds only delimiters and no table; export it again")
    comment_rows = {
        n: split_record([line.lstrip("#")], delimiter)
        for n, line in enumerate(lines[: max(rows)], 1)
        if line[:1] == "#"
    }
    header_line_count = text_layout.apply_header(rows, comment_rows, options.header_row, source)
    data_rows = [cells for n, cells in rows.items() if n > header_line_count]
    if 2 * len(long_rows := [cells for cells in data_rows if len(cells) == len(source.names) + 1]) > len(data_rows):
        # Either every row ends in a delimiter, or R wrote its row names without a column name.
        if not any(cells[-1] for cells in long_rows):
            source.names.append("")
        elif lines[header_line_count - 1].startswith('"'):
            source.names.insert(0, "")
    descriptions = dict(re.findall(r"^#Column\t([^\t]+)\t(.*)", source.comments, re.MULTILINE))
    source.descriptions = {i: descriptions[name] for i, name in enumerate(source.names) if name in descriptions}
    return delimiter, header_line_count


def _read_blocks(stream: io.BufferedReader) -> Iterator[tuple[bytes, bool]]:
    """Yield each block of complete records, with line feeds as line endings, and whether it is the last."""
    remainder, block_bytes = b"", _FIRST_BLOCK_BYTES
    while True:
        block = b"".join([remainder, stream.read(block_bytes), stream.readline(block_bytes)])
        if block.endswith(b"\r") and stream.peek(1).startswith(b"\n"):
            block += stream.read(1)
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if not stream.peek(1):
            yield block, True
            return
        end = _find_last_record_end(block)
        remainder, block_bytes = block[end:], limits.CHUNK_BYTES
        limits.check_row_size(len(remainder))
        if end:
            yield block[:end], False


def _find_last_record_end(block: bytes) -> int:
    """Return the offset after the last unquoted line feed in `block`, or 0 if it holds no complete record.

    The backward search is limited to _MAX_RECORD_LINES, since an unbalanced quote is never closed.
    """
    last_line_end = end = block.rfind(b"\n") + 1
    quote_count = block.count(b'"', 0, end) if b'"' in block else 0
    for _ in range(_MAX_RECORD_LINES):
        if quote_count % 2 == 0:
            return end
        start = block.rfind(b"\n", 0, max(end - 1, 0)) + 1
        quote_count, end = quote_count - block.count(b'"', start, end), start
    return last_line_end


def _parse_chunks(
    blocks: Iterator[tuple[bytes, bool]], line_offset: int, delimiter: str, decimal_mark: str | None, source: Source
) -> Iterator[Chunk]:
    """Yield a Chunk for each of `blocks`. If `decimal_mark` is None, the first chunk that shows it sets it."""
    names = source.names
    for block, is_last in blocks:
        line_count = block.count(b"\n")
        if is_last and not block.endswith(b"\n"):
            _check_last_line(block, line_offset + line_count + 1, delimiter, len(names))
            block, line_count = block + b"\n", line_count + 1
        columns = _parse_with_arrow(block, names, delimiter, source)
        if columns and len(columns[0]) == line_count:
            chunk = Chunk(columns, line_offset + 1 + np.arange(line_count), get_row_text=_make_line_getter(block))
        else:
            chunk = _parse_with_csv_module(block, line_offset + 1, names, delimiter, source)
        decimal_mark = decimal_mark or text_layout.detect_decimal_mark(chunk, delimiter)
        source.decimal_mark = decimal_mark or "."
        yield chunk
        line_offset += line_count


def _make_line_getter(block: bytes) -> Callable[[int], str]:
    split_lines = functools.cache(lambda: block.split(b"\n"))
    return lambda row: split_lines()[row].decode()


def _check_last_line(block: bytes, line_number: int, delimiter: str, column_count: int) -> None:
    """Raise InputError if `block`, which has no final line feed, ends in the middle of a row."""
    line = decode_utf8(block[block.rfind(b"\n") + 1 :], line_number)
    starts_record = line.strip() and not is_comment(line) and line.count('"') % 2 == block.count(b'"') % 2
    if starts_record and (field_count := len(split_record([line], delimiter))) < column_count:
        raise InputError(
            f"the file stops in the middle of line {line_number}, after {field_count} of {column_count} fields, "
            "so it is truncated; download or export it again"
        )


def _parse_with_arrow(block: bytes, names: list[str], delimiter: str, source: Source) -> list[pa.Array] | None:
    """Return the columns of `block` in the types of `source`, or else as strings, or None if a line is not a row."""
    # Arrow would read a quote that follows a space as part of the value.
    has_padded_quotes = delimiter != " " and b'"' in block and f'{delimiter} "'.encode() in block
    if len(names) == 1 or (delimiter == " " and not source.types) or has_padded_quotes:
        return None
    keys = [str(i) for i in range(len(names))]
    for types in (source.types, {}) if {*source.types.values()} - {pa.string()} else ({},):
        # A comment or a repeated header would be parsed as a row of strings.
        if not types and (block.startswith(b"#") or b"\n#" in block or max(names, key=len).encode() in block):
            return None
        with suppress(pa.ArrowInvalid):
            table = arrow_csv.read_csv(
                pa.BufferReader(block),
                arrow_csv.ReadOptions(column_names=keys, use_threads=False, block_size=_ARROW_BLOCK_BYTES),
                arrow_csv.ParseOptions(delimiter=delimiter),
                arrow_csv.ConvertOptions(
                    column_types={key: types.get(i, pa.string()) for i, key in enumerate(keys)},
                    null_values=sorted(NULL_STRINGS),
                    decimal_point=source.decimal_mark,
                ),
            )
            return [column.combine_chunks() for column in table.columns]
    return None


def _parse_with_csv_module(block: bytes, first_line: int, names: list[str], delimiter: str, source: Source) -> Chunk:
    lines = decode_utf8(block, first_line).split("\n")[:-1]
    rows, line_numbers, record_texts, malformed_rows = [], [], [], []
    line_index = 0
    while line_index < len(lines):
        text, cells = _parse_record(lines, line_index, delimiter, len(names))
        line_number = first_line + line_index
        line_index += text.count("\n") + 1
        if text.startswith("#Table\t"):
            raise InputError(f"a second table starts at line {line_number}; export one table to a file")
        is_row = len(cells) >= len(names) and not any(cells[len(names) :])
        if is_comment(text) and (not is_row or text.startswith(_COMMENT_PREFIXES)):
            # VizieR reports truncation in a comment after the last row.
            source.comments += f"\n{text}" * text.startswith("#INFO")
        elif is_row and text.strip() and cells != names:
            rows.append(cells[: len(names)])
            line_numbers.append(line_number)
            record_texts.append(text)
        elif not is_row and any(cells):
            reason = f"{len(cells)} field{'s' * (len(cells) > 1)} where the header has {len(names)}"
            malformed_rows.append(MalformedRow(line_number, reason, text))
    columns = [pa.array(cells, pa.string()) for cells in (zip(*rows, strict=True) if rows else [()] * len(names))]
    return Chunk(columns, np.array(line_numbers, np.int64), malformed_rows, record_texts.__getitem__)


def _parse_record(lines: list[str], line_index: int, delimiter: str, field_count: int | None) -> tuple[str, list[str]]:
    """Return the text and fields of the record at `line_index`.

    The record spans several lines only if that is valid CSV and gives `field_count` fields. None allows any count.
    """
    text = lines[line_index]
    if text.count('"') % 2:
        candidates = range(line_index + 1, min(line_index + _MAX_RECORD_LINES, len(lines)))
        end = next((n for n in candidates if lines[n].count('"') % 2), line_index)
        with suppress(csv.Error):
            joined = "\n".join(lines[line_index : end + 1])
            if len(cells := split_record([joined], delimiter, strict=True)) == field_count or field_count is None:
                return joined, cells
    return text, split_record([text], delimiter)
