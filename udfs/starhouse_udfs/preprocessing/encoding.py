"""The encoding of one column as features: a number, a logarithm, a date, a longitude, or category indicators."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from starhouse_udfs.preprocessing import longitudes
from starhouse_udfs.rounding import JITTER_STD_PER_STEP, detect_rounding_step

# A non-negative column is log-transformed above this skewness, the usual bound of "highly skewed" (Bulmer 1979).
_MIN_LOG_SKEWNESS = 1.0
# The offset of a logarithm is whichever of these quantiles of the positive values minimises the absolute skewness.
_OFFSET_QUANTILES = (0, 0.05, 0.25, 0.5)
# The fraction of values in each tail that may be outliers, and are clipped so that they do not inflate the scale.
_OUTLIER_FRACTION = 0.005
# A column with at most this many distinct values is treated as discrete codes.
MAX_DISCRETE_VALUE_COUNT = 10
# The minimum fraction of non-missing values. Below it, most of the feature would be imputed.
_MIN_PRESENT_FRACTION = 0.5
# A category is encoded by at most this many of its most frequent levels, which is sufficient for months.
_MAX_LEVEL_COUNT = 12
# A string column is a category if those levels cover this fraction of the rows. Otherwise it is names, ids or prose.
_MIN_LEVEL_COVERAGE = 0.8
# Unique integers are an id if random integers in the same range would have more than this many ties on average.
_MIN_EXPECTED_TIES = 10
# Column names that denote an id, such as `id`, `user_uuid`, `userId` and `IdCustomer`.
_ID_NAME_PATTERN = re.compile(r"(^|[\W_])(?i:id|uuid)($|[\W_])|[a-z]I[Dd]$|^(ID|[Ii]d)[A-Z][a-z]")

# The exclusion reasons, which are values of `scope_features.reason`.
_REASON_BY_EXCLUDED_TREATMENT = {"drop": "set to drop", "id": "the id column", "label": "the label column"}
_REASON_MIXED_TYPES = "some values are not numbers"
_REASON_TOO_MANY_LEVELS = "too many different values for a category"
_REASON_NOT_DATES = "not dates"
_REASON_NOT_NUMBERS = "not numbers"
_REASON_NEGATIVE = "negative values have no logarithm"
# The reasons that are an error if the user requested the column.
INVALID_VALUE_REASONS = (
    _REASON_MIXED_TYPES,
    _REASON_TOO_MANY_LEVELS,
    _REASON_NOT_DATES,
    _REASON_NOT_NUMBERS,
    _REASON_NEGATIVE,
)


@dataclass(frozen=True)
class Feature:
    """One number derived from a column. Its scaled value is (value - centre) / scale * weight.

    Attributes:
        column_index: The index of the input column.
        name: The name of the input column.
        treatment: The encoding: `number`, `log`, `date`, `longitude`, `category` or `drop`.
        level: For a category, the value that this indicator represents.
        offset: For a logarithm, the term added to the value first.
        step: The rounding step of the values, or 0 if they are continuous.
        centre: The mean of the encoded values.
        scale: Their standard deviation, including the jitter.
        weight: The factor applied after scaling, which is 0 for an excluded feature.
        is_text: Whether the input column has a non-numeric dtype.
        reason: Why the feature is excluded, or None.
        wrap_start: For a longitude, the start of the 360 degrees into which the values are shifted.
        parser_version: The version of the rules by which strings are read. In version 1, which only stored features
            have, a date outside the years 1677 to 2262 is missing, and "3.0" is the level "3".
    """

    column_index: int
    name: str
    treatment: str
    level: str | None = None
    offset: float | None = None
    step: float = 0.0
    centre: float = 0.0
    scale: float = 1.0
    weight: float = 1.0
    is_text: bool = False
    reason: str | None = None
    wrap_start: float | None = None
    parser_version: int = 2

    def encode_values(self, column: pd.Series) -> np.ndarray:
        """Return the (n,) encoded values of `column` before scaling, with NaN for missing values."""
        if self.treatment == "category":
            levels = self.format_levels(column)
            return np.where(levels.isna(), np.nan, levels == self.level)
        if self.treatment == "date":
            return _parse_nanosecond_days(column) if self.parser_version == 1 else _parse_days(column)
        numbers = _parse_numbers(column)
        if self.wrap_start is not None:
            return longitudes.wrap_longitudes(numbers, self.wrap_start)
        return np.log(numbers.clip(0) + self.offset) if self.offset else numbers

    def format_levels(self, column: pd.Series) -> pd.Series:
        """Return the values of `column` as a category's levels, with nulls kept.

        Strings are levels as they are written. Numbers are compared by value, so that 7, 7.0 and "007" are one level of
        a column that was numeric when it was fitted.
        """
        is_number = pd.api.types.is_numeric_dtype(column)
        levels = (column if self.is_text or is_number else pd.Series(_parse_numbers(column), column.index)).astype(str)
        is_verbatim = self.is_text and not is_number and self.parser_version > 1
        return (levels if is_verbatim else levels.str.removesuffix(".0")).where(column.notna())

    def compute_jitter_scales(self, values: np.ndarray) -> np.ndarray:
        """Return the (n,) standard deviations of the jitter that masks the rounding of the encoded `values`.

        Under a logarithm, the rounding step decreases as the value increases.
        """
        step = np.log1p(self.step / np.exp(values)) if self.offset else np.full(len(values), self.step)
        return JITTER_STD_PER_STEP * np.nan_to_num(step)

    def mark_excluded(self, reason: str) -> Feature:
        """Return a copy with weight 0 and the exclusion `reason`."""
        return replace(self, weight=0.0, reason=reason)


def encode_column(index: int, name: str, column: pd.Series, treatment: str | None, is_named: bool) -> list[Feature]:
    """Return the features of one column. An excluded column gives one feature of weight 0.

    Args:
        index: The column's index in the table.
        name: The column's name.
        column: A sample of its values.
        treatment: Its entry in the setting `treatments`, or None to infer the encoding.
        is_named: Whether the setting `features` lists it, which disables the id and missing-value heuristics.
    """
    is_number = pd.api.types.is_numeric_dtype(column)
    base_feature = Feature(index, name, "drop", is_text=not is_number)
    if treatment in _REASON_BY_EXCLUDED_TREATMENT:
        return [base_feature.mark_excluded(_REASON_BY_EXCLUDED_TREATMENT[treatment])]
    present_values = (pd.Series(_parse_numbers(column)) if is_number else column).dropna()
    is_requested = is_named or treatment is not None
    if present_values.nunique() < 2:
        return [base_feature.mark_excluded("constant" if len(present_values) else "empty")]
    if not is_requested and len(present_values) < _MIN_PRESENT_FRACTION * len(column):
        return [base_feature.mark_excluded("mostly missing")]
    if not is_requested and (
        _ID_NAME_PATTERN.search(name) or (is_number and _is_integer_id(present_values.to_numpy()))
    ):
        return [base_feature.mark_excluded("an id")]

    if treatment is None and not is_number:
        treatment = "date" if np.isnan(_parse_days(present_values)).mean() < _OUTLIER_FRACTION else "category"
    if treatment == "category":
        frequencies = (
            base_feature.format_levels(present_values)
            .value_counts(normalize=True)
            .sort_index()
            .sort_values(ascending=False, kind="stable")
        )
        if frequencies.iloc[:_MAX_LEVEL_COUNT].sum() < _MIN_LEVEL_COVERAGE or len(frequencies) > max(
            2, len(present_values) / 2
        ):
            is_mixed = not is_number and np.isnan(_parse_numbers(present_values)).mean() < 1 - _MIN_LEVEL_COVERAGE
            return [base_feature.mark_excluded(_REASON_MIXED_TYPES if is_mixed else _REASON_TOO_MANY_LEVELS)]
        return _build_indicators(replace(base_feature, treatment="category"), frequencies)
    feature = replace(base_feature, treatment=treatment or "number")
    values = replace(feature, treatment="date" if treatment == "date" else "number").encode_values(present_values)
    values = values[~np.isnan(values)]
    if len(np.unique(values)) < 2:
        return [base_feature.mark_excluded(_REASON_NOT_DATES if treatment == "date" else _REASON_NOT_NUMBERS)]
    if treatment == "log" and values.min() < 0:
        return [base_feature.mark_excluded(_REASON_NEGATIVE)]
    if treatment == "longitude" or (
        treatment is None and longitudes.is_longitude_name(name) and longitudes.is_in_longitude_range(values)
    ):
        feature = replace(feature, treatment="longitude", wrap_start=longitudes.find_wrap_start(values))
    elif treatment == "log" or (treatment is None and _is_log_candidate(values)):
        offsets = np.quantile(values[values > 0], _OFFSET_QUANTILES, method="lower")
        offset = min(offsets, key=lambda offset: abs(_compute_skewness(np.log(values + offset))))
        feature = replace(feature, treatment="log", offset=float(offset))
    return [_fit_scaling(replace(feature, step=_estimate_step(values)), present_values)]


def _build_indicators(base_feature: Feature, frequencies: pd.Series) -> list[Feature]:
    """Return the indicator features of a category, given its levels' descending relative `frequencies`.

    Two levels require one indicator. With more levels, two rows differ in two indicators, so the step is sqrt(2).
    """
    step, levels = (
        (1.0, frequencies.iloc[:1]) if len(frequencies) == 2 else (2**0.5, frequencies.iloc[:_MAX_LEVEL_COUNT])
    )
    # The indicators of a column have one scale, so that a rare level is no more distant than a frequent one.
    scale = float(np.sqrt((levels * (1 - levels)).sum() + (JITTER_STD_PER_STEP * step) ** 2))
    return [
        replace(base_feature, level=str(level), step=step, centre=float(frequency), scale=scale)
        for level, frequency in levels.items()
    ]


def _fit_scaling(feature: Feature, present_values: pd.Series) -> Feature:
    """Return `feature` with its centre and scale. The scale includes the jitter, so near-constants stay small."""
    values = feature.encode_values(present_values)
    values = values[~np.isnan(values)]
    low, high = np.quantile(values, [_OUTLIER_FRACTION, 1 - _OUTLIER_FRACTION], method="nearest")
    # Clip only the values that lie outside the central range by more than its width.
    clipped = values.clip(2 * low - high, 2 * high - low) if high > low else values
    return replace(
        feature,
        centre=float(clipped.mean()),
        scale=float(np.hypot(clipped.std(), feature.compute_jitter_scales(clipped).mean())),
    )


def _estimate_step(values: np.ndarray) -> float:
    """Return the rounding step. For a few repeated values, such as codes or price tiers, it is their widest gap."""
    distinct = np.unique(values)
    is_discrete = len(distinct) <= min(MAX_DISCRETE_VALUE_COUNT, len(values) / MAX_DISCRETE_VALUE_COUNT)
    return detect_rounding_step(values) or (float(np.diff(distinct).max()) if is_discrete else 0.0)


def _is_log_candidate(values: np.ndarray) -> bool:
    return bool(values.min() >= 0 and len(np.unique(values)) > 2 and _compute_skewness(values) > _MIN_LOG_SKEWNESS)


def _compute_skewness(values: np.ndarray) -> float:
    centred = values - values.mean()
    # Normalise first, so that the cubes cannot overflow.
    centred = centred / (np.abs(centred).max() or 1)
    return float((centred**3).mean() / max(centred.var() ** 1.5, np.finfo(float).tiny))


def _is_integer_id(values: np.ndarray) -> bool:
    """Return whether `values` are unique integers in a range in which random integers would have many ties.

    Above 2^53, adjacent doubles are further apart than 1. There, distinct ids have ties, and the range is counted in
    doubles.
    """
    n, resolution = len(values), max(1.0, np.spacing(np.abs(values).max()))
    is_unique = resolution > 1 or len(np.unique(values)) == n
    is_dense = n * (n - 1) / 2 > _MIN_EXPECTED_TIES * (np.ptp(values) / resolution)
    return bool((values == values.round()).all() and is_unique and is_dense)


def _parse_numbers(column: pd.Series) -> np.ndarray:
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _parse_days(column: pd.Series) -> np.ndarray:
    """Parse ISO 8601 dates and timestamps of the years 1 to 9999 as (n,) days since 1970, with NaN for other values."""
    days = _parse_nanosecond_days(column).copy()
    # pandas parses only the years that fit in 64 bits of nanoseconds. Python's slower parser reads the others.
    is_unparsed = np.isnan(days) & column.notna().to_numpy()
    strings = _select_date_strings(column[is_unparsed])
    days[is_unparsed] = strings.map({string: _parse_day(string) for string in strings.dropna().unique()}).astype(float)
    return days


def _parse_nanosecond_days(column: pd.Series) -> np.ndarray:
    times = pd.to_datetime(_select_date_strings(column), format="ISO8601", errors="coerce", utc=True)
    return ((times - pd.Timestamp(0, tz="UTC")) / np.timedelta64(1, "D")).to_numpy(np.float64, na_value=np.nan)


def _select_date_strings(column: pd.Series) -> pd.Series:
    strings = column.astype("string")
    return strings.where(strings.str.match(r"\d{4}-\d\d-\d\d", na=False))


def _parse_day(string: str) -> float:
    try:
        time = datetime.fromisoformat(string)
    except ValueError:
        return np.nan
    return (time.replace(tzinfo=time.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)) / timedelta(days=1)
