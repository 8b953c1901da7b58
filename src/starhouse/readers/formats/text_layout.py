"""Detect the delimiter, header and decimal mark of a text table or a sheet."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, zip_longest

import pyarrow as pa
import pyarrow.compute as pc

from starhouse.readers import dates, limits
from starhouse.readers.gaia.units import is_unit
from starhouse.readers.source import Chunk, Source
from starhouse.readers.type_conversion import NULL_STRINGS, NUMBER_PATTERNS, match_pattern
from starhouse.readers.type_inference import SYMBOL_PATTERN
from starhouse_udfs.errors import InputError

# The number of non-comment lines from which the layout is detected.
SAMPLE_LINES = 200
# The prior odds of decimal commas in a file with semicolons, whose points may belong to versions or codes.
_SEMICOLON_COMMA_ODDS = 10
_YEARS = range(1800, 2101)
_AMOUNT_AFFIXES = re.compile(rf"\s*{SYMBOL_PATTERN}\s*|^\(|\)$")
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,\s]*([eE][-+]?\d+)?")
# The border that TOPCAT and SQL shells draw around a table.
_BORDER = re.compile(r"[+|]?[-=]+(\+[-=]+)+[+|]?")
_UNDERLINE = re.compile(r"[-=: ]*[-=]{3}[-=: ]*")

csv.field_size_limit(limits.MAX_LINE_BYTES)

# The cells of each row, by its 1-based line number.
type Rows = dict[int, list[str]]


def is_comment(line: str) -> bool:
    """Return whether `line` is a comment, a Markdown code fence or a table border."""
    return line.startswith(("#", "```")) or bool(_BORDER.fullmatch(line))


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number with either decimal mark, and an optional currency or percent symbol."""
    return bool(_NUMBER.fullmatch(_AMOUNT_AFFIXES.sub("", cell)))


def split_record(lines: list[str], delimiter: str, strict: bool = False) -> list[str]:
    """Return the fields of the first record in `lines`. A space as `delimiter` matches any run of whitespace."""
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    record = next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), [])
    return [cell.strip() for cell in record]


def detect_delimiter(lines: list[str]) -> str:
    """Return the delimiter that gives the most `lines` an equal number of fields."""
    scores = {}
    # Decimal commas also give a constant field count. The comma is tried last, so any other delimiter wins a tie.
    for delimiter in "\t;|,":
        field_counts = Counter(count for line in lines if (count := len(split_record([line], delimiter))) > 1)
        if 2 * field_counts.total() > len(lines):
            scores[delimiter] = max(field_counts.values())
    if scores:
        return max(scores, key=scores.__getitem__)
    first_row, last_row = split_record(lines[:1], " "), split_record(lines[-1:], " ")
    is_single_column = Counter(len(split_record([line], " ")) for line in lines).most_common(1)[0][0] == 1
    return "," if is_single_column or (len(first_row) == 1 and not is_number(last_row[0])) else " "


def _count_filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _count_values(cells: Iterable[str]) -> int:
    return sum(cell not in NULL_STRINGS for cell in cells)


def _get_cell_type(cell: str) -> str:
    return "date" if dates.DATE_PATTERN.fullmatch(cell) else "number" if is_number(cell) else "string"


def _is_data_row(cells: list[str], rows_below: list[list[str]]) -> bool:
    """Return whether `cells` resemble `rows_below`, and so are not column names."""
    columns = [[cell for cell in column if cell not in NULL_STRINGS] for column in zip(*rows_below, strict=False)]
    pairs = [
        (cell, column) for cell, column in zip(cells, columns, strict=False) if cell not in NULL_STRINGS and column
    ]
    typed_pairs = []
    for cell, column in pairs:
        type_counts = Counter(map(_get_cell_type, column))
        if 2 * type_counts.pop("string", 0) <= len(column):
            typed_pairs.append((cell, column))
            if _get_cell_type(cell) not in type_counts:
                return False
    values = [cell for cell in cells if _get_cell_type(cell) != "string"]
    # pandas names columns 0, 1, 2 by default, and annual data often has years as column names.
    integers = [int(cell) for cell in values if cell.isdecimal()]
    if integers and len(integers) == len(values) and len(cells) > 1 and integers == sorted(set(integers)):
        are_years = len(integers) > 1 and all(integer in _YEARS for integer in integers)
        if are_years or (integers == list(range(len(integers))) and (len(integers) > 1 or not cells[0])):
            return False
        # Among words, a few integers are names if their columns hold no numbers of that length.
        if 2 * len(values) < _count_filled(cells) and all(
            cell.isdecimal() and cell != cells[0] and all(len(other) != len(cell) for other in column)
            for cell, column in typed_pairs
        ):
            values = []
    # Among strings alone, the only evidence is a cell that recurs in its column, other than in a repeated header.
    return bool(values) or (cells not in rows_below and any(column.count(cell) > 1 for cell, column in pairs))


def apply_header(rows: Rows, comment_rows: Rows, header_row: int | None, source: Source) -> int:
    """Set the names, units and warnings of `source` from the first `rows`, and return the header's last line number.

    `comment_rows` may hold the names. `header_row` is the line number of the names, 0 if none, or None to detect it.
    """
    column_count = Counter(map(len, rows.values())).most_common(1)[0][0]
    max_filled_count = max(_count_filled(cells) for cells in rows.values() if len(cells) == column_count)
    table_rows = {n: cells for n, cells in rows.items() if abs(len(cells) - column_count) <= 1}

    def is_label_row(line: int) -> bool:
        return not _is_data_row(rows[line], [row for n, row in rows.items() if n > line and len(row) == column_count])

    # A title or a note fills at most half of the columns.
    first_line = next(n for n, cells in table_rows.items() if 2 * _count_filled(cells) > max_filled_count)
    line = header_row or first_line
    has_names = header_row != 0 and (bool(header_row) or is_label_row(line))
    comments = [cells for n, cells in comment_rows.items() if n < line and len(cells) == column_count]
    comments = [cells for cells in comments if not _UNDERLINE.fullmatch("".join(cells))]
    if header_row is None and comments and (not has_names or not comments[-1][0]):
        has_units = len(comments) > 1 and 2 * sum(map(is_unit, comments[-1])) > column_count
        source.names = comments[-1 - has_units]
        source.units = {i: cell for i, cell in enumerate(comments[-1]) if has_units and cell not in NULL_STRINGS}
        return min(table_rows) - 1
    if not has_names:
        line = min(n for n, cells in table_rows.items() if n == first_line or _count_filled(cells) > 1)
        has_names = header_row is None and line < first_line and is_label_row(line)
    if not has_names:
        if header_row is None and len(first_cells := rows[min(rows)]) not in (1, column_count) and line > min(rows):
            raise InputError(
                f"line {min(rows)} names {len(first_cells)} columns, but the rows have {column_count} fields; "
                "quote the values that hold the delimiter, or pass --delimiter or --header-row"
            )
        source.names = [f"column_{i + 1}" for i in range(column_count)]
        if header_row is None:
            source.warnings.append(
                f"no row of column names was found, so the columns are column_1 to column_{column_count}; "
                f"if line {line} holds them, pass --header-row {line}"
            )
        return 0 if header_row == 0 else line - 1
    if line not in (all_rows := comment_rows | rows):
        raise InputError(f"line {line} is empty or beyond the first {SAMPLE_LINES} rows; check --header-row")
    return _read_header_rows(all_rows[line], line, rows, header_row is None, source)


def _read_header_rows(names: list[str], line: int, rows: Rows, is_detected: bool, source: Source) -> int:
    """Combine `names`, at `line`, with adjacent rows of names, units and dashes, and return the last line number."""
    upper_rows = [cells for n, cells in rows.items() if n < line]
    lower_lines = [n for n in rows if n > line]
    columns = zip_longest(*(rows[n] for n in lower_lines[1:]), fillvalue="")
    numeric_columns = {i for i, cells in enumerate(columns) if 2 * sum(map(is_number, cells)) > _count_values(cells)}
    names_line = line
    for n, next_n in zip(lower_lines, [*lower_lines[1:], 0], strict=False):
        words = [cell for i, cell in enumerate(rows[n]) if i in numeric_columns and cell not in NULL_STRINGS]
        if any(map(is_number, rows[n])):
            break
        if _UNDERLINE.fullmatch("".join(rows[n])):
            line = n
            break
        are_names = bool(words) and len({*rows[n]} - {""}) > 1 and len({*names[1:]} - {""}) < len(rows[n]) - 1
        if are_names and not all(map(is_unit, words)):
            upper_rows, names, names_line = [*upper_rows, names], rows[n], n
        elif (
            any(map(is_unit, words))
            or {*rows[n]} - {""} == {"-"}
            or _UNDERLINE.fullmatch("".join(rows.get(next_n, "")))
        ):
            source.units = {i: cell for i, cell in enumerate(rows[n]) if cell not in NULL_STRINGS}
        else:
            break
        line = n
    # A cell of an upper row spans the empty cells to its right. It is needed only if the names below are incomplete.
    while upper_rows and _count_filled(upper_rows[-1]) > 1:
        if len({*names} - {""}) == _count_filled(names) and (names[0] or not upper_rows[-1][0]):
            break
        groups: Iterable[str] = accumulate(upper_rows.pop() + [""] * len(names), lambda left, cell: cell or left)
        names = ["_".join(dict.fromkeys(filter(None, pair))) for pair in zip(groups, names, strict=False)]
    if is_detected and (upper_rows or all(map(is_number, names))):
        skipped = ", and the text above it skipped" * bool(upper_rows)
        source.warnings.append(f"line {names_line} was taken as the column names{skipped}; see --header-row")
    source.names = names
    return line


def detect_decimal_mark(chunk: Chunk, delimiter: str) -> str | None:
    """Return the decimal mark that more cells of `chunk` require, or None if no cell requires one.

    Raise InputError if a cell such as `1,234` or `2.239` has two plausible values.
    """
    votes = Counter[str]()
    ambiguous_cells: dict[str, tuple[int, str]] = {}
    for column in (column for column in chunk.columns if column.type == pa.string()):
        # Outside the locales that delimit with semicolons, `2.239` is suspect only next to an integer such as `322`.
        is_point_suspect = delimiter == ";" or match_pattern(column, r" *-?[1-9]\d{0,2} *").true_count > 0
        rows = pc.indices_nonzero(pc.match_substring_regex(column, r"\d[.,]\d"))[:SAMPLE_LINES]
        for row, cell in zip(rows.to_pylist(), column.take(rows).to_pylist(), strict=True):
            number = _AMOUNT_AFFIXES.sub("", cell.strip()).replace("\u2212", "-")
            marks = [mark for mark in ".," if re.fullmatch(NUMBER_PATTERNS[mark], number)]
            # Four groups that are separated by points are more often an IP address.
            if len(marks) == 1 and number.count(".") < 3:
                votes[marks[0]] += 1
            elif len(marks) > 1 and ("," in number or is_point_suspect or votes[","]):
                ambiguous_cells.setdefault("," if "," in number else ".", (chunk.lines[row], cell))
    decimal_mark = "," if votes[","] * (_SEMICOLON_COMMA_ODDS if delimiter == ";" else 1) > votes["."] else "."
    for mark, (line, cell) in ambiguous_cells.items():
        # A mark is settled if the file has decimals, and writes either most or none of them with that mark.
        if mark != delimiter and (not votes or (mark != decimal_mark and votes[mark])):
            raise InputError(
                f"line {line} holds {cell}, in which {mark!r} may mark thousands or decimals; "
                "pass --decimal-mark . or --decimal-mark ,"
            )
    return decimal_mark if votes else None
