"""Decide the type of a text column from the traits of its values, and parse it.

A trait is a fact about at least one value: a type name, or one of the constants below. The traits of chunks and files
combine by union, so one rule decides the type for a chunk, a file or a dataset. The manifest stores the traits.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starhouse.readers import dates, limits, type_conversion
from starhouse.readers.type_conversion import keep_where, match_pattern

# A null token that is also a plausible label, such as NA for North America.
_NULL_LABEL = "has null label"
# A few values that are neither numbers nor codes. In a floating-point column their rows are malformed.
WORDS = "has words"
_DAY_FIRST = "has day first"
_MONTH_FIRST = "has month first"
_AMBIGUOUS_DATE = "has ambiguous date"
_SYMBOL_PREFIX = "has symbol "
_TRAIT_PATTERNS = {
    "has negative": r"[-\x{2212}].*",
    "has fraction": r".*(?:[.,]\d|[eE][-+]).*",
    "has bare number": r"[-+]?[\d.,]*[1-9][\d.,]*",
    "has plus sign": r"\+[\d ]+",
    "has bare exponent": r"\d+[eEdD]\d+",
    "has parentheses": r"\(\d+\)",
}
# A phone number, a code such as 12E3 and a footnote are numbers only in a column that has one of these other traits.
_REQUIRED_TRAITS = {
    "has plus sign": {"has negative", "has fraction"},
    "has bare exponent": {"has fraction"},
    "has parentheses": {"has bare number"},
}
_CODE_PATTERN = r"[\w.-]*\d[\w.-]*"
SYMBOL_PATTERN = r"(?:[A-Z]{0,2}\$|[%¢£¥₩₪₫€₱₴₹₺₽])"
# A column with more distinct numbers than this, none of which is spelled in two ways, holds measurements.
_MAX_CODE_COUNT = 10_000


def decide_type(traits: Collection[str]) -> str:
    """Return the name of the type of a column that has `traits`."""
    type_name = type_conversion.get_common_type(trait for trait in traits if not trait.startswith("has "))
    symbols = {trait.removeprefix(_SYMBOL_PREFIX) for trait in traits if trait.startswith(_SYMBOL_PREFIX)}
    is_string = (
        (type_name == "null" and _NULL_LABEL in traits)
        or (type_name != "double" and WORDS in traits)
        or (_DAY_FIRST in traits and _MONTH_FIRST in traits)
        or any(trait in traits and required.isdisjoint(traits) for trait, required in _REQUIRED_TRAITS.items())
        or len(symbols) > 1
        # Next to 36%, a bare 0.4 may mean 40% or 0.4%.
        or ("%" in symbols and "has bare number" in traits)
    )
    return "string" if is_string else type_name


def get_parser_name(traits: Collection[str]) -> str:
    """Return how a column with `traits` is parsed. The results of one parser can be cast to a wider type."""
    type_name = decide_type(traits)
    if type_name.startswith(("date", "timestamp")):
        return "month-first date" if _MONTH_FIRST in traits else "day-first date"
    return type_name if type_name in ("null", "string", "boolean") else "number"


def has_ambiguous_dates(traits: Collection[str]) -> bool:
    """Return whether a column with `traits` holds dates such as 03/04/2021, and none that shows the order."""
    return _AMBIGUOUS_DATE in traits and decide_type(traits) != "string" and not {_DAY_FIRST, _MONTH_FIRST} & {*traits}


def find_code_spellings(numbers: pa.Array) -> list[str]:
    """Return distinct canonical `numbers` that are codes: spellings of one non-zero number, or 3.9 and 3.10."""
    doubles = numbers.cast(pa.float64())
    counts = pc.value_counts(doubles.filter(pc.and_(pc.not_equal(doubles, 0), pc.is_finite(doubles))))
    if repeated := counts.field("values").filter(pc.greater(counts.field("counts"), 1)):
        return numbers.filter(pc.equal(doubles, repeated[0])).to_pylist()
    # A program that formats a measurement as 3.10 formats another as 3.90.
    successors = pc.replace_substring_regex(numbers.filter(pc.ends_with(numbers, ".9")), "9$", "10")
    versions = successors.filter(pc.is_in(successors, numbers)).to_pylist()
    return [versions[0].removesuffix("10") + "9", versions[0]] if versions else []


def parse_amounts(strings: pa.Array, decimal_mark: str) -> pa.Array:
    """Return `strings` as canonical numbers without a currency or percent symbol. Other strings become null."""
    if type_conversion.try_cast_column(strings, pa.float64()) is None:
        strings = pc.replace_substring_regex(strings, rf"[ \x{{202f}}]*{SYMBOL_PATTERN} *", "", max_replacements=1)
        strings = pc.replace_substring_regex(strings, r"^\((\d+)\)$", r"-\1")
    return type_conversion.canonicalize_numbers(strings, decimal_mark)


def _is_date(text: str, date_format: str | None) -> bool:
    return any(dates.parse_datetime(text, is_day_first, date_format) for is_day_first in (True, False))


@dataclass
class ColumnProfile:
    """The traits of one column of one file."""

    traits: set[str] = field(default_factory=set)
    # The distinct canonical spellings of the column's numbers, until there are more than _MAX_CODE_COUNT.
    spellings: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))
    # True if the column is known to hold quantities, so that the spelling of a number has no meaning.
    is_measurement: bool = False
    # Why a column of mostly numbers or dates is a string column.
    reason: str = ""

    @property
    def _compares_spellings(self) -> bool:
        return not self.is_measurement and len(self.spellings) <= _MAX_CODE_COUNT

    def declare_type(self, type_name: str, strings: pa.Array, date_format: str | None) -> None:
        """Set the type to `type_name`. A chunk's normalized `strings` only determine the order of day and month."""
        if type_name.startswith(("date", "timestamp")):
            texts = [text for text in strings.unique().drop_null().to_pylist() if _is_date(text, date_format)]
            self._add_dates(pa.array(texts, pa.string()), date_format)
        self.traits = {type_name} | (self.traits & {_DAY_FIRST, _MONTH_FIRST, _AMBIGUOUS_DATE})

    def _add_dates(self, values: pa.Array, date_format: str | None) -> bool:
        """If the distinct non-null `values` are all dates, add their traits and return True."""
        if not len(values) or not _is_date(values[0].as_py(), date_format):
            return False
        # ISO 8601 values that Arrow parses as one type have the same traits.
        iso_types = (pa.timestamp("us"), pa.timestamp("us", "UTC"))
        if not date_format and any(type_conversion.try_cast_column(values, t) is not None for t in iso_types):
            values = values.take([np.argmax(pc.binary_length(values))])
        traits = set()
        for text in values.to_pylist():
            day_first, month_first = (dates.parse_datetime(text, order, date_format) for order in (True, False))
            if not (parsed := day_first or month_first):
                self.reason = f"{text[:60]!r} is not a date"
                return False
            if day_first != month_first:
                traits.add(_MONTH_FIRST if not day_first else _AMBIGUOUS_DATE if month_first else _DAY_FIRST)
            has_time = ":" in text or parsed.time() != parsed.min.time()
            traits.add("timestamp" if parsed.tzinfo else "timestamp_ntz" if has_time else "date")
        self.traits |= traits
        return True

    def add_strings(self, strings: pa.Array, decimal_mark: str, date_format: str | None, only_dates: bool) -> None:
        """Add the traits of a chunk's normalized `strings`. With `only_dates`, a number counts as a string."""
        values = strings.unique().drop_null()
        if not self.is_measurement and match_pattern(values, "NA|Na|None|none|NONE").true_count:
            self.traits.add(_NULL_LABEL)
        values = values if only_dates else type_conversion.normalize_numeric_strings(values).drop_null()
        if not len(values) or "string" in self.traits or self._add_dates(values, date_format):
            return
        if only_dates:
            self.traits.add("string")
        elif not match_pattern(values, "(?i:true|false)").false_count:
            self.traits.add("boolean")
        elif not self._compares_spellings and (integers := type_conversion.parse_canonical_integers(values)):
            self.traits.add(type_conversion.get_type_name(integers))
        else:
            self._add_numbers(strings, values, parse_amounts(values, decimal_mark))

    def _add_numbers(self, strings: pa.Array, values: pa.Array, numbers: pa.Array) -> None:
        """Add the traits of the distinct `values` of `strings`, whose canonical spellings are `numbers`."""
        words, values, numbers = (
            values.filter(numbers.is_null()),
            values.filter(numbers.is_valid()),
            numbers.drop_null(),
        )
        if len(words):
            word_count, number_count = pc.is_in(strings, words).true_count, pc.is_in(strings, values).true_count
            if word_count <= number_count:
                self.reason = f"{words[0].as_py()[:60]!r} is not a number"
            are_few = word_count <= max(1, limits.MAX_MALFORMED_FRACTION * (word_count + number_count)) < number_count
            self.traits.add(WORDS if are_few and not match_pattern(words, _CODE_PATTERN).true_count else "string")
        if "string" in self.traits:
            return
        self.traits |= {
            trait for trait, pattern in _TRAIT_PATTERNS.items() if match_pattern(values, pattern).true_count
        }
        amounts = values.filter(pc.match_substring_regex(values, SYMBOL_PATTERN))
        symbols = pc.extract_regex(amounts, f"(?P<symbol>{SYMBOL_PATTERN})").field(0).unique().to_pylist()
        self.traits |= {_SYMBOL_PREFIX + symbol for symbol in symbols}
        if symbols:
            self.reason = self.reason or "its values do not all have the same currency or percent symbol"
        if self.is_measurement:
            self.traits -= _REQUIRED_TRAITS.keys()

        # An integer of 16 or more digits is an id, which a double would round. pandas may append ".0" to it.
        has_ids = match_pattern(numbers, r"-?\d{16,}(?:\.0*)?").true_count > 0
        is_integer = not match_pattern(numbers, r"-?\d+" + r"(?:\.0*)?" * has_ids).false_count
        is_code = match_pattern(numbers, r"0\d+" if self.is_measurement else r"-?0\d.*").true_count
        if is_integer:
            integers = type_conversion.try_cast_column(pc.replace_substring_regex(numbers, r"\.0*$", ""), pa.int64())
            self.traits.add("string" if integers is None or is_code else type_conversion.get_type_name(integers))
        else:
            # A double is determined by 17 significant digits, so a number with more has digits that it would lose.
            digits = pc.replace_substring(numbers, ".", "")
            is_code = is_code or match_pattern(digits, r"-?0*[1-9]\d{16,}[1-9]0*").true_count
            has_ids = match_pattern(numbers, r"-?\d{16,}").true_count > 0
            self.traits.add("string" if has_ids or (is_code and not self.is_measurement) else "double")
        if self._compares_spellings and not symbols:
            self.spellings = pa.concat_arrays([self.spellings, numbers]).unique()
            if "double" in self.traits and (spellings := find_code_spellings(self.spellings)):
                self.traits.add("string")
                self.reason = f"it holds both {' and '.join(spellings[:2])}"
            self.is_measurement = decide_type(self.traits) == "double" and len(self.spellings) > _MAX_CODE_COUNT


def parse_strings(strings: pa.Array, traits: Collection[str], decimal_mark: str, date_format: str | None) -> pa.Array:
    """Parse the result of `normalize_numeric_strings` in the type for `traits`. Unparsable strings become null."""
    arrow_type = type_conversion.get_arrow_type(decide_type(traits))
    if arrow_type == pa.null():
        return pa.nulls(len(strings))
    if arrow_type == pa.bool_():
        return keep_where(strings, match_pattern(strings, "(?i:true|false|0|1)")).cast(arrow_type)
    if pa.types.is_temporal(arrow_type):
        if not date_format and (parsed := type_conversion.try_cast_column(strings, arrow_type)) is not None:
            return parsed
        encoded = strings.dictionary_encode()
        texts = encoded.dictionary.to_pylist()
        times = [dates.parse_datetime(text, _MONTH_FIRST not in traits, date_format) for text in texts]
        return pa.array(times, arrow_type).take(encoded.indices)
    numbers = parse_amounts(strings, decimal_mark)
    if arrow_type == pa.float64():
        return type_conversion.cast_to_raw_type(numbers.cast(arrow_type))
    if arrow_type == pa.int64() and (parsed := type_conversion.try_cast_column(numbers, arrow_type)) is not None:
        return parsed
    precision, scale = map(int, re.findall(r"\d+", str(arrow_type))[1:] or (19, 0))
    numbers = keep_where(numbers, match_pattern(numbers, rf"-?0*\d{{0,{precision - scale}}}(?:\.\d{{0,{scale}}}0*)?"))
    return numbers.cast(pa.decimal128(precision, scale)).cast(arrow_type)
