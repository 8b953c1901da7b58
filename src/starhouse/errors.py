"""Translate the exceptions of Spark, Delta, the S3 clients and the operating system into starhouse's error classes.

The classes are defined in `starhouse_udfs.errors`, because the code on the executors raises them too. An exception
from the JVM or from a Python worker arrives as the text of a stack trace, so only there is text inspected, and only
text that a library wrote: a starhouse error is identified by its class name, never by its message.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from starhouse_udfs import errors
from starhouse_udfs.errors import (
    DiskFullError,
    InputError,
    QueryError,
    ServiceUnavailableError,
    SetupError,
    SparkMemoryError,
    StarhouseError,
)


class LibraryFailure(NamedTuple):
    """A failure that a library reports only in a stack trace, with the error that starhouse raises for it."""

    pattern: str
    error_class: type[StarhouseError]
    message: str


LIBRARY_FAILURES = (
    LibraryFailure(
        r"(?:[:\]] |\()(?:No space left on device|Disk quota exceeded)\b",
        DiskFullError,
        "The disk is full, and earlier results are untouched; free some space (see `starhouse clean`), "
        "or move the warehouse or the scratch directory.",
    ),
    LibraryFailure(
        r"(?:^|: )(?:java\.lang\.|org\.apache\.spark\.memory\.Spark)OutOfMemoryError\b",
        SparkMemoryError,
        "Spark ran out of memory; raise the `memory` setting, or STARHOUSE_MEMORY.",
    ),
    LibraryFailure(
        r"error sending request|Could not connect to the endpoint|Unable to execute HTTP request",
        ServiceUnavailableError,
        "S3 cannot be reached, and earlier results are untouched; check AWS_ENDPOINT_URL, and run again.",
    ),
    LibraryFailure(
        r"\[RETRIES_EXCEEDED\]|StatusCode\.UNAVAILABLE|\[INVALID_HANDLE\.SESSION",
        ServiceUnavailableError,
        "Spark Connect cannot be reached any longer, and earlier results are untouched; run again.",
    ),
    LibraryFailure(
        r'No FileSystem for scheme "s3|S3AFileSystem not found',
        SetupError,
        "Spark was started without its JARs for S3; set STARHOUSE_S3=1 beforehand or, on a server, add hadoop-aws.",
    ),
    LibraryFailure(
        r"Failed to find the data source: delta|\[DELTA_CONFIGURE_SPARK_SESSION",
        SetupError,
        "The Spark server has no Delta; start it with Delta's JARs, SQL extension and catalog.",
    ),
)
# Spark and Python quote the values, identifiers and paths in their messages. Those come from the user.
_QUOTED_VALUE = re.compile(r"(?<!\w)'.*?'(?!\w)|`.*?`")
_WORKER_ERROR = re.compile(rf"^\s*{re.escape(errors.__name__)}\.(\w+): (.+)", re.MULTILINE)
_SQL_RAISE_ERROR = re.compile(r"\[USER_RAISED_EXCEPTION\] (.+?) SQLSTATE")
_EXCEPTION_LINE = re.compile(r"^(?:: |Caused by: )?[\w.$]+(?:Error|Exception): (.+)", re.MULTILINE)
# The SQLSTATE classes "data exception" and "syntax error or access rule violation".
_QUERY_SQL_STATES = ("22", "42")


def translate_error(error: BaseException) -> StarhouseError:
    """Return the StarhouseError that describes `error` in one line. A StarhouseError is returned unchanged."""
    if isinstance(error, StarhouseError):
        return error
    trace = "\n".join(_iterate_traces(error))
    if worker_error := _WORKER_ERROR.search(trace):
        return getattr(errors, worker_error[1], StarhouseError)(worker_error[2])
    if raised_in_sql := _SQL_RAISE_ERROR.search(trace):
        return InputError(raised_in_sql[1])
    library_text = _QUOTED_VALUE.sub("", trace)
    for failure in LIBRARY_FAILURES:
        if re.search(failure.pattern, library_text, re.MULTILINE):
            return failure.error_class(failure.message)
    text = str(error).strip() or type(error).__name__
    # The innermost exception of a trace is the last one named.
    message = [text.splitlines()[0], *_EXCEPTION_LINE.findall(text)][-1]
    sql_state = getattr(error, "getSqlState", str)() or ""
    return QueryError(message) if sql_state.startswith(_QUERY_SQL_STATES) else StarhouseError(message)


def _iterate_traces(error: BaseException | None) -> Iterator[str]:
    """Yield the message and the JVM stack trace of `error` and of each of its explicit causes."""
    while error and not isinstance(error, StarhouseError):
        yield str(error)
        yield getattr(error, "getStackTrace", str)() or ""
        error = error.__cause__
