"""Format values for a journal table, with the same number of decimals throughout each column."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from starhouse.writers.rows import Rows

# The significant digits that the smallest non-zero value of an unrounded column keeps.
_MIN_SIGNIFICANT_DIGITS = 3
# A column whose largest magnitude is below 10 to this power is written in scientific notation.
_MIN_FIXED_POINT_EXPONENT = -4


@dataclass(frozen=True)
class Precision:
    """The significant digits of a format's floating-point columns.

    Attributes:
        default_digits: The digits of the largest value in an unrounded column.
        max_digits: A column whose values have at most this many digits is taken as rounded by the user, and keeps them
            all. A column that would have more in fixed-point notation is written in scientific notation.
    """

    default_digits: int
    max_digits: int


def infer_formats(rows: Rows, precision: Precision) -> list[str]:
    """Return a format spec for each column of `rows`, under which no non-zero value is printed as 0."""
    # For each column, the distinct powers of ten of its values' first and last significant digits.
    exponents: list[set[tuple[int, int]]] = [set() for _ in rows.columns]
    for arrays in rows.iter_portable_batches():
        for column_exponents, values in zip(exponents, arrays, strict=True):
            if pa.types.is_floating(values.type):
                strings = values.filter(pc.is_finite(values)).cast(pa.string()).to_pylist()
                numbers = filter(None, (Decimal(string).normalize() for string in strings))
                column_exponents.update((number.adjusted(), int(number.as_tuple().exponent)) for number in numbers)
    return [
        _select_float_format(column_exponents or {(0, 0)}, precision)
        if pa.types.is_floating(column.type)
        else ("s" if column.is_string else "d")
        for column, column_exponents in zip(rows.columns, exponents, strict=True)
    ]


def _select_float_format(exponents: set[tuple[int, int]], precision: Precision) -> str:
    first_exponents, last_exponents = zip(*exponents, strict=True)
    integer_digits = max(first_exponents) + 1
    digit_count = max(first - last + 1 for first, last in exponents)
    if digit_count <= precision.max_digits:
        decimals = max(-min(last_exponents), 0)
    else:
        digit_count = precision.default_digits
        decimals = max(digit_count - integer_digits, _MIN_SIGNIFICANT_DIGITS - 1 - min(first_exponents), 0)
    if integer_digits + decimals <= precision.max_digits and integer_digits > _MIN_FIXED_POINT_EXPONENT:
        return f".{decimals}f"
    return f".{max(digit_count, precision.default_digits) - 1}e"


def format_rows(rows: Rows, formats: list[str]) -> Iterator[tuple[str, ...]]:
    """Yield each row as single-line strings. Null and non-finite values are empty, and booleans are 0 or 1."""

    def format_value(value: object, spec: str) -> str:
        if value is None or (isinstance(value, float) and not math.isfinite(value)):
            return ""
        return " ".join(format(value, spec).replace("\t", " ").splitlines()).strip()

    def format_column(values: pa.Array, spec: str) -> list[str]:
        if values.type == pa.float32():
            # A direct cast would turn 0.1 into 0.10000000149.
            values = values.cast(pa.string()).cast(pa.float64())
        return [format_value(value, spec) for value in values.to_pylist()]

    for arrays in rows.iter_portable_batches():
        yield from zip(*map(format_column, arrays, formats, strict=True), strict=True)
