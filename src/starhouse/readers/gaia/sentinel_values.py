"""Detect sentinel values for null in Gaia columns, such as astropy's 1e20 and the 99.999 or -999 of older programs.

An out-of-range value is a sentinel. A value whose digits are all nines can be a real proper motion or velocity, so it
is a sentinel only if it is a spike in the column's distribution.
"""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from starhouse.readers import type_conversion
from starhouse.readers.gaia import definitions, ids
from starhouse_udfs.errors import InputError

# The threshold excludes 9 and 9.9, which are too often real values.
_MIN_ALL_NINES_VALUE = 9.98
# Values are compared as float32, since many files store them in that type. Its 7 digits round the longer ones.
_ALL_NINES_VALUES = np.array(
    [10**n - 0.1**m for n in range(1, 10) for m in range(max(1, 8 - n)) if 10**n - 0.1**m > _MIN_ALL_NINES_VALUE],
    np.float32,
)
# From the largest int16 upwards, an out-of-range value cannot be explained by a wrong unit.
_MIN_LARGE_SENTINEL = 32_767
# The relative distance within which another value is a neighbour of an all-nines value.
_NEIGHBOUR_RADIUS = 0.02
# The relative distance within which a value near 9.99 must be isolated, since real values are common there.
_WIDE_NEIGHBOUR_RADIUS = 0.5
# A spike occurs at least this many times (1 + the count of its most frequent neighbour).
_MIN_SPIKE_RATIO = 3
# This many distinct out-of-range values indicate a wrong unit, if they are most of the column's distinct values.
_MIN_WRONG_UNIT_COUNT = 10
# 0 is a sentinel value if it occurs at least this many times, and in this fraction of the rows.
_MIN_ZERO_COUNT = 3
_MIN_ZERO_FRACTION = 0.02
_SENTINEL_IDS = pa.array([0, -1, -(2**31), -(2**63), *(sign * (10**n - 1) for n in range(2, 10) for sign in (1, -1))])


class SentinelDetector:
    """Replaces sentinel values with null. A spike found in one chunk also applies to the table's later chunks."""

    def __init__(self, is_star_table: bool) -> None:
        # A galaxy's velocity or magnitude may be outside the valid range for a star.
        self._is_star_table = is_star_table
        self._sentinels_by_column: dict[str, set[float]] = defaultdict(set)
        self._spike_values: set[tuple[str, np.float32]] = set()
        self._has_zero_sentinel: dict[str, bool] = {}

    def mask_measurements(self, columns: dict[str, pa.Array], unit_factors: dict[str, float]) -> dict[str, pa.Array]:
        """Return `columns`, still in the file's units, with null for sentinel and out-of-range values.

        `unit_factors` converts each column to Gaia Archive units.
        """
        with np.errstate(over="ignore"):
            numbers = {name: np.asarray(column).astype(np.float32) for name, column in columns.items()}
        solution = definitions.ASTROMETRY_COLUMNS[2:]
        has_zero_solution = np.logical_and.reduce([numbers[name] == 0 for name in solution if name in numbers])
        result = {}
        for name, values in numbers.items():
            is_missing = self._find_out_of_range_sentinels(name, values, unit_factors[name])
            for value in _find_all_nines(values) if name not in definitions.POSITION_COLUMNS else ():
                has_value = values == value
                # Two measurements of one star are unlikely to have the same all-nines value by chance.
                for other_name in (other_name for other_name in numbers if _is_same_column_family(name, other_name)):
                    is_missing |= has_value & (numbers[other_name] == value)
                if (name, value) in self._spike_values or _is_spike(values[~(has_value & is_missing)], value):
                    self._spike_values.add((name, value))
                    is_missing |= has_value
            if name in definitions.ZERO_SENTINEL_COLUMNS:
                if self._has_zero_sentinel.setdefault(name, not is_missing.any() and _has_zero_sentinel(values)):
                    is_missing |= values == 0
            elif name in solution and numbers.keys() >= set(solution):
                is_missing |= has_zero_solution
            result[name] = self._mask_values(name, columns[name], is_missing)
        return result

    def mask_ids(self, source_ids: pa.Array) -> pa.Array:
        """Return `source_ids` with null for the sentinels that a cross-match writes for unmatched rows."""
        is_missing = pc.is_in(source_ids, _SENTINEL_IDS)
        if (
            not is_missing.true_count
            or (pc.min(source_ids.filter(pc.invert(is_missing))).as_py() or 0) < ids.MIN_GAIA_ID
        ):
            return source_ids
        return self._mask_values("source_id", source_ids, np.asarray(is_missing))

    def _mask_values(self, name: str, column: pa.Array, is_missing: NDArray[np.bool_]) -> pa.Array:
        if not is_missing.any():
            return column
        self._sentinels_by_column[name].update(column.filter(is_missing).unique()[:100].to_pylist())
        return type_conversion.keep_where(column, pa.array(~is_missing))

    def format_warning(self) -> str | None:
        """Return a warning that lists the masked values by column, or None if there were none."""
        names_by_examples = defaultdict(list)
        for name, sentinels in self._sentinels_by_column.items():
            examples = ", ".join(f"{value:.6g}" for value in sorted(sentinels)[:3]) + ", ..." * (len(sentinels) > 3)
            names_by_examples[examples].append(name)
        description = "; ".join(f"{examples} in {', '.join(names)}" for examples, names in names_by_examples.items())
        return f"sentinel values were read as missing ({description})" if description else None

    def _find_out_of_range_sentinels(self, name: str, column: NDArray[np.float32], factor: float) -> NDArray[np.bool_]:
        valid_ranges = definitions.VALID_RANGES if self._is_star_table or name in definitions.POSITION_COLUMNS else {}
        min_value, max_value = np.array(valid_ranges.get(name, definitions.DEFAULT_VALID_RANGE), np.float32) / factor
        if not (is_out_of_range := (column < min_value) | (column > max_value)).any():
            return is_out_of_range
        distinct_values, counts = np.unique(column[is_out_of_range], return_counts=True)
        if name in definitions.FLAGGED_IF_OUT_OF_RANGE:
            # Other out-of-range astrometry is kept, so that `stars` flags the row and the quality gate counts it.
            is_sentinel = (abs(distinct_values) >= _MIN_LARGE_SENTINEL) | np.isin(
                abs(distinct_values), _ALL_NINES_VALUES
            )
            if name not in definitions.POSITION_COLUMNS and len(distinct_values) < _MIN_WRONG_UNIT_COUNT:
                is_frequent_integer = (counts >= _MIN_SPIKE_RATIO) & (distinct_values == distinct_values.round())
                is_sentinel |= (distinct_values == -1) | is_frequent_integer
            return np.isin(column, distinct_values[is_sentinel])
        if len(distinct_values) >= _MIN_WRONG_UNIT_COUNT and 2 * len(distinct_values) > len(np.unique(column)):
            raise InputError(
                f"most values of {name} are out of range, such as {distinct_values[-1]:.6g}; "
                f"declare the column's unit or, if it is not Gaia's, exclude it with --column {name}="
            )
        return is_out_of_range


def _is_same_column_family(name: str, other_name: str) -> bool:
    """Return whether two different columns are both astrometric or both not, and so tend to be null together."""
    astrometric_columns = definitions.FLAGGED_IF_OUT_OF_RANGE
    return name != other_name and (name in astrometric_columns) == (other_name in astrometric_columns)


def _find_all_nines(column: NDArray[np.float32]) -> NDArray[np.float32]:
    # These bounds are faster than a lookup of every value.
    magnitudes = np.abs(column)
    values = column[(magnitudes >= 99) | ((magnitudes > _MIN_ALL_NINES_VALUE) & (magnitudes < 10))]
    return np.unique(values[np.isin(np.abs(values), _ALL_NINES_VALUES)]) if len(values) else values


def _has_zero_sentinel(column: NDArray[np.float32]) -> bool:
    """Return whether `column` has no nulls and many zeros, although its other values have several decimals."""
    has_zeros = np.count_nonzero(column == 0) >= max(_MIN_ZERO_COUNT, int(_MIN_ZERO_FRACTION * len(column)))
    return bool(has_zeros and not np.isnan(column).any() and (column != column.round(1)).any())


def _is_spike(column: NDArray[np.float32], value: np.float32) -> bool:
    """Return whether `value` is isolated in `column`, or much more frequent than its neighbours."""
    count = np.count_nonzero(column == value)
    neighbours = column[(np.abs(column - value) <= _NEIGHBOUR_RADIUS * abs(value)) & (column != value)]
    radius = _NEIGHBOUR_RADIUS if abs(value) >= 99 else _WIDE_NEIGHBOUR_RADIUS
    if count and count == np.count_nonzero(np.abs(column - value) <= radius * abs(value)):
        return True
    return bool(count >= _MIN_SPIKE_RATIO * (1 + np.unique(neighbours, return_counts=True)[1].max(initial=0)))
