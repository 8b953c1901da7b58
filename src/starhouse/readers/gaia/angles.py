"""Parse sexagesimal angles. astropy interprets each distinct notation once, since it takes 0.1 ms for each string."""

import contextlib
import functools
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starhouse.readers import type_conversion
from starhouse.readers.lazy_import import import_module

_NUMBER = r"\d+(?:[.,]\d*)?"
# An angle has up to three numbers, and something other than an exponent after the first.
_ANGLE = rf"^\D*(?P<a>{_NUMBER})[^\d.,eE]\D*?(?P<b>{_NUMBER})?(?:\D+(?P<c>{_NUMBER}))?\D*$"
# The typographic substitutes that astropy does not accept.
_SUBSTITUTES = str.maketrans("HDM\u2013\u00ba\u2019\u201d\xa0", "hdm-°'\" ")


def parse_angles(strings: pa.Array, default_unit: str) -> pa.Array:
    """Return `strings`, such as `12h30m15s` or `-00 51.5`, in degrees. Plain numbers and invalid angles become null.

    `default_unit` is `hourangle` or `deg`, and applies to a string that names no unit.
    """
    fields = [pc.replace_substring(field, ",", ".") for field in pc.extract_regex(strings, _ANGLE).flatten()]
    numbers = np.column_stack([pc.utf8_lpad(field, 1, "0").cast(pa.float64()) for field in fields])
    notations = pc.replace_substring_regex(strings, _NUMBER, "#").fill_null("").dictionary_encode()
    weights = np.reshape([_compute_weights(text, default_unit) for text in notations.dictionary.tolist()], (-1, 3))
    degrees = (numbers * weights[notations.indices.to_numpy()]).sum(axis=1)
    return pa.array(degrees, mask=np.isnan(degrees) | (numbers[:, 1:] > 60).any(axis=1))


@functools.lru_cache(maxsize=1024)
def _compute_weights(notation: str, default_unit: str) -> list[float]:
    """Return the signed degrees per unit of each of the three numbers of `notation`, in which `#` is a number."""
    template = notation.translate(_SUBSTITUTES).replace("''", '"').replace("m#S", "m#s")
    with contextlib.suppress(ValueError, IndexError), warnings.catch_warnings(action="ignore"):
        texts = [template.replace("#", "{}").format(*unit_vector) for unit_vector in np.eye(3, dtype=int)]
        return [import_module("astropy.coordinates").Angle(text, default_unit).deg for text in texts]
    return [np.nan] * 3


def infer_right_ascension_unit(strings: pa.Array) -> str:
    """Return `deg` if several of the sexagesimal `strings` start above 24, or with three digits, else `hourangle`."""
    count = type_conversion.match_pattern(strings, r"\s*\+?(2[5-9]|[3-9]\d|\d{3})[: ]+[0-5]?\d\b.*").true_count
    return "deg" if count and count >= min(len(strings), 2 + len(strings) // 100) else "hourangle"
