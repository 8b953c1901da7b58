"""Parse source ids exactly, and detect ids that were rounded."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starhouse.readers import type_conversion

# A real id encodes a sky pixel above bit 35 and a processing centre above bit 32. The smallest in DR3 is 4295806720.
MIN_GAIA_ID = 2**32
# Almost all Gaia ids are larger than this, whereas telephone and account numbers are smaller.
MIN_UNAMBIGUOUS_ID = 1e15
# A smaller non-integer is an invalid cell rather than a rounded id.
MIN_ROUNDED_ID = 1e6
# The maximum relative difference between a rounded id and its designation. A cross-match may pair different stars.
_SAME_ID_TOLERANCE = 1e-2
# The low 7 bits of a real id are a component number, which is 0.
_ID_STEP = 128
# Spreadsheets write larger numbers in exponent notation, which drops digits.
_MAX_EXACT_FLOAT_ID = 1e11
# The minimum number of ids with trailing zeros that is evidence of rounding to 15 digits.
_MIN_ROUNDED_ID_COUNT = 5
# The minimum total number of zero low bits that is evidence of rounding to a double.
_MIN_ZERO_BIT_COUNT = 30
_DESIGNATION_PATTERN = r"(?:Gaia ?(?:E?DR\d+|FPR)|Simulated\D*?) +\d+"
_MAX_INT64_STRING = str(2**63 - 1)


def cast_to_strings(column: pa.Array) -> pa.Array:
    """Return `column` as normalized strings, with null for each null marker."""
    strings = type_conversion.normalize_numeric_strings(strip_bytes_literals(column.cast(pa.string())))
    return pc.replace_substring_regex(strings, " +", " ") if pc.match_substring(strings, "  ").true_count else strings


def strip_bytes_literals(strings: pa.Array) -> pa.Array:
    """Remove the b'...' wrapper that pandas writes around the bytes values that it gets from astropy."""
    if pc.starts_with(strings, "b'").true_count:
        return pc.replace_substring_regex(strings, r"^b'(.*)'$", r"\1")
    return strings


def parse_exact_ids(column: pa.Array) -> pa.Array:
    """Return the ids or designations in `column` as int64, with null for each that lacks some of its digits."""
    if column.type == pa.int64():
        return column
    if column.type == pa.float64():
        is_integer = pc.and_(pc.less(pc.abs(column), _MAX_EXACT_FLOAT_ID), pc.equal(column, pc.floor(column)))
        return type_conversion.keep_where(column, is_integer).cast(pa.int64())
    if column.type == pa.string() and (integers := type_conversion.parse_canonical_integers(column)) is not None:
        return integers
    strings = cast_to_strings(column)
    strings = type_conversion.keep_where(
        strings, type_conversion.match_pattern(strings, rf"{_DESIGNATION_PATTERN}|-?\d+(?:[.,]0*)?")
    )
    digits = pc.replace_substring_regex(strings, r"^.* |[.,]0*$", "")
    digit_count = pc.utf8_length(digits)
    fits_int64 = pc.or_(
        pc.less(digit_count, 19), pc.and_(pc.equal(digit_count, 19), pc.less_equal(digits, _MAX_INT64_STRING))
    )
    return type_conversion.keep_where(digits, fits_int64).cast(pa.int64())


def parse_approximate_ids(column: pa.Array, decimal_mark: str) -> pa.Array:
    """Return the ids in `column` as doubles, including those in exponent notation."""
    if column.type == pa.string():
        return type_conversion.parse_doubles(cast_to_strings(column), decimal_mark)
    return column.cast(pa.float64(), safe=False)


def find_max_id(column: pa.Array, decimal_mark: str) -> float | None:
    """Return the largest id in `column`, or None if the column holds names or zero-padded codes rather than ids."""
    strings = cast_to_strings(column)
    numbers = pc.coalesce(
        parse_exact_ids(column).cast(pa.float64(), safe=False), parse_approximate_ids(column, decimal_mark)
    )
    has_names = 2 * len(numbers.drop_null()) < len(strings.drop_null())
    return (
        None
        if has_names or type_conversion.match_pattern(strings, r"0\d+").true_count
        else pc.max(numbers).as_py() or 0
    )


def has_designations(column: pa.Array) -> bool:
    """Return whether `column` holds a designation, such as `Gaia DR3 4295806720`."""
    return column.type == pa.string() and pc.match_substring_regex(column, _DESIGNATION_PATTERN).true_count > 0


def are_gaia_ids(column: pa.Array, max_id: float, column_name: str) -> bool:
    """Return whether `column` alone shows that the rows are Gaia sources. Other systems have 64-bit ids too."""
    if max_id < MIN_UNAMBIGUOUS_ID:
        return has_designations(column)
    exact_ids = parse_exact_ids(column)
    is_aligned = exact_ids.drop_null().to_numpy() % _ID_STEP == 0
    is_named = re.search(r"(?i)gaia|dr\d", column_name) or has_designations(column)
    return bool(is_named or 2 * is_aligned.sum() >= len(is_aligned) or has_rounded_ids(exact_ids))


def recover_ids(rounded_ids: pa.Array, designations: pa.Array) -> pa.Array:
    """Return the ids in `designations`, with null for each that contradicts the double in `rounded_ids`."""
    exact_ids = parse_exact_ids(designations)
    ratios = pc.divide(exact_ids.cast(pa.float64(), safe=False), rounded_ids)
    return type_conversion.keep_where(
        exact_ids, pc.less(pc.abs(pc.subtract(ratios, 1)), _SAME_ID_TOLERANCE).fill_null(True)
    )


def has_rounded_ids(column: pa.Array) -> bool:
    """Return whether the integers in `column` were rounded to a spreadsheet's 15 digits or a double's 53 bits.

    Real ids are multiples of 128, so only the higher digits and bits are evidence. After rounding, some id is non-zero
    in the last retained digit or bit. If that is always zero too, or the ids are adjacent, they are synthetic.
    """
    ids = np.unique(column.filter(pc.greater_equal(column, 10**17)).to_numpy())
    decimal_step = np.where(ids >= 10**18, 10**4, 10**3)
    is_decimal_rounded = not (ids % decimal_step).any() and (ids % (10 * decimal_step)).any()
    binary_step = np.spacing(ids.astype(np.float64)).astype(np.int64)
    is_binary_rounded = not (ids % binary_step).any() and (ids % (2 * binary_step)).any()
    has_enough_bits = np.log2(np.maximum(binary_step // _ID_STEP, 1)).sum() >= _MIN_ZERO_BIT_COUNT
    is_rounded = (is_decimal_rounded and len(ids) >= _MIN_ROUNDED_ID_COUNT) or (is_binary_rounded and has_enough_bits)
    return bool(is_rounded and np.diff(ids).max() > MIN_GAIA_ID)
