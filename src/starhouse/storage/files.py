"""Crash-safe file operations on a local file system or on S3."""

import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from starhouse.storage.locations import Location
from starhouse.storage.object_path import BUFFER_BYTES, ObjectPath

# The number of threads that `map_concurrently` uses to overlap S3 requests.
MAX_CONCURRENT_REQUESTS = 16
# The subdirectory of a Delta table that holds its transaction log.
DELTA_LOG = "_delta_log"
# The empty object that makes a directory exist on S3.
DIRECTORY_MARKER = "_folder"
# A local path that is being written or deleted has a temporary name of this form.
TEMPORARY_PREFIX = ".starhouse-"
TEMPORARY_NAME = re.compile(rf"{re.escape(TEMPORARY_PREFIX)}[0-9a-f]{{32}}\.(partial|removed)")


def is_temporary_path(path: Location) -> bool:
    """Return whether `path` has a temporary name of `write_text` or `remove_path`."""
    return bool(TEMPORARY_NAME.fullmatch(path.name))


def get_temporary_path(path: Path, suffix: str) -> Path:
    """Return a hidden sibling of `path` whose name contains a UUID, and therefore cannot be a user's.

    The UUID is derived from `path.name`, so repeating an interrupted operation reclaims what that operation left.
    """
    name_uuid = uuid.uuid5(uuid.NAMESPACE_URL, os.fsencode(path.name))
    return path.with_name(f"{TEMPORARY_PREFIX}{name_uuid.hex}{suffix}")


def check_lease(location: Location) -> None:
    """Raise LeaseLostError if `location` is under a lost lease. Call this before another library writes there."""
    if isinstance(location, ObjectPath):
        location.check_lease()


def write_text(file: Location, text: str) -> None:
    """Create or replace `file` atomically, in UTF-8. Missing parent directories are created."""
    if isinstance(file, ObjectPath):
        file.write_bytes(text.encode())
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    with (temporary_file := get_temporary_path(file, ".partial")).open("w", encoding="utf-8") as output:
        output.write(text)
        output.flush()
        os.fsync(output.fileno())
    temporary_file.replace(file)


def create_directory(directory: Location) -> None:
    """Create `directory` and its parents. On S3, a marker object keeps it in listings."""
    if isinstance(directory, ObjectPath):
        write_text(directory / DIRECTORY_MARKER, "")
    else:
        directory.mkdir(parents=True)


def list_files(path: Location) -> list[Location]:
    """Return all files below the directory `path`, or `path` itself if it is a file."""
    if path.is_file():
        return [path]
    if isinstance(path, ObjectPath):
        return [*path.list_files()]
    return [entry for entry in path.rglob("*") if entry.is_file()]


def get_size_bytes(path: Location) -> int:
    """Return the size of the file `path`, or the total size of the files below it."""
    return sum(file.stat().st_size for file in list_files(path))


def remove_path(path: Location) -> None:
    """Delete the file or directory `path` if it exists. A crash never leaves a partly deleted table readable."""
    if isinstance(path, ObjectPath):
        objects = path.list_files()
        # The log is deleted first, because a directory without one is not a table.
        path.delete_objects([file for file in objects if DELTA_LOG in file.key.parts][::-1])
        path.delete_objects([path, *objects])
        path.delete_markers()
        return
    temporary_directory = get_temporary_path(path, ".removed")
    shutil.rmtree(temporary_directory, ignore_errors=True)
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    else:
        path.rename(temporary_directory)
        with suppress(FileNotFoundError):  # A new writer may reclaim it first, if the caller does not hold the lock.
            shutil.rmtree(temporary_directory)


def move_path(source: Location, target: Location) -> None:
    """Move the file or directory `source` to `target`, which must not exist. Only a local move is atomic."""
    target.parent.mkdir(exist_ok=True)
    if isinstance(source, Path) and isinstance(target, Path):
        source.rename(target)
    else:
        copy_path(source, target)
        remove_path(source)


def copy_path(source: Location, target: Location) -> None:
    """Copy a file or directory, local or on S3. A Delta log is copied last, so it never lists a missing file."""
    names = sorted(str(file.relative_to(source)) for file in list_files(source))  # type: ignore[arg-type]
    copy_files((source / name, target / name) for name in names if DELTA_LOG not in name)
    for name in (name for name in names if DELTA_LOG in name):
        _copy_file(source / name, target / name)


def copy_files(pairs: Iterable[tuple[Location, Location]]) -> None:
    """Copy the file of each (source, target) pair concurrently."""
    map_concurrently(lambda pair: _copy_file(*pair), pairs)


def map_concurrently(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Return `function(item)` for each of `items`, in order. The calls run in threads, to overlap their I/O."""
    with ThreadPoolExecutor(MAX_CONCURRENT_REQUESTS) as executor:
        return list(executor.map(function, items))


def _copy_file(source: Location, target: Location) -> None:
    if isinstance(source, ObjectPath) and isinstance(target, ObjectPath):
        source.copy_to(target)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with source.open("rb") as reader, target.open("wb") as writer:
        shutil.copyfileobj(reader, writer, BUFFER_BYTES)


def link_or_copy(source: Location, target: Location) -> None:
    """Copy a file or directory, by hard links if possible. Delta's files are immutable, so tables can share them."""
    if not (isinstance(source, Path) and isinstance(target, Path)):
        copy_path(source, target)
    elif source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True, copy_function=lambda *paths: link_or_copy(*map(Path, paths)))
    else:
        try:
            os.link(source, target, follow_symlinks=False)
        except OSError:
            shutil.copy2(source, target, follow_symlinks=False)


def list_spark_parts(directory: Location) -> list[Location]:
    """Return the Parquet files that one Spark write left in `directory`, in the order of their rows."""
    return sorted(directory.glob("part-*.parquet"), key=lambda part: int(part.name.split("-")[1]))
