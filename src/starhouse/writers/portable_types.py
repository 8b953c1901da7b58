"""Convert decimals, dates and timestamps without loss, for the formats that have only numbers, booleans and strings."""

import sys
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

# A decimal of scale 0 whose magnitude is below this fits an int64.
_INT64_LIMIT = 2**63


def select_type(data_type: pa.DataType, arrays: Iterable[pa.Array]) -> pa.DataType:
    """Return the type that stores a column of `data_type`. Its values, `arrays`, are read only if it is a decimal.

    A decimal is stored as an int64 if its scale is 0, or as a double if every value has at most 15 significant digits,
    which a double prints back exactly. Any other decimal, a date and a timestamp are stored as strings.
    """
    if pa.types.is_temporal(data_type):
        return pa.string()
    if not pa.types.is_decimal(data_type):
        return data_type
    if data_type.scale == 0:
        fits_int64 = all(int(pc.max(pc.abs(values)).as_py() or 0) < _INT64_LIMIT for values in arrays)
        return pa.int64() if fits_int64 else pa.string()
    return pa.float64() if all(_count_digits(values) <= sys.float_info.dig for values in arrays) else pa.string()


def convert_values(values: pa.Array, portable_type: pa.DataType) -> pa.Array:
    """Return `values` as `portable_type`, the result of `select_type`. Times are ISO 8601 in UTC, with no suffix."""
    if pa.types.is_timestamp(values.type):
        strings = pc.replace_substring(values.cast(pa.timestamp(values.type.unit)).cast(pa.string()), " ", "T")
        return pc.replace_substring_regex(strings, r"\.0+$", "")
    if pa.types.is_decimal(values.type):
        # Arrow's direct cast to a double is not correctly rounded: it gives 19.990000000000002 for 19.99.
        return _format_decimals(values).cast(portable_type)
    return values.cast(portable_type)


def has_exponent(decimals: pa.Array) -> bool:
    """Return whether Arrow prints one of `decimals` with an exponent, as it does with 0E-10 and 1.2E-7."""
    return bool(pc.match_substring(decimals.cast(pa.string()), "E").true_count)


def _format_decimals(decimals: pa.Array) -> pa.Array:
    if has_exponent(decimals):
        return pa.array([None if value is None else f"{value:f}" for value in decimals.to_pylist()], pa.string())
    return decimals.cast(pa.string())


def _count_digits(decimals: pa.Array) -> int:
    """Return the largest number of significant digits in `decimals`, excluding leading and trailing zeros."""
    digits = pc.replace_substring_regex(decimals.cast(pa.string()), r"[-.]|E.*", "")
    return pc.max(pc.binary_length(pc.utf8_trim(digits, "0"))).as_py() or 0
