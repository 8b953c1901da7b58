"""Escape users' strings for Jinja and spreadsheets, and format counts for messages."""

import re

# The first characters that make a spreadsheet evaluate a cell as a formula.
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
# A signed number or a phone number. With no letter, it can neither call a function nor refer to a cell.
_SIGNED_DIGITS = re.compile(r"[+-][\d .()/-]*")


def escape_jinja(text: str) -> str:
    """Return a Jinja template that renders to exactly `text`."""
    return text.replace("{", "{{ '{' }}")


def escape_spreadsheet_cell(text: str) -> str:
    """Return `text` with a leading apostrophe if it may be a formula. A signed number or phone number is unchanged."""
    return "'" + text if text.startswith(FORMULA_PREFIXES) and not _SIGNED_DIGITS.fullmatch(text) else text


def format_count(number: int, noun: str) -> str:
    """Return `number` and `noun` with a plural s unless it is 1, as in "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
