"""Classify a file in a directory or zip archive as data or as a file to skip.

A file in an unsupported data format counts as data, so that it stops the load as it would if it were passed explicitly.
"""

import re
from collections import Counter
from enum import StrEnum

from starhouse.readers.formats import vizier_readme
from starhouse.readers.input_storage import InputPath
from starhouse.readers.streams import DECOMPRESSION_ERRORS, read_head


class SkipReason(StrEnum):
    """The reason for not loading a path. The values are shown to the user."""

    HIDDEN = "hidden or auxiliary"
    BACKUP = "backup or incomplete download"
    NOT_TABLE = "not a table"
    LINK = "link to a directory; name it to load it"
    UNREADABLE = "no permission to list the directory"
    WAREHOUSE = "the warehouse"
    HATS = "not a partition of the main HATS catalogue"
    # Next to other tables, such a file is usually metadata, or the archive that the tables were extracted from.
    SECONDARY = "JSON or an archive beside other tables; load it separately if it is data"


# The number of decompressed bytes that are inspected.
HEAD_BYTES = 1 << 16
# The fraction of lines that must have the same field count in a delimited table.
MIN_REGULAR_LINE_FRACTION = 0.8
# Prose has at least this many words per line, on average.
MIN_PROSE_WORDS_PER_LINE = 4
# In prose, at most this fraction of the words contain a digit.
MAX_PROSE_NUMERIC_FRACTION = 0.2


def _compile_suffixes(suffixes: str) -> re.Pattern[str]:
    return re.compile(rf".+\.({suffixes})(\.(gz|bz2|xz|zst|lz4|z))?", re.IGNORECASE)


_DATA_NAME = _compile_suffixes(
    r"csv|tsv|ecsv|tab|psv|tbl|ipac|mrt|parquet|parq|pq|fits?|fts|colfits|vot|votable|xml|xls[xmb]?|ods|h5|hdf5"
    r"|jsonl|ndjson|feather|arrow|orc|avro|dta|sav|sas7bdat|dbf|npy|npz|asdf"
)
_TEXT_NAME = _compile_suffixes(r"txt|ascii|dat(\.\d{2,3})?")
_SECONDARY_NAME = _compile_suffixes("json|zip|tar|tgz|7z|rar")
# The content of documents and source code can resemble a table or a workbook, so they are skipped by suffix.
_DOCUMENT_NAME = _compile_suffixes(
    "md|rst|html?|tex|bib|docx?|pptx?|od[tp]|msg|svg|log|py|ipynb|r|sh|sql|adql|ya?ml|toml|ini|cfg|properties|reg"
)
_BACKUP_NAME = re.compile(r".+(~|\.(bak|old|orig|tmp|part|partial|crdownload))", re.IGNORECASE)
_AUXILIARY_NAME = re.compile(r"\..*|~\$.*|_[^.]*|thumbs\.db", re.IGNORECASE)
_README_NAME = re.compile(r"readme(\.\w+)?", re.IGNORECASE)
_LICENSE_NAME = re.compile(r"_?(readme|licen[cs]e|copying|notice|citation)(?![a-z])", re.IGNORECASE)

_DATA_CONTENT = re.compile(
    rb"PAR1|SIMPLE  =|\x89HDF|\xd0\xcf\x11\xe0|ARROW1|SQLite format 3|\x93NUMPY|# %ECSV"
    rb"|PK\x03\x04.*xl/(workbook|worksheets)|\s*<.*VOTABLE",
    re.DOTALL,
)
_SECONDARY_CONTENT = re.compile(rb'PK\x03\x04|7z\xbc\xaf|Rar!\x1a|.{257}ustar|\s*(\{\s*"|\[\s*[\[{])', re.DOTALL)
_CHECKSUM_LINE = re.compile(r"[0-9a-fA-F]{32,128} [ *]\S.*")
_CONTROL_CHARACTER = re.compile(r"[\x01-\x08\x0e-\x19]")
# In prose a comma or semicolon is followed by a space, and two spaces follow only the end of a sentence.
_SEPARATORS = (r",(?! )", r";(?! )", r"\t", r"\|", r"(?<![.\s]) {2,}")


def has_data_suffix(name: str) -> bool:
    """Return whether the file name `name` has the suffix of a table or of a text data file."""
    return bool(_DATA_NAME.fullmatch(name) or _TEXT_NAME.fullmatch(name))


def get_skip_reason(file: InputPath) -> SkipReason | None:
    """Return why `file` is not loaded, or None if it is data. The content decides wherever the suffix is ambiguous."""
    if _AUXILIARY_NAME.fullmatch(file.name):
        return SkipReason.HIDDEN
    if _BACKUP_NAME.fullmatch(file.name):
        return SkipReason.BACKUP
    if _README_NAME.fullmatch(file.name) or _DOCUMENT_NAME.fullmatch(file.name):
        return SkipReason.NOT_TABLE
    if _DATA_NAME.fullmatch(file.name):
        return None
    if _SECONDARY_NAME.fullmatch(file.name):
        return SkipReason.SECONDARY
    try:
        head = read_head(file, HEAD_BYTES)
    except DECOMPRESSION_ERRORS:
        # The reader will report the cause.
        return None
    if _DATA_CONTENT.match(head) or vizier_readme.read_description(file):
        return None
    is_data_by_default = bool(_TEXT_NAME.fullmatch(file.name)) and not _LICENSE_NAME.match(file.name)
    if not is_data_by_default and _SECONDARY_CONTENT.match(head):
        return SkipReason.SECONDARY
    return None if _is_text_data(head, is_data_by_default) else SkipReason.NOT_TABLE


def _is_text_data(head: bytes, default: bool) -> bool:
    """Return whether `head` starts a table. Content that is not clearly a table, prose or checksums gives `default`."""
    # Without its NUL bytes, UTF-16 has the same separators and digits as UTF-8.
    text = head.replace(b"\0", b"").decode(errors="replace")
    lines = [line.strip(" ") for line in text.splitlines() if line.strip() and not line.startswith(("#", "\\"))]
    if not lines or _CONTROL_CHARACTER.search(text) or vizier_readme.DESCRIPTION_TITLE.search(text):
        return default
    if all(map(_CHECKSUM_LINE.fullmatch, lines[:-1] or lines)):
        return False
    if _is_delimited(lines):
        return True
    words = " ".join(lines).split()
    return default and (
        len(words) < MIN_PROSE_WORDS_PER_LINE * len(lines) or _get_numeric_fraction(words) > MAX_PROSE_NUMERIC_FRACTION
    )


def _is_delimited(lines: list[str]) -> bool:
    """Return whether most `lines` have the same number of fields. Single spaces delimit only rows that have digits."""
    min_line_count = max(2, MIN_REGULAR_LINE_FRACTION * len(lines))
    for separator in _SEPARATORS:
        counts = Counter(len(re.findall(separator, line)) for line in lines)
        if any(separator_count and line_count >= min_line_count for separator_count, line_count in counts.items()):
            return True
    counts = Counter(len(words) for words in map(str.split, lines) if _get_numeric_fraction(words))
    return max(counts.values(), default=0) >= min_line_count


def _get_numeric_fraction(words: list[str]) -> float:
    return sum(any(map(str.isdigit, word)) for word in words) / len(words)
