"""The write lock of a warehouse on a file system. Readers never acquire it."""

import fcntl
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from starhouse.storage.ownership import check_directories, is_present, make_collision_error
from starhouse.storage.process_lock import PROCESS_LOCK, describe_process, print_wait_status

LOCK_FILE_NAME = ".lock"
# A managed lock file is empty, or holds a result of `describe_process`.
LOCK_CONTENT = re.compile(rb"(.* \(process \d+ on .*, since .*\))?")


class FileLock:
    """An exclusive `flock`. The kernel releases it when its holders exit, so it is never stale."""

    descriptor: int  # of the lock file; valid while the lock is held

    def __init__(self, root: Path) -> None:
        self._path = root / LOCK_FILE_NAME

    @contextmanager
    def hold_lock(self) -> Iterator[None]:
        """Create the warehouse's directory if it is missing, block until the lock is acquired, and hold it."""
        path = self._path
        check_directories(path.parent)
        path.parent.mkdir(parents=True, exist_ok=True)
        if is_present(path) and not _is_lock_file(path):
            raise make_collision_error(path, "starhouse's lock file")
        with path.open("a+") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                print_wait_status(path.read_text())
                fcntl.flock(file, fcntl.LOCK_EX)
            self.descriptor = file.fileno()
            try:
                file.truncate(0)
                file.write(describe_process())
                file.flush()
                yield
            finally:
                # Closing the file would not release the lock, because the JVM has inherited the descriptor.
                fcntl.flock(file, fcntl.LOCK_UN)

    def check_held(self) -> None:
        """Do nothing: a process cannot lose an `flock` while it runs."""


def get_lock_descriptors() -> list[int]:
    """Return the descriptors of the file locks that this process holds, for a child process to inherit."""
    return [lock.descriptor for lock in PROCESS_LOCK.get_held_locks().values() if isinstance(lock, FileLock)]


def _is_lock_file(path: Path) -> bool:
    return not path.is_symlink() and path.is_file() and bool(LOCK_CONTENT.fullmatch(path.read_bytes()))
