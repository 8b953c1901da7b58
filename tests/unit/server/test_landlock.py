"""The file access of a process that Landlock restricts."""

import subprocess
from functools import partial
from pathlib import Path

import pytest

from starhouse.server import landlock, supervisor


@pytest.mark.skipif(not landlock.is_available(), reason="this system has no Landlock")
@pytest.mark.parametrize(
    ("command", "is_allowed"),
    [
        ("cat readable/file > scratch/copy && mkdir -p scratch/new && mv scratch/copy scratch/new", True),
        ("echo more >> readable/file", False),
        ("truncate -s 0 readable/file", False),
        ("rm readable/file", False),
        ("ln readable/file scratch/link", False),
        ("mkdir readable/new", False),
        ("cat private", False),
    ],
)
def test_sandboxed_process_can_access_only_the_granted_paths(command, is_allowed, tmp_path):
    readable_directory, writable_directory = tmp_path / "readable", tmp_path / "scratch"
    for directory in (readable_directory, writable_directory):
        directory.mkdir()
    for file in (readable_directory / "file", tmp_path / "private"):
        file.write_text("original")
    run_command = partial(subprocess.run, command, shell=True, cwd=tmp_path, capture_output=True)
    result = landlock.run_sandboxed(
        run_command, [*map(Path, supervisor.SYSTEM_PATHS), readable_directory], [writable_directory]
    )
    assert (result.returncode == 0) == is_allowed, result.stderr
    assert [file.read_text() for file in readable_directory.iterdir()] == ["original"]
    assert run_command().returncode == 0, "the caller itself is not confined"
