"""The lock that admits one writer thread at a time, and records the warehouse locks that this thread holds."""

import getpass
import os
import socket
import threading
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from typing import Protocol

from starhouse.console import print_status


class WarehouseLock(Protocol):
    """A lock that excludes the writers of other processes from one warehouse."""

    def hold_lock(self) -> AbstractContextManager[None]:
        """Block until the lock is acquired, and release it on exit."""

    def check_held(self) -> None:
        """Raise LeaseLostError if another writer has acquired the lock."""


class ProcessLock:
    """Serializes the writer threads of a process, even those of different warehouses.

    Warehouse locks are acquired only inside this lock and are recorded by root, so the owning thread can re-enter one
    through any `Warehouse` object with that root. Its worker threads can look the lock up, but cannot enter it.
    """

    def __init__(self) -> None:
        self._thread_lock = threading.RLock()
        self._locks_by_root: dict[Hashable, WarehouseLock] = {}

    @contextmanager
    def hold_lock(self, root: Hashable, warehouse_lock: WarehouseLock) -> Iterator[None]:
        """Hold this lock and `warehouse_lock`, which is left unused if the thread already holds a lock on `root`."""
        if not self._thread_lock.acquire(blocking=False):
            print_status("Waiting for another thread of this process, which is writing to a warehouse")
            self._thread_lock.acquire()
        try:
            if root in self._locks_by_root:
                yield
                return
            with warehouse_lock.hold_lock():
                self._locks_by_root[root] = warehouse_lock
                try:
                    yield
                finally:
                    del self._locks_by_root[root]
        finally:
            self._thread_lock.release()

    def get_held_locks(self) -> dict[Hashable, WarehouseLock]:
        """Return the warehouse locks that this process holds, by warehouse root. Any thread may call this."""
        return self._locks_by_root.copy()


# The only instance. It is process-wide because dbt and Spark's catalog are, and neither is reentrant.
PROCESS_LOCK = ProcessLock()


def describe_process() -> str:
    """Return the user, process ID, host and current time. A lock stores this to identify its holder."""
    now = datetime.now().astimezone()
    return f"{getpass.getuser()} (process {os.getpid()} on {socket.gethostname()}, since {now:%F %R})"


def print_wait_status(holder: str) -> None:
    """Report that this process is blocked by `holder`, a result of `describe_process` or an empty string."""
    print_status(f"Waiting for the warehouse, which is being written by {holder or 'another process'}")
