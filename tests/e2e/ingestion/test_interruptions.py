"""Loads that are killed, run concurrently, or run out of disk space. None starts a JVM."""

import errno
import signal
import subprocess
import sys
from unittest.mock import Mock

import pyarrow.parquet as pq
import pytest

from starhouse.ingestion.metadata_views import read_metadata_tables
from starhouse_udfs.errors import DiskFullError

# For each n on stdin, this script forks a load and kills it just before its nth operation on the warehouse's files. It
# prints the exit status and waits, so that the test can inspect the warehouse.
CRASH_INJECTOR_SCRIPT = """
import os, signal, sys
import pandas, starhouse.cli.commands.load, starhouse.pipeline.context, starhouse.readers.formats.text
from starhouse.cli import main

for line in sys.stdin:
    if not (child := os.fork()):
        countdown = [int(line)]

        def count_file_operation(event, arguments):
            if event.startswith(("open", "os.", "shutil.")) and any("raw.db" in str(path) for path in arguments[:2]):
                countdown[0] -= 1
                if not countdown[0]:
                    os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(count_file_operation)
        os._exit(main(sys.argv[1:]))
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), file=sys.stderr, flush=True)
"""


def make_load_arguments(dataset, *files):
    return ["load", *map(str, files), "--dataset", "d", "--warehouse", str(dataset.warehouse.root)]


def test_load_killed_at_any_step_is_atomic_and_can_be_retried(dataset):
    changing_file, other_file = dataset.directory / "a.csv", dataset.write_file("b.csv", "x,y\n5.5,5\n")

    def read_state():
        return dataset.read_columns("x"), read_metadata_tables(dataset.warehouse)["malformed_rows"]["text"].to_pylist()

    before, after = ([1], ["old"]), ([2, 5.5], ["new"])
    outcomes = []
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL, "text": True}
    # Python warns about forking while the allocator has threads.
    python = [sys.executable, "-W", "ignore::DeprecationWarning"]
    with subprocess.Popen(
        [*python, "-c", CRASH_INJECTOR_SCRIPT, *make_load_arguments(dataset, changing_file, other_file)], **pipes
    ) as crash_injector:
        for step in range(1, 200):
            changing_file.write_text("x,y\n1,1\nold\n")
            dataset.load_files(changing_file, exact=True)
            changing_file.write_text("x,y\n2,2\nnew\n")
            print(step, file=crash_injector.stdin, flush=True)
            if (status := int(crash_injector.stderr.readline())) == 0:
                break
            assert status == -signal.SIGKILL
            outcomes.append(read_state())
            dataset.load_files(changing_file, other_file)
            assert read_state() == after
    assert status == 0
    assert before in outcomes and after in outcomes
    assert all(outcome in (before, after) for outcome in outcomes)


def test_second_writer_reports_the_lock_holder_and_waits(dataset):
    arguments = make_load_arguments(dataset, dataset.write_file("b.csv", "x,y\n2,2\n"))
    with dataset.warehouse.acquire_write_lock():
        second_writer = subprocess.Popen(
            [sys.executable, "-m", "starhouse", *arguments], stderr=subprocess.PIPE, text=True
        )
        assert "being written by" in second_writer.stderr.readline()
        dataset.load_files(dataset.write_file("a.csv", "x,y\n1,1\n"))
    second_writer.communicate()
    assert (second_writer.returncode, dataset.read_columns("x")) == (0, [1, 2])


def test_full_disk_raises_disk_full_error_and_leaves_the_dataset_unchanged(dataset, monkeypatch):
    dataset.load_files(dataset.write_file("a.csv", "x,y\n1,1\n"))
    monkeypatch.setattr(pq.ParquetWriter, "write_batch", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
    with pytest.raises(DiskFullError, match="is full, so nothing was loaded"):
        dataset.load_files(dataset.write_file("b.csv", "x,y\n2,2\n"))
    assert dataset.read_columns("x") == [1]
    assert len(list(dataset.path.glob("load-*"))) == 1
