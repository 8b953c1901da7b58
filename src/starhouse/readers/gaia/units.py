"""Parse declared units, and compute their conversion factors to Gaia Archive units."""

import contextlib
import functools
import re
import warnings
from typing import Any

from starhouse.readers.lazy_import import import_module
from starhouse.readers.source import Source

_BRACKETED = re.compile(r"(.*?)[\s_]*[\[(]([^\[\]()]+)[\])]")
# Unit names that astropy does not recognize. The Gaia Archive's older VOTables wrap units, as in "Angle[deg]".
_UNIT_ALIASES = {"degrees": "deg", "°": "deg", "radians": "rad", "years": "yr", "julian years": "yr", "hours": "h"}
_UNIT_ALIASES |= {"arcminutes": "arcmin", "'": "arcmin", "arcseconds": "arcsec", "parsecs": "pc"}


def split_name_and_unit(name: str) -> tuple[str, str]:
    """Split a column name such as `parallax [mas]` into name and unit. The unit is empty if there is none."""
    match = _BRACKETED.fullmatch(name)
    return (match[1], match[2]) if match and match[1] else (name, "")


def get_declared_unit(source: Source, index: int) -> str:
    """Return the unit of column `index` from the header or else from its name, or an empty string."""
    suffix = re.search(r"_(rad|arcsec|hours)$", source.names[index])
    return source.units.get(index) or (suffix[1] if suffix else split_name_and_unit(source.names[index])[1])


def _parse_unit(unit: str) -> Any:
    unwrapped_unit = match[2] if (match := _BRACKETED.fullmatch(unit)) else unit
    for text in (unit, unwrapped_unit, _UNIT_ALIASES.get(unwrapped_unit.lower(), unwrapped_unit.lower())):
        for unit_format in ("generic", "cds"):
            with contextlib.suppress(ValueError), warnings.catch_warnings(action="ignore"):
                return import_module("astropy.units").Unit(text, format=unit_format)
    return None


def is_unit(text: str) -> bool:
    """Return whether `text` is bracketed, a currency or percent symbol, or a unit that astropy parses."""
    return bool(re.fullmatch(r"[\[(].+[\])]|[%$€£]", text)) or (bool(text) and _parse_unit(text) is not None)


@functools.cache
def get_conversion_factor(declared_unit: str, expected_unit: str, is_right_ascension: bool) -> float | None:
    """Return the factor that converts `declared_unit` to `expected_unit`, or None if `declared_unit` is unknown.

    A right ascension and its rate may be in units of time. Raise ValueError if the physical dimensions differ.
    """
    # This comparison avoids importing astropy for the Gaia Archive's own spellings.
    if re.sub(r"[. ](\w+)(?:\*\*|\^)?-1$", r"/\1", declared_unit).replace(" ", "") == expected_unit:
        return 1.0
    if (unit := _parse_unit(declared_unit)) is None:
        return None
    if is_right_ascension and unit.bases and not unit.is_equivalent(expected_unit):
        unit *= _parse_unit("hourangle / h")
    return float(unit.to(expected_unit))
