"""Find a VizieR table's column description in the ReadMe in its directory."""

import re
from fnmatch import fnmatch

from starhouse.readers import limits
from starhouse.readers.input_storage import InputPath

DESCRIPTION_TITLE = re.compile(r"Byte-by-byte Description(?: of(?: file)?)?:?(.*)", re.IGNORECASE)
README_NAMES = ("ReadMe", "ReadMe.txt", "README", "README.txt", "readme", "readme.txt")
# The part number of a large table and the compression suffix, which the ReadMe's file names omit.
_SUFFIXES = re.compile(r"(\.\d{2,3})?(\.(gz|bz2|xz|zst))?$")
# A description has one separator line above its header, one below it, and one at its end.
_SEPARATOR_LINE_COUNT = 3


def is_separator_line(line: str) -> bool:
    """Return whether `line` consists of dashes or of equals signs."""
    return bool(re.fullmatch(r"-{6,}|={7,}", line.rstrip()))


def find_readme(path: InputPath) -> InputPath | None:
    """Return the ReadMe in the directory of `path`, or None."""
    return next((path.with_name(name) for name in README_NAMES if path.with_name(name).is_file()), None)


def read_description(path: InputPath) -> list[str]:
    """Return the ReadMe's lines that describe the columns of `path`, or an empty list."""
    if (readme := find_readme(path)) is None:
        return []
    with readme.open("rb") as file:
        lines = file.read(limits.MAX_HEADER_BYTES).decode("utf-8-sig", errors="replace").splitlines()
    names = (path.name, _SUFFIXES.sub("", path.name))
    for start, line in enumerate(lines):
        if title_match := DESCRIPTION_TITLE.match(line):
            separator_indices = [n for n in range(start, len(lines)) if is_separator_line(lines[n])]
            if len(separator_indices) < _SEPARATOR_LINE_COUNT:
                break
            patterns = re.split(r"[,\s]+", " ".join([title_match[1], *lines[start + 1 : separator_indices[0]]]))
            if any(fnmatch(name, pattern) for name in names for pattern in patterns):
                return [line, *lines[separator_indices[0] : separator_indices[_SEPARATOR_LINE_COUNT - 1] + 1]]
    return []
