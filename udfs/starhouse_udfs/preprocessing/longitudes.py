"""Longitudes, which wrap at 360 degrees. They become a linear feature once the circle is cut where it has no rows."""

import re

import numpy as np

FULL_CIRCLE_DEG = 360.0
# The range that covers both conventions, -180 to 180 and 0 to 360.
_VALID_RANGE_DEG = (-180.0, 360.0)
# Names in snake case, such as `pickup_longitude`, `lon1`, `ra_deg` and `wind_direction`. A word that has other meanings
# counts only at the end of a name, so that `long_calls` and `bearing_temperature` do not match.
_NAME_PATTERN = re.compile(
    r"longitud|(^|_)g?(lon|lng)(_|$)|(^|_)(long|azimuth|bearing|heading|wind_dir(ection)?)(_deg(rees)?)?$"
    r"|^(ra(_icrs|_deg)?|right_ascension|l_deg)$"
)


def is_longitude_name(name: str) -> bool:
    """Return whether the column `name`, in any letter case and punctuation, denotes an angle that wraps."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return bool(_NAME_PATTERN.search("_".join(words)))


def is_in_longitude_range(values: np.ndarray) -> bool:
    """Return whether all of the (n,) `values` are valid longitudes in degrees."""
    return bool(_VALID_RANGE_DEG[0] <= values.min() and values.max() <= _VALID_RANGE_DEG[1])


def find_wrap_start(longitudes: np.ndarray) -> float:
    """Return the angle in degrees at which to cut the circle: the middle of the widest gap in the (n,) `longitudes`.

    The 360 degrees from that angle contain the median, so the longitudes are unchanged unless they straddle a cut.
    """
    angles = np.unique(longitudes % FULL_CIRCLE_DEG)
    gaps = np.diff(angles, append=angles[0] + FULL_CIRCLE_DEG)
    cut = angles[gaps.argmax()] + gaps.max() / 2
    return float(wrap_longitudes(cut, np.quantile(longitudes, 0.5, method="lower") - FULL_CIRCLE_DEG))


def wrap_longitudes(longitudes: np.ndarray, start: float) -> np.ndarray:
    """Shift the `longitudes` by whole turns into the 360 degrees from `start`. Those already there are unchanged."""
    return longitudes - FULL_CIRCLE_DEG * np.floor((longitudes - start) / FULL_CIRCLE_DEG)
