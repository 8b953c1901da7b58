"""Java's class data sharing: Spark's classes are parsed once into the user's cache, and each later JVM maps them.

A JVM that finds no archive lists the classes that it loads, and the archive is created from that list at exit. Java
verifies an archive's checksum and its JARs, and ignores one that is corrupt or out of date.
"""

import atexit
import hashlib
import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from starhouse.spark.jars import get_cache_directory

MIN_CLASS_COUNT = 15_500  # a build loads about 17,000 classes, and a single query 14,000
ABANDONED_AFTER_SECONDS = 3600  # creating an archive takes under a minute, so an older attempt was killed
MAX_OTHER_ARCHIVES = 2  # of other installations or earlier versions; each is about 230 MB
ARCHIVE_FILE = "classes.jsa"
PARTIAL_ARCHIVE_FILE = "partial.jsa"
CLASS_LIST_FILE = "classes.txt"


def build_jvm_options(java: Path, class_path: Sequence[Path], scratch_directory: Path) -> list[str]:
    """Return the options that make `java` use the archive for `class_path` or, if there is none, list its classes.

    An entry of `class_path` named `*` stands for all the JARs in its directory.
    """
    files = [java]
    for entry in class_path:
        files += sorted(entry.parent.iterdir()) if entry.name == "*" else [entry]
    file_versions = [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    directory = get_cache_directory() / "classes" / hashlib.sha256(repr(file_versions).encode()).hexdigest()[:16]
    if (directory / ARCHIVE_FILE).exists():
        return [f"-XX:SharedArchiveFile={directory / ARCHIVE_FILE}", "-XX:+VerifySharedSpaces"]
    atexit.register(_start_archive_dump, java, class_path, scratch_directory / CLASS_LIST_FILE, directory)
    return [f"-XX:DumpLoadedClassList={scratch_directory / CLASS_LIST_FILE}"]


def _start_archive_dump(java: Path, class_path: Sequence[Path], class_list: Path, directory: Path) -> None:
    """Create the archive in `directory`, in a detached process of the lowest priority."""
    with suppress(OSError):  # the cache is read-only, or another process has started the same dump
        complete_lines = class_list.read_bytes().rpartition(b"\n")[0]
        if complete_lines.count(b"\n") < MIN_CLASS_COUNT:
            return
        _prune_archives(directory.parent)
        directory.mkdir(parents=True)
        (directory / CLASS_LIST_FILE).write_bytes(complete_lines + b"\n")
        command = [
            str(java),
            "-Xshare:dump",
            f"-XX:SharedClassListFile={CLASS_LIST_FILE}",
            f"-XX:SharedArchiveFile={PARTIAL_ARCHIVE_FILE}",
        ]
        subprocess.Popen(
            ["sh", "-c", f'nice -n 19 "$@" && mv {PARTIAL_ARCHIVE_FILE} {ARCHIVE_FILE}', "sh", *command],
            cwd=directory,
            env=os.environ | {"CLASSPATH": os.pathsep.join(map(str, class_path))},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


def _prune_archives(parent_directory: Path) -> None:
    newest_first = sorted(parent_directory.glob("*"), key=lambda directory: -directory.stat().st_mtime)
    for rank, directory in enumerate(newest_first):
        age_seconds = time.time() - directory.stat().st_mtime
        is_abandoned = not (directory / ARCHIVE_FILE).exists() and age_seconds > ABANDONED_AFTER_SECONDS
        if rank >= MAX_OTHER_ARCHIVES or is_abandoned:
            shutil.rmtree(directory)
