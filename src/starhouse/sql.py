"""Quote strings, identifiers and paths for Spark."""

import re

# The characters that are special in a Hadoop glob pattern.
_GLOB_CHARACTERS = re.compile(r"[][{}*?,\\]")


def quote_string(text: object) -> str:
    """Return `str(text)` as a Spark SQL string literal."""
    return "'" + str(text).replace("\\", "\\\\").replace("'", "\\'") + "'"


def quote_identifier(name: str) -> str:
    """Return `name` as a quoted Spark SQL identifier."""
    return "`" + name.replace("`", "``") + "`"


def escape_glob(path: str) -> str:
    """Return the glob pattern with which Spark's file readers match only `path`."""
    return _GLOB_CHARACTERS.sub(r"\\\g<0>", path)


def extract_sql_words(sql: str) -> set[str]:
    """Return every word of `sql` in lower case, also from strings and comments: a superset of its identifiers."""
    return set(re.findall(r"\w+", sql.lower()))
