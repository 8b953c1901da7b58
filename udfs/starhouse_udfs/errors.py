"""The exception hierarchy. Each class carries the exit code that the CLI returns for it."""

import os
from collections.abc import Callable, Sequence
from typing import Any, ClassVar


class StarhouseError(Exception):
    """The base class. The message is one line, "cause; remedy", which the CLI prints without a traceback."""

    exit_code: ClassVar[int] = 1

    def _render_traceback_(self) -> list[str]:
        """Return the lines that IPython shows instead of a traceback."""
        return [f"{type(self).__name__}: {self}"]


class ConfigurationError(StarhouseError):
    """A setting, command-line option, function argument or dbt config is invalid or unsupported."""


class InputError(StarhouseError):
    """An input file or dataset cannot be read, or its rows cannot be used as requested."""


class QueryError(StarhouseError):
    """A SQL statement is invalid, or is not allowed in this context."""


class NotFoundError(StarhouseError):
    """A named file, warehouse, dataset, study or table does not exist."""


class NameCollisionError(StarhouseError):
    """The operation would replace or delete a file or table that starhouse did not write, or may not overwrite."""


class StorageError(StarhouseError):
    """The warehouse, a Delta table or an output file cannot be read or written in its present state."""


class SetupError(StarhouseError):
    """Java, a JAR, credentials, or a capability of the Spark server or the operating system is missing."""


class ServiceError(StarhouseError):
    """An archive or another external service rejected a request, or returned an unusable response."""


class SparkMemoryError(StarhouseError):
    """The JVM exhausted its heap. The run needs a larger `memory` setting."""


class QualityGateError(StarhouseError):
    """A Great Expectations suite or a dbt test failed. `findings` has one record for each failed expectation."""

    exit_code = 3

    def __init__(self, message: str, findings: Sequence[dict[str, str]] = ()) -> None:
        super().__init__(message)
        self.findings = list(findings)


class RetryableError(StarhouseError):
    """The base class of transient failures: the same command may succeed later."""

    exit_code = os.EX_TEMPFAIL


class DiskFullError(RetryableError):
    """The file system of the warehouse or of the scratch directory is full."""


class ServiceUnavailableError(RetryableError):
    """S3, a Spark Connect server or the JAR repository cannot be reached."""


class LeaseLostError(RetryableError):
    """The lease on a warehouse on S3 expired, or another writer acquired it."""


class JvmTerminatedError(RetryableError):
    """Spark's JVM was killed or crashed."""


def capture_error(function: Callable[[Any], Any], job: Any) -> Any:
    """Return `function(job)`, or the StarhouseError that it raises. Raising it would make Spark retry the task."""
    try:
        return function(job)
    except StarhouseError as error:
        return error
