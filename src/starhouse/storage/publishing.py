"""The interface for publishing a study atomically. A build writes to a staging area that readers ignore.

`Warehouse.publisher` selects the implementation. `LocalPublisher` renames the staging directory. S3 has no rename, so
`S3Publisher` commits the staged files to each published table while readers stay on the earlier snapshot versions.
"""

from collections.abc import Collection
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol

from starhouse.storage import files, ownership
from starhouse.storage.locations import Location

if TYPE_CHECKING:
    from starhouse.storage.warehouse import Warehouse


class SnapshotVersions(dict[tuple[str, str], int | None]):
    """The Delta version that readers must use during a publication, by (schema, table). None hides the table."""

    def is_hidden(self, name: tuple[str, str]) -> bool:
        """Return whether readers must treat the table `name` as missing."""
        return name in self and self[name] is None


class StagingArea(Protocol):
    """The unpublished tables of one build of a study. Every method requires the write lock."""

    # The directory that holds the newest rows of each of the study's tables, by table name.
    table_directories: dict[str, Location]

    def write_table(self, table: str) -> AbstractContextManager[Location]:
        """Yield the directory to which the caller writes the new rows of `table`, as a Delta table."""

    def get_table_versions(self) -> dict[str, int]:
        """Return the Delta version that each table will have after publication, by table name."""

    def publish_tables(self, run_id: str, retired_tables: Collection[str]) -> None:
        """Publish the staged tables and delete the managed files of `retired_tables`. All other entries are kept."""


class Publisher(Protocol):
    """The locking and publishing operations of one warehouse, which depend on the type of its storage."""

    def acquire_write_lock(self) -> AbstractContextManager[None]:
        """Block until this thread is the warehouse's only writer. The lock is reentrant."""

    def create_staging_area(self, study: str, tables: Collection[str]) -> StagingArea:
        """Return a staging area for `tables` that includes whatever the staging directory of `study` holds."""

    def recover_publication(self) -> None:
        """Complete an interrupted publication, if this thread is allowed to. Readers may call this too."""

    def read_snapshot_versions(self) -> SnapshotVersions:
        """Return the tables that readers must not open at their latest version."""

    def get_publication_token(self) -> object:
        """Return a value that compares unequal after any publication."""

    def is_published(self, study: str, run_id: str) -> bool:
        """Return whether readers see the run `run_id`, which was the last of `study` to start publishing."""

    def remove_tables(self, study: str, tables: Collection[str]) -> None:
        """Delete `tables` from `study`, and the schema's directory if it holds nothing else."""


def open_staging_area(warehouse: Warehouse, study: str, tables: Collection[str], resume: bool) -> StagingArea:
    """Return a staging area that starts from the published tables or, with `resume`, from an unfinished build."""
    warehouse.publisher.recover_publication()
    ownership.mark_work_directory(warehouse.get_work_directory(study))
    if not resume:
        files.remove_path(warehouse.get_staging_directory(study))
    return warehouse.publisher.create_staging_area(study, tables)
