"""The archive of classes that shortens the JVM's start, made and read by the real Java."""

import os
import subprocess
import time
import zipfile

import pytest

from starhouse.spark import class_archive, jvm


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """A function that runs a JVM with the archive's options, and returns those options and its output."""
    at_exit = []
    monkeypatch.setattr(class_archive, "get_cache_directory", lambda: tmp_path / "a cache")
    monkeypatch.setattr(class_archive.atexit, "register", lambda *call: at_exit.append(call))
    (tmp_path / "jars").mkdir()
    with zipfile.ZipFile(tmp_path / "jars/one.jar", "w") as jar:
        jar.writestr("note", "")

    def run_jvm():
        java, jars = jvm.find_java(), tmp_path / "jars/*"
        options = class_archive.build_jvm_options(java, [jars], tmp_path)
        command = [java, "-XX:+UnlockDiagnosticVMOptions", *options, "-cp", jars, "-version"]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        while at_exit:
            function, *arguments = at_exit.pop()
            function(*arguments)
        return " ".join(options) + output

    return run_jvm


def test_an_archive_is_created_once_and_ignored_when_corrupt_or_outdated(launch, tmp_path, monkeypatch):
    assert "DumpLoadedClassList" in launch()
    assert not (tmp_path / "a cache").exists()  # so few classes are not those of a build

    monkeypatch.setattr(class_archive, "MIN_CLASS_COUNT", 10)
    launch()
    deadline = time.monotonic() + 300
    while not (made := list(tmp_path.rglob(class_archive.ARCHIVE_FILE))):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    output = launch()
    assert str(made[0]) in output and "sharing" in output

    made[0].chmod(0o600)
    with made[0].open("r+b") as file:
        file.seek(made[0].stat().st_size // 4)
        file.write(b"\xff" * 100_000)
    assert "sharing" not in launch()

    monkeypatch.setattr(class_archive, "MIN_CLASS_COUNT", 10**6)
    os.utime(tmp_path / "jars/one.jar", (0, 0))
    assert "DumpLoadedClassList" in launch()


def test_a_cache_that_cannot_be_written_does_not_prevent_the_launch(launch, tmp_path, monkeypatch):
    monkeypatch.setattr(class_archive, "MIN_CLASS_COUNT", 10)
    (tmp_path / "a cache").write_text("not a directory")
    launch()
    assert "DumpLoadedClassList" in launch()
