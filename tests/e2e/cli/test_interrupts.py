"""Signals to commands that run as subprocesses, sent after Spark has started."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from starhouse.config.project import get_project_directory

STARHOUSE_COMMAND = [sys.executable, "-m", "starhouse"]
ENDLESS_QUERY = "select sum(hash(id)) from range(1e15)"


def start_command(command, tmp_path):
    """Start `command`, wait until its JVM has created a scratch directory, and return the process and the JVM."""
    (scratch_directory := tmp_path / "tmp").mkdir()
    (tmp_path / "w").mkdir()
    env = os.environ | {"TMPDIR": str(scratch_directory), "STARHOUSE_WAREHOUSE": str(tmp_path / "w")}
    env |= {"DBT_TARGET_PATH": str(tmp_path / "target"), "DBT_LOG_PATH": str(tmp_path / "logs")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    process = subprocess.Popen(
        command,
        env=env,
        cwd=get_project_directory(),
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job starts with it ignored
        **pipes,
    )
    while process.poll() is None and not list(scratch_directory.glob("starhouse-*/blockmgr-*")):
        time.sleep(0.05)
    (jvm,) = (child for child in psutil.Process(process.pid).children() if child.name() == "java")
    return process, jvm


@pytest.mark.parametrize(
    ("command", "signal_number"),
    [
        ([*STARHOUSE_COMMAND, "run"], signal.SIGINT),
        ([*STARHOUSE_COMMAND, "sql", ENDLESS_QUERY], signal.SIGTERM),
        ([Path(sys.executable).with_name("dbt"), "run"], signal.SIGTERM),
    ],
)
def test_an_interrupt_leaves_no_process_scratch_directory_or_traceback(command, signal_number, tmp_path):
    process, jvm = start_command(command, tmp_path)
    (os.killpg if signal_number == signal.SIGINT else os.kill)(
        process.pid, signal_number
    )  # Ctrl-C goes to the whole group
    output = process.communicate(timeout=60)[0]
    assert (process.returncode, "interrupted" in output, "Traceback" in output) == (128 + signal_number, True, False)
    assert (jvm.is_running(), list((tmp_path / "tmp").iterdir())) == (False, [])


def test_a_killed_jvm_is_reported_in_one_line_as_a_retryable_error(tmp_path):
    process, jvm = start_command([*STARHOUSE_COMMAND, "sql", ENDLESS_QUERY], tmp_path)
    jvm.kill()
    (output,) = process.communicate(timeout=60)[0].splitlines()
    assert (process.returncode, "Spark's JVM was killed" in output) == (75, True)
    assert list((tmp_path / "tmp").iterdir()) == []
