"""Restrict a process's file access with Landlock (https://docs.kernel.org/userspace-api/landlock.html)."""

import ctypes
import os
import struct
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# System call numbers.
CREATE_RULESET = 444
ADD_RULE = 445
RESTRICT_SELF = 446

CREATE_RULESET_VERSION = 1  # The flag that makes CREATE_RULESET return the ABI version.
PATH_BENEATH = 1  # The rule type for a file hierarchy.
PR_SET_NO_NEW_PRIVS = 38  # The prctl option that RESTRICT_SELF requires of an unprivileged thread.

# Access rights: LANDLOCK_ACCESS_FS_* in linux/landlock.h.
EXECUTE = 1 << 0
WRITE_FILE = 1 << 1
READ_FILE = 1 << 2
READ_DIR = 1 << 3
TRUNCATE = 1 << 14
READ_RIGHTS = EXECUTE | READ_FILE | READ_DIR
ALL_RIGHTS = (TRUNCATE << 1) - 1
FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE  # The other rights apply only to directories.
SCOPE_SIGNALS_AND_ABSTRACT_SOCKETS = 0b11
MIN_ABI_FOR_TRUNCATE = 3  # Linux 6.2.
MIN_ABI_FOR_SCOPES = 6  # Linux 6.12.


def is_available() -> bool:
    """Return whether the kernel has Landlock, in a version that can also deny truncation."""
    return _get_abi_version() >= MIN_ABI_FOR_TRUNCATE


def run_sandboxed[T](function: Callable[[], T], readable: Iterable[Path], writable: Iterable[Path]) -> T:
    """Call `function` in a new thread that can access only the `readable` and `writable` paths; return its result.

    The restriction is irreversible, and is inherited by every process that the thread starts.
    """
    with ThreadPoolExecutor(1) as executor:
        executor.submit(
            _restrict_thread, dict.fromkeys(readable, READ_RIGHTS) | dict.fromkeys(writable, ALL_RIGHTS)
        ).result()
        return executor.submit(function).result()


def _get_abi_version() -> int:
    return (
        ctypes.CDLL(None).syscall(CREATE_RULESET, None, ctypes.c_size_t(0), CREATE_RULESET_VERSION)
        if sys.platform == "linux"
        else 0
    )


def _restrict_thread(rights: dict[Path, int]) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    ruleset_attributes = struct.pack(
        "=QQQ", ALL_RIGHTS, 0, SCOPE_SIGNALS_AND_ABSTRACT_SOCKETS if _get_abi_version() >= MIN_ABI_FOR_SCOPES else 0
    )
    ruleset = _check_syscall_result(
        libc.syscall(CREATE_RULESET, ruleset_attributes, ctypes.c_size_t(len(ruleset_attributes)), 0)
    )
    try:
        for path in filter(os.path.exists, rights):
            descriptor = os.open(path, os.O_PATH)
            rule = struct.pack("=Qi", rights[path] if path.is_dir() else rights[path] & FILE_RIGHTS, descriptor)
            _check_syscall_result(libc.syscall(ADD_RULE, ruleset, PATH_BENEATH, rule, 0))
            os.close(descriptor)
        _check_syscall_result(libc.prctl(PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
        _check_syscall_result(libc.syscall(RESTRICT_SELF, ruleset, 0))
    finally:
        os.close(ruleset)


def _check_syscall_result(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock failed: {os.strerror(ctypes.get_errno())}")
    return result
