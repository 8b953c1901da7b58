"""Extract the query status from the response of a TAP service or VizieR."""

import html
import re

TRUNCATION_WARNING = "the service truncated this response at its row limit: stars are missing"

_OVERFLOW_STATUS = re.compile(r"QUERY_STATUS\W+(?:value\W+)?OVERFLOW|OVERFLOW\W+name\W+QUERY_STATUS|truncated result")
_ERROR_STATUS = re.compile(
    r"""<(?:\w+:)?INFO(?=[^>]*name=["']QUERY_STATUS)[^>]*value=["']ERROR[^>]*>\s*(?:<!\[CDATA\[(.*?)\]\]>|([^<]*))""",
    re.DOTALL,
)
# The maximum number of characters of a service's message that are shown.
_MAX_MESSAGE_LENGTH = 300


def is_truncated(text: str) -> bool:
    """Return whether `text` reports that the result exceeded the service's row limit."""
    return bool(_OVERFLOW_STATUS.search(text))


def find_error_message(text: str) -> str | None:
    """Return the error message in the VOTable `text`, or None if the query did not fail."""
    match = _ERROR_STATUS.search(text)
    return match and format_single_line(match[1] or html.unescape(match[2] or ""))


def format_single_line(text: str) -> str:
    """Return `text` as one line of printable characters, truncated to _MAX_MESSAGE_LENGTH."""
    return " ".join("".join(c if c.isprintable() else " " for c in text[: 10 * _MAX_MESSAGE_LENGTH]).split())[
        :_MAX_MESSAGE_LENGTH
    ]
