"""Time whole commands, as a user would run them."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

BIN_DIRECTORY = Path(sys.executable).parent
POLL_SECONDS = 0.2


class ResourceUsage(NamedTuple):
    seconds: float
    peak_mb: float  # resident memory, summed over the process, its JVM and their workers


def measure_command(
    command: Sequence[object], until: Callable[[Any], object] | None = None, **options: Any
) -> ResourceUsage:
    """Run `command` until it exits or, for a server, until `until(process)` returns. Its output goes to stderr."""
    start_time, peak_bytes = time.perf_counter(), 0
    options.setdefault("stdout", sys.stderr)
    process = subprocess.Popen([str(argument) for argument in command], **options)
    root = psutil.Process(process.pid)
    with ThreadPoolExecutor(1) as thread:
        completion = thread.submit(until or subprocess.Popen.wait, process)
        while not wait([completion], POLL_SECONDS).done:
            with suppress(psutil.NoSuchProcess):
                peak_bytes = max(peak_bytes, sum(p.memory_info().rss for p in (root, *root.children(recursive=True))))
    seconds = time.perf_counter() - start_time
    if until:
        process.terminate()
    status = process.wait()
    completion.result()
    if status:
        raise SystemExit(f"The command failed: {' '.join(map(str, command))}")
    return ResourceUsage(seconds, peak_bytes / 2**20)


def measure_starhouse(*arguments: object, env: dict[str, str] | None = None, **settings: object) -> ResourceUsage:
    assignments = [f"--set={key}={value}" for key, value in settings.items()]
    return measure_command([BIN_DIRECTORY / "starhouse", *arguments, *assignments], env=env)
