"""The raw table's types, and the conversion of columns to them.

A type name is a key of _ARROW_TYPES, or `decimal(P,S)`. The manifest stores these names.
"""

import json
import re
import unicodedata
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

# `long` marks a column with integers that a double would round.
_ARROW_TYPES = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "long": pa.int64(),
    "int": pa.int64(),
    "double": pa.float64(),
    "date": pa.date32(),
    "timestamp_ntz": pa.timestamp("us"),
    "timestamp": pa.timestamp("us", "UTC"),
    "string": pa.string(),
}
_TYPE_NAMES = {arrow_type: name for name, arrow_type in _ARROW_TYPES.items()}
# Each type holds the values of those before it. A time without a zone is taken as UTC.
_WIDENING_ORDERS = (("int", "long"), ("int", "double"), ("date", "timestamp_ntz", "timestamp"))
_MAX_EXACT_DOUBLE_INTEGER = 2**53
# A double preserves a decimal number of up to this many digits.
_DOUBLE_DIGITS = 15
_INT64_DIGITS = 19
_MAX_DECIMAL_DIGITS = 38

_NULL_WORDS = ("null", "nan", "-nan", "na", "n/a", "none", "#n/a", "<na>")
# The strings that denote null in a column that is not a string column.
NULL_STRINGS = frozenset(
    {"", "-", "--", "---", "?", "\\N", "NaN", "NaT"}
    | {spelling for word in _NULL_WORDS for spelling in (word, word.upper(), word.title())}
)

_EXPONENT = r"(?:[eEdD][-+]?\d+)?"
# The regular expression of a number with optional thousands separators, for each decimal mark.
NUMBER_PATTERNS = {
    ".": rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[, ']\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}|\d+)(?:\.\d*)?|\.\d+){_EXPONENT}",
    ",": rf"[-+]?(?:[1-9]\d{{0,2}}(?:[. '{chr(0xA0)}{chr(0x202F)}]\d{{3}})+|\d+)(?:,\d+)?{_EXPONENT}",
}


def get_arrow_type(type_name: str) -> pa.DataType:
    """Return the Arrow type that `type_name` denotes."""
    return _ARROW_TYPES.get(type_name) or pa.decimal128(*map(int, re.findall(r"\d+", type_name)))


def get_type_name(column: pa.Array) -> str:
    """Return the name of the type that describes the values of `column`, which is in a type of the raw table."""
    if column.null_count == len(column):
        return "null"
    if column.type == pa.int64():
        min_value, max_value = pc.min_max(column).values()
        return "long" if max(-min_value.as_py(), max_value.as_py()) > _MAX_EXACT_DOUBLE_INTEGER else "int"
    return _TYPE_NAMES.get(column.type) or f"decimal({column.type.precision},{column.type.scale})"


def get_common_type(type_names: Iterable[str]) -> str:
    """Return the name of the type that holds values of all `type_names` without loss."""
    names = set(type_names) - {"null"}
    if len(names) <= 1:
        return next(iter(names), "null")
    decimal_types = [get_arrow_type(name) for name in names if name.startswith("decimal")]
    other_names = {name for name in names if not name.startswith("decimal")}
    if decimal_types and other_names <= {"int", "long"}:
        scale = max(decimal_type.scale for decimal_type in decimal_types)
        precision = scale + max(_INT64_DIGITS * bool(other_names), *(t.precision - t.scale for t in decimal_types))
        return f"decimal({precision},{scale})" if precision <= _MAX_DECIMAL_DIGITS else "string"
    if decimal_types and other_names <= {"int", "double"}:
        return "double" if max(decimal_type.precision for decimal_type in decimal_types) <= _DOUBLE_DIGITS else "string"
    return next((max(names, key=order.index) for order in _WIDENING_ORDERS if names <= set(order)), "string")


def cast_column(column: pa.Array, target_type: pa.DataType) -> pa.Array:
    """Return `column` as `target_type`. Arrow's direct cast of a decimal does not give the nearest double."""
    is_inexact = pa.types.is_decimal(column.type) and target_type == pa.float64()
    return (column.cast(pa.string()) if is_inexact else column).cast(target_type)


def cast_to_raw_type(column: pa.Array) -> pa.Array:
    """Return `column` in a type of the raw table, with NaN as null. Values that no such type holds become strings."""
    arrow_type = column.type
    if pa.types.is_floating(arrow_type):
        column = column.cast(pa.float64())
        is_nan = pc.is_nan(column)
        return pc.if_else(is_nan, None, column) if is_nan.true_count else column
    if arrow_type in _TYPE_NAMES:
        return column
    if pa.types.is_dictionary(arrow_type):
        return cast_to_raw_type(column.dictionary_decode())
    target_type = pa.int64() if pa.types.is_integer(arrow_type) else pa.string()
    if pa.types.is_timestamp(arrow_type):
        target_type = _ARROW_TYPES["timestamp" if arrow_type.tz else "timestamp_ntz"]
    elif pa.types.is_date(arrow_type):
        target_type = pa.date32()
    elif pa.types.is_decimal(arrow_type) and 0 <= arrow_type.scale <= arrow_type.precision <= _MAX_DECIMAL_DIGITS:
        target_type = pa.decimal128(arrow_type.precision, arrow_type.scale)
    for candidate_type in (target_type, pa.string()):
        if (converted_column := try_cast_column(column, candidate_type)) is not None:
            return converted_column
    cells = column.to_pylist()
    return pa.array([None if cell is None else json.dumps(cell, default=str) for cell in cells], pa.string())


def normalize_strings(strings: pa.Array, null_strings: Iterable[str] = ("",)) -> pa.Array:
    """Trim `strings`, compose accents and replace no-break spaces. Values in `null_strings` become null."""
    strings = pc.utf8_trim(strings, " \t\n\x00\xa0")
    if pc.string_is_ascii(strings).false_count:
        strings = pc.replace_substring(_normalize_unicode(strings, "NFC"), "\xa0", " ")
    is_missing = pc.is_in(strings, pa.array(null_strings, pa.string()))
    return pc.if_else(is_missing, None, strings) if is_missing.true_count else strings


def _normalize_unicode(strings: pa.Array, form: str) -> pa.Array:
    # Arrow's utf8_normalize decomposes characters but does not recompose them.
    return pa.array([cell and unicodedata.normalize(form, cell) for cell in strings.to_pylist()], pa.string())  # type: ignore[arg-type]


def normalize_numeric_strings(strings: pa.Array) -> pa.Array:
    """Return `strings` normalized, with null for each value in NULL_STRINGS."""
    return normalize_strings(strings, NULL_STRINGS)


def match_pattern(strings: pa.Array, pattern: str) -> pa.Array:
    """Return, for each of `strings`, whether the regular expression `pattern` matches it in full."""
    return pc.match_substring_regex(strings, f"^(?:{pattern})$")


def keep_where(column: pa.Array, condition: pa.Array) -> pa.Array:
    """Return `column` with null wherever `condition` is not true."""
    return pc.if_else(condition, column, None)


def try_cast_column(column: pa.Array, target_type: pa.DataType) -> pa.Array | None:
    """Return `column` cast to `target_type`, or None if any value cannot be cast."""
    try:
        # Arrow formats an error for every value that fails, so the first value is tried on its own.
        column[:1].cast(target_type)
        return column.cast(target_type)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return None


def canonicalize_numbers(strings: pa.Array, decimal_mark: str) -> pa.Array:
    """Rewrite each number with a decimal point and no thousands separators. Other strings become null."""
    if decimal_mark == "." and try_cast_column(strings, pa.float64()) is not None:
        return pc.utf8_ltrim(strings, "+")
    if pc.string_is_ascii(strings).false_count:
        # NFKC would turn a superscript or a circled number into plain digits, as in 10² to 102.
        strings = keep_where(strings, match_pattern(strings, r"\P{No}*"))
        strings = pc.replace_substring(_normalize_unicode(strings, "NFKC"), "\u2212", "-")
    # Convert negatives in accounting notation. A mark is required, since "(1)" may be a footnote and "1-" a code.
    strings = pc.replace_substring_regex(strings, r"^\(([\d., ]*[., ]\d+)\)$|^([\d., ]*[.,]\d+)-$", r"-\1\2")
    strings = keep_where(strings, match_pattern(strings, NUMBER_PATTERNS[decimal_mark] + "|[-+]?(?i:inf|infinity)"))
    strings = pc.replace_substring_regex(strings, r"^\+|[ ',]" if decimal_mark == "." else r"^\+|[ '.]", "")
    return pc.replace_substring_regex(pc.replace_substring(strings, ",", "."), "[dD]", "e")


def parse_doubles(strings: pa.Array, decimal_mark: str) -> pa.Array:
    """Parse the result of `normalize_numeric_strings` as doubles. Unparsable strings become null."""
    return cast_to_raw_type(canonicalize_numbers(strings, decimal_mark).cast(pa.float64()))


def parse_canonical_integers(strings: pa.Array) -> pa.Array | None:
    """Return `strings` as int64 if formatting the integers reproduces them exactly, and None otherwise."""
    integers = try_cast_column(strings, pa.int64())
    return integers if integers is not None and integers.cast(pa.string()).equals(strings) else None


def record_parse_errors(
    raw_values: pa.Array, parsed_values: pa.Array, column_name: str, expected_type: str, errors_by_row: dict[int, str]
) -> None:
    """Add a reason to `errors_by_row` for each row index at which a non-null raw value was parsed as null."""
    if parsed_values.null_count > raw_values.null_count:
        for row in pc.indices_nonzero(pc.and_(raw_values.is_valid(), parsed_values.is_null())).to_pylist():
            errors_by_row.setdefault(
                row, f"{column_name} is {raw_values[row].as_py()[:60]!r}, which is not {expected_type}"
            )
