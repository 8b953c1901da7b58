"""Resources that belong to the process, and scoped changes to process-wide settings."""

import atexit
import gc
import logging
import os
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

# Imports and dbt's parser allocate millions of long-lived objects and little garbage. Python's default is 2,000.
BUILD_GC_THRESHOLD = 100_000


class ScratchDirectories:
    """Private temporary directories that are deleted when the process exits or is interrupted."""

    def __init__(self) -> None:
        self._directories: list[Path] = []
        atexit.register(self.remove_all)

    def create_directory(self, parent: Path | None) -> Path:
        """Create a directory under `parent`, by default under the system's temporary directory."""
        if parent:
            parent.mkdir(parents=True, exist_ok=True)
        directory = Path(tempfile.mkdtemp(prefix="starhouse-", dir=parent))
        self._directories.append(directory)
        return directory

    def remove_all(self) -> None:
        """Delete every directory that `create_directory` returned."""
        for directory in self._directories:
            shutil.rmtree(directory, ignore_errors=True)


# The signal handlers need these two, and they are installed before any RunContext exists.
SCRATCH_DIRECTORIES = ScratchDirectories()
# Held while Spark starts, when pyspark has a temporary directory of its own to delete.
SPARK_STARTUP_LOCK = threading.RLock()


@contextmanager
def override_environment(variables: Mapping[str, str | None]) -> Iterator[None]:
    """Set the environment `variables` (None unsets one), and restore their previous values after the block."""
    previous = {name: os.environ.get(name) for name in variables}
    _update_environment(variables)
    try:
        yield
    finally:
        _update_environment(previous)


def _update_environment(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextmanager
def silence_loggers(loggers: Iterable[logging.Logger]) -> Iterator[None]:
    """Drop the records of `loggers` during the block. Blocks in several threads may overlap in any order."""

    def reject_record(record: logging.LogRecord) -> bool:
        return False

    with ExitStack() as stack:
        for logger in loggers:
            logger.addFilter(reject_record)
            stack.callback(logger.removeFilter, reject_record)
        yield


@contextmanager
def override_log_level(logger_name: str, level: int) -> Iterator[None]:
    """Set the level of the logger `logger_name`, which its descendants inherit, during the block."""
    logger = logging.getLogger(logger_name)
    previous = logger.level
    logger.setLevel(level)
    try:
        yield
    finally:
        logger.setLevel(previous)


@contextmanager
def defer_garbage_collection() -> Iterator[None]:
    """Raise the garbage collector's first threshold to BUILD_GC_THRESHOLD during the block."""
    previous = gc.get_threshold()
    gc.set_threshold(BUILD_GC_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(*previous)
