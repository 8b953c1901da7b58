"""Parse dates and timestamps in the usual spellings."""

import functools
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

_MONTH = r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
_MONTH += r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
# An optional weekday, a date of three fields, and an optional time. A number such as 1.2.10 or 17-9-1 is a code.
DATE_PATTERN = re.compile(
    r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?,? +)?"
    r"(?P<day>\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d"
    rf"|(?:\d{{4}}|{_DAY})[-/. ]*{_MONTH}[-/., ]*\d{{1,4}}|{_MONTH}[-/. ]+{_DAY}[-/., ]+\d{{4}})"
    r"(?:[T, ]+(?P<hour>\d\d?)(?P<minutes>:\d\d(?::\d\d(?:[.,]\d{1,6}0*)?)?) ?(?P<period>[AP]M)?"
    r" ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)
_UNAMBIGUOUS_FORMATS = ("%d %b %y", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%Y %m %d")
_NUMERIC_FORMATS = {True: ("%d %m %y", "%d %m %Y"), False: ("%m %d %y", "%m %d %Y")}


@functools.lru_cache(maxsize=1 << 16)
def _parse_with_formats(text: str, formats: Iterable[str]) -> datetime | None:
    for date_format in formats:
        with suppress(ValueError):
            return datetime.strptime(text, date_format)
    return None


@functools.lru_cache(maxsize=1 << 16)
def _parse_day(text: str, is_day_first: bool) -> datetime | None:
    # A month is identified by its first three letters, and an ordinal's suffix has two.
    fields = re.findall(r"\d+|(?<![a-z])[a-z]{3}", text.lower())
    return _parse_with_formats(" ".join(fields), _NUMERIC_FORMATS[is_day_first] + _UNAMBIGUOUS_FORMATS)


def parse_datetime(text: str, is_day_first: bool, date_format: str | None) -> datetime | None:
    """Return the time that `text` denotes, or None if it is not a valid date.

    `date_format` is tried first, and its order of day and month overrides `is_day_first`.
    """
    if date_format:
        # strptime accepts unpadded fields, so it would take most short integers for dates in the format %Y%m%d.
        parsed = _parse_with_formats(text, (date_format,))
        if parsed and (not text.isdecimal() or parsed.strftime(date_format) == text):
            return parsed
        is_day_first = date_format.find("%d") < date_format.find("%m")
    if not (match := DATE_PATTERN.fullmatch(text)) or not (day := _parse_day(match["day"], is_day_first)):
        return None
    hour = int(match["hour"] or 0)
    if match["period"]:
        hour = hour % 12 + 12 * (match["period"].upper() == "PM")
    zone = "Z" if (match["zone"] or "").isalpha() else match["zone"] or ""
    with suppress(ValueError):
        return datetime.fromisoformat(f"{day.date()}T{hour:02}{match['minutes'] or ':00'}{zone}")
    return None
