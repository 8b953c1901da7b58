"""Publishing on S3, in steps that the next writer can complete after a crash at any of them.

1. Copy the rebuilt tables' data files from the staging area to the published tables, whose logs do not list them yet.
2. Store the planned commits in the publication state, with the snapshot versions that precede them.
3. Commit to each table.
4. Store the new run ID, and clear those snapshot versions. This write is the commit point of the publication.
5. Delete the previous report, the staging area and the retired tables, which the state hides until then.

The publication state is stored in the lease. Its keys are:

- `study`: the study of the latest publication.
- `pins`: the snapshot version of each table that readers must not open at its latest version. Null hides the table.
- `plan`: null, or the `run_id`, `commits` and `retired` tables of an incomplete publication.
- `runs`: the published run ID of each study.
"""

import threading
import uuid
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, TypedDict

from deltalake import DeltaTable

from starhouse.storage import delta, files, ownership
from starhouse.storage.lease import Lease, read_lease
from starhouse.storage.locations import Location
from starhouse.storage.object_path import ObjectPath
from starhouse.storage.process_lock import PROCESS_LOCK
from starhouse.storage.publishing import SnapshotVersions
from starhouse_udfs.errors import StorageError

if TYPE_CHECKING:
    from starhouse.storage.warehouse import Warehouse

# The suffix of the object that names the directory of a staged table's last complete write.
POINTER_SUFFIX = ".folder"
# Staged files are written with these defaults, so they cannot replace the rows of a table that has other values.
REQUIRED_TABLE_PROPERTIES = {"delta.appendOnly": "false", "delta.columnMapping.mode": "none"}


class PlannedCommit(TypedDict):
    """The overwrite of one published table. The keys are stored in the lease."""

    follows: int | None  # the table's version before the commit, or None for a new table
    schema: dict[str, Any]  # in Delta's JSON form
    added: dict[str, list[int | None]]  # the row count (always None) and byte count of each file, by relative path
    note: str | None  # the commit's `userMetadata`


class S3Publisher:
    """The `Publisher` of a warehouse on S3."""

    def __init__(self, warehouse: Warehouse, root: ObjectPath) -> None:
        self._warehouse, self._root = warehouse, root

    def acquire_write_lock(self) -> AbstractContextManager[None]:
        return PROCESS_LOCK.hold_lock(self._root, Lease(self._root))

    def create_staging_area(self, study: str, tables: Collection[str]) -> S3StagingArea:
        return S3StagingArea(self, self._warehouse, study, tables)

    def recover_publication(self) -> None:
        """Complete the stored plan, if there is one and this thread holds the lease."""
        lease = self._get_held_lease()
        if lease and lease.thread_id == threading.get_ident() and lease.publication_state.get("plan"):
            self._complete_publication()

    def read_snapshot_versions(self) -> SnapshotVersions:
        state = self._read_state()
        return SnapshotVersions({(state["study"], table): version for table, version in state.get("pins", {}).items()})

    def get_publication_token(self) -> object:
        return self._read_state()

    def is_published(self, study: str, run_id: str) -> bool:
        return self._read_state().get("runs", {}).get(study) == run_id

    def remove_tables(self, study: str, tables: Collection[str]) -> None:
        """Publish a plan that only retires `tables`, which hides them all atomically."""
        self.publish_commits(study, "", {}, tables)

    def publish_commits(
        self, study: str, run_id: str, commits: dict[str, PlannedCommit], retired_tables: Collection[str]
    ) -> None:
        """Perform steps 2 to 5. `commits` is keyed by table name, and its files must already be in those tables."""
        snapshot_versions = {table: commit["follows"] for table, commit in commits.items()}
        plan = {"run_id": run_id, "commits": commits, "retired": list(retired_tables)}
        self._update_state(study=study, pins=snapshot_versions, plan=plan)
        self._complete_publication()

    def _complete_publication(self) -> None:
        """Perform steps 3 to 5, each of which is idempotent."""
        warehouse, state = self._warehouse, self._read_state()
        study, plan, run_ids = state["study"], state["plan"], state.get("runs", {})
        files.map_concurrently(
            lambda table: _apply_commit(warehouse.get_table_path(study, table), plan["commits"][table]), plan["commits"]
        )
        hidden_tables = dict.fromkeys(plan["retired"])
        self._update_state(runs=run_ids | {study: plan["run_id"]}, pins=hidden_tables, plan=plan | {"commits": {}})
        ownership.remove_report(warehouse.get_report_directory(study))
        files.remove_path(warehouse.get_staging_directory(study))
        files.map_concurrently(
            ownership.remove_table, [warehouse.get_table_path(study, name) for name in hidden_tables]
        )
        self._update_state(pins={}, plan=None)

    def _get_held_lease(self) -> Lease | None:
        lock = PROCESS_LOCK.get_held_locks().get(self._root)
        return lock if isinstance(lock, Lease) else None

    def _read_state(self) -> dict[str, Any]:
        lease = self._get_held_lease()
        return lease.publication_state if lease else read_lease(self._root)[0]["note"]

    def _update_state(self, **changes: Any) -> None:
        if not (lease := self._get_held_lease()):
            raise RuntimeError(f"Publishing to {self._root} requires its write lock.")
        lease.renew_lease(lease.publication_state | changes)


class S3StagingArea:
    """A `StagingArea` that holds only the rebuilt tables.

    Each write has a new directory, so the Spark job of a writer that has lost the lease cannot corrupt a later build.
    """

    table_directories: dict[str, Location]

    def __init__(self, publisher: S3Publisher, warehouse: Warehouse, study: str, tables: Collection[str]) -> None:
        self._publisher, self._study = publisher, study
        self._directory = warehouse.get_staging_directory(study)
        self._published_directories = {table: warehouse.get_table_path(study, table) for table in tables}
        self.table_directories = self._published_directories | {
            pointer.stem: self._directory / pointer.read_text()
            for pointer in self._directory.glob(f"*{POINTER_SUFFIX}")
            if pointer.stem in tables and delta.open_table(self._directory / pointer.read_text())
        }

    @contextmanager
    def write_table(self, table: str) -> Iterator[Location]:
        directory = self._directory / f"{table}-{uuid.uuid4().hex[:12]}"
        yield directory
        files.write_text(self._directory / f"{table}{POINTER_SUFFIX}", directory.name)
        self.table_directories[table] = directory

    def get_table_versions(self) -> dict[str, int]:
        published_versions = files.map_concurrently(delta.get_version, self._published_directories.values())
        versions = dict(zip(self._published_directories, published_versions, strict=True))
        versions |= {name: 0 if versions[name] is None else versions[name] + 1 for name in self._list_rebuilt_tables()}
        return {name: version for name, version in versions.items() if version is not None}

    def publish_tables(self, run_id: str, retired_tables: Collection[str]) -> None:
        tables = self._list_rebuilt_tables()
        commits = dict(zip(tables, files.map_concurrently(self._prepare_commit, tables), strict=True))
        self._publisher.publish_commits(self._study, run_id, commits, retired_tables)

    def _list_rebuilt_tables(self) -> list[str]:
        return [name for name, path in self.table_directories.items() if path != self._published_directories[name]]

    def _prepare_commit(self, table: str) -> PlannedCommit:
        """Perform step 1 for `table`, and return the commit that adds the copied files."""
        source, target = self.table_directories[table], self._published_directories[table]
        staged_table, published_table = delta.open_table(source), delta.open_table(target)
        if staged_table is None:
            raise StorageError(f"The staged table {source} was deleted during the build; run the command again.")
        if published_table:
            _check_table_properties(published_table, target)
        byte_counts = delta.list_active_files(staged_table)
        files.copy_files((source / file, target / file) for file in byte_counts)
        return {
            "follows": published_table.version() if published_table else None,
            "schema": delta.get_schema(staged_table),
            "added": {file: [None, byte_count] for file, byte_count in byte_counts.items()},
            "note": delta.find_last_data_commit(source).get("userMetadata"),
        }


def _apply_commit(directory: Location, commit: PlannedCommit) -> None:
    """Overwrite the table in `directory`, unless its transaction version shows that `commit` is already applied."""
    table = delta.open_table(directory)
    applied_version = table.transaction_version(delta.APPLICATION_ID) if table else None
    if applied_version is None or (commit["follows"] is not None and applied_version <= commit["follows"]):
        delta.commit_files(
            directory, table, commit["schema"], commit["added"], overwrite=True, user_metadata=commit["note"]
        )


def _check_table_properties(table: DeltaTable, directory: Location) -> None:
    for name, required_value in REQUIRED_TABLE_PROPERTIES.items():
        if (value := table.metadata().configuration.get(name, required_value)).lower() != required_value:
            raise StorageError(
                f"{directory} has the property {name}={value}, so its rows cannot be replaced; "
                f"set it to {required_value}."
            )
