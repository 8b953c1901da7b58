"""Exit immediately on SIGINT, SIGTERM or SIGHUP, leaving no child process, scratch directory or traceback.

Every write to the warehouse is safe against a kill, so no operation has to finish first.
"""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from types import FrameType
from typing import NoReturn

import psutil

from starhouse.process import SCRATCH_DIRECTORIES, SPARK_STARTUP_LOCK

TERMINATION_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
SHUTDOWN_TIMEOUT_SECONDS = 3
STDOUT_DESCRIPTOR = 1
STDERR_DESCRIPTOR = 2


@contextmanager
def exit_on_interrupt(unwind: bool) -> Iterator[None]:
    """Exit the process if a termination signal arrives during the block.

    With `unwind`, KeyboardInterrupt is raised first, so that the block's `finally` clauses run.
    """
    received_signal: int | None = None

    def handle_signal(signal_number: int, frame: FrameType | None) -> None:
        nonlocal received_signal
        for number in TERMINATION_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        received_signal = signal_number
        with suppress(OSError):
            os.write(STDERR_DESCRIPTOR, b"starhouse: interrupted; earlier results are untouched.\n")
        # Every thread that uses Spark is about to fail, and would print its traceback.
        for descriptor in (STDOUT_DESCRIPTOR, STDERR_DESCRIPTOR):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        _kill_child_processes()
        if not unwind:
            _exit_process(signal_number)
        raise KeyboardInterrupt

    # Only the main thread can install handlers, and a signal that nohup ignores must stay ignored.
    is_main_thread = threading.current_thread() is threading.main_thread()
    previous_handlers = {
        number: signal.signal(number, handle_signal)
        for number in TERMINATION_SIGNALS
        if is_main_thread and signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        if received_signal is not None:
            _exit_process(received_signal)
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


def skip_unwinding() -> AbstractContextManager[None]:
    """Within `exit_on_interrupt`, exit without unwinding the block. Elsewhere, as in a notebook, change nothing."""
    has_handler = getattr(signal.getsignal(signal.SIGTERM), "__module__", None) == __name__
    return exit_on_interrupt(unwind=False) if has_handler else nullcontext()


def _exit_process(signal_number: int) -> NoReturn:
    deadline = time.monotonic() + SHUTDOWN_TIMEOUT_SECONDS
    while not SPARK_STARTUP_LOCK.acquire(timeout=0.1) and time.monotonic() < deadline:
        _kill_child_processes()
    _kill_child_processes()
    SCRATCH_DIRECTORIES.remove_all()
    os._exit(128 + signal_number)


def _kill_child_processes() -> None:
    direct_children = psutil.Process().children()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    # The JVM may write to a scratch directory until it has exited.
    psutil.wait_procs(direct_children, timeout=SHUTDOWN_TIMEOUT_SECONDS)
