"""Publishing on a file system, by two renames.

The staging directory starts as a hard-linked copy of the study's tables. To publish, the schema's directory is renamed
to `.work/<study>/retired`, and the staging directory is renamed to the schema's path.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from starhouse.storage import delta, files, ownership
from starhouse.storage.locations import Location
from starhouse.storage.locking import FileLock
from starhouse.storage.process_lock import PROCESS_LOCK
from starhouse.storage.publishing import SnapshotVersions

if TYPE_CHECKING:
    from starhouse.storage.warehouse import Warehouse

# The entry of a study's work directory that holds the previous schema directory during a publication.
RETIRED_DIRECTORY = "retired"
# The entry of a study's work directory that holds a copy until it is complete.
COPY_DIRECTORY = "copy"
# Globs, relative to the root, for the directories in which an interrupted write or deletion can leave a temporary path.
TEMPORARY_PATH_PARENTS = (".", "*.db", "*.db/*", f"*.db/*/{ownership.RECORDS_DIRECTORY}", ".work/*", ".work/*/target")


class LocalPublisher:
    """The `Publisher` of a warehouse on a file system."""

    def __init__(self, warehouse: Warehouse, root: Path) -> None:
        self._warehouse, self._root = warehouse, root

    @contextmanager
    def acquire_write_lock(self) -> Iterator[None]:
        lock = FileLock(self._root)
        with PROCESS_LOCK.hold_lock(self._root, lock):
            # On re-entry, a temporary path may be in use by a worker thread of this writer.
            if PROCESS_LOCK.get_held_locks()[self._root] is lock:
                self._remove_temporary_paths()
            yield

    def create_staging_area(self, study: str, tables: Collection[str]) -> LocalStagingArea:
        return LocalStagingArea(self._warehouse, study, tables)

    def recover_publication(self) -> None:
        """Perform a missing second rename. This needs no lock, because a live writer would do exactly the same."""
        for retired_directory in self._root.glob(f".work/*/{RETIRED_DIRECTORY}"):
            work_directory = retired_directory.parent
            schema_directory = self._warehouse.get_schema_path(work_directory.name)
            if not schema_directory.exists() and ownership.is_marked_work_directory(work_directory):
                _promote_staging_directory(self._warehouse, work_directory.name)

    def read_snapshot_versions(self) -> SnapshotVersions:
        """Return no versions, because one rename publishes all tables."""
        return SnapshotVersions()

    def get_publication_token(self) -> object:
        self.recover_publication()
        stat_results = (directory.stat() for directory in self._root.glob("*.db/"))
        return sorted((stat_result.st_ino, stat_result.st_ctime_ns) for stat_result in stat_results)

    def is_published(self, study: str, run_id: str) -> bool:
        return not self._warehouse.get_staging_directory(study).exists()

    def remove_tables(self, study: str, tables: Collection[str]) -> None:
        """Copy nothing, so that this works on a full disk. A schema with no external entry is removed atomically."""
        schema_directory = self._warehouse.get_schema_path(study)
        if any(
            entry.name not in tables or ownership.find_external_entries(entry) for entry in schema_directory.iterdir()
        ):
            for table in tables:
                ownership.remove_table(schema_directory / table)
        else:
            files.remove_path(schema_directory)

    def _remove_temporary_paths(self) -> None:
        """Delete the temporary paths that a killed writer left."""
        # Of the symlinks, only `raw.db` is followed. Any other may lead into a warehouse that has a live writer.
        managed_roots = (self._root.resolve(), (self._root / "raw.db").resolve())
        for parent in TEMPORARY_PATH_PARENTS:
            for path in list(self._root.glob(f"{parent}/{files.TEMPORARY_PREFIX}*")):
                if files.is_temporary_path(path) and any(map(path.parent.resolve().is_relative_to, managed_roots)):
                    with suppress(OSError):  # Nothing reads the path, so a failure must not block this writer.
                        files.remove_path(path)


class LocalStagingArea:
    """A `StagingArea` that holds a hard-linked copy of each of the study's tables."""

    table_directories: dict[str, Location]

    def __init__(self, warehouse: Warehouse, study: str, tables: Collection[str]) -> None:
        self._warehouse, self._study = warehouse, study
        self._directory = warehouse.get_staging_directory(study)
        self.table_directories = {table: self._directory / table for table in tables}
        files.remove_path(warehouse.get_work_directory(study) / RETIRED_DIRECTORY)
        self._directory.mkdir(parents=True, exist_ok=True)
        for name in {entry.name for entry in self._directory.iterdir()} - set(tables):
            files.remove_path(self._directory / name)
        self._copy_published_entries(tables)

    @contextmanager
    def write_table(self, table: str) -> Iterator[Location]:
        directory = self.table_directories[table]
        if not delta.open_table(directory):
            files.remove_path(directory)  # A killed first write leaves data files with no commit.
        initial_version = delta.get_version(directory)
        initial_entries = set(ownership.classify_table_entries(directory)[0])
        try:
            yield directory
        except Exception:
            # Delete the uncommitted files, because the write may have failed by filling the disk.
            if delta.get_version(directory) == initial_version:
                for entry in set(ownership.classify_table_entries(directory)[0]) - initial_entries:
                    files.remove_path(entry)
            raise

    def get_table_versions(self) -> dict[str, int]:
        return {
            name: table.version() for name, path in self.table_directories.items() if (table := delta.open_table(path))
        }

    def publish_tables(self, run_id: str, retired_tables: Collection[str]) -> None:
        """Swap the directories. The staged tables keep their earlier data files, so a running query can finish."""
        schema_directory = self._warehouse.get_schema_path(self._study)
        retired_directory = self._warehouse.get_work_directory(self._study) / RETIRED_DIRECTORY
        published_names = {entry.name for entry in ownership.list_entries(schema_directory)}
        self._copy_published_entries(published_names - set(retired_tables))
        # The staging area lacks a retired table's external files, and those added to any table since it was copied.
        for table in (*self.table_directories, *retired_tables):
            for entry in ownership.find_external_entries(schema_directory / table):
                _merge_by_links(entry, self._directory / os.path.relpath(str(entry), str(schema_directory)))
        ownership.remove_report(self._warehouse.get_report_directory(self._study))
        if schema_directory.exists():
            files.move_path(schema_directory, retired_directory)
        _promote_staging_directory(self._warehouse, self._study)
        files.remove_path(retired_directory)

    def _copy_published_entries(self, names: Collection[str]) -> None:
        """Copy the schema's entries with these `names` to the staging directory, except those that it already has."""
        # Each copy is renamed once it is complete, so that an interrupted one is never read as a table.
        copy_path = self._warehouse.get_work_directory(self._study) / COPY_DIRECTORY
        for entry in self._warehouse.get_schema_path(self._study).glob("*"):
            if entry.name in names and not ownership.is_present(self._directory / entry.name):
                files.remove_path(copy_path)
                files.link_or_copy(entry, copy_path)
                files.move_path(copy_path, self._directory / entry.name)


def _merge_by_links(source: Location, target: Location) -> None:
    """Hard-link `source` to `target`, replacing an older file there. Two directories are merged."""
    if ownership.is_directory_entry(source) and ownership.is_directory_entry(target):
        for entry in ownership.list_entries(source):
            _merge_by_links(entry, target / entry.name)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        files.remove_path(target)
        files.link_or_copy(source, target)


def _promote_staging_directory(warehouse: Warehouse, study: str) -> None:
    with suppress(FileNotFoundError):  # A concurrent `recover_publication` has already renamed it.
        files.move_path(warehouse.get_staging_directory(study), warehouse.get_schema_path(study))
