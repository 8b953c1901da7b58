"""Access to Delta tables without Spark. All reads and writes of a log go through `deltalake`."""

import json
import re
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, Schema, TableFeatures, Transaction
from deltalake.exceptions import DeltaError, TableNotFoundError
from deltalake.transaction import AddAction, RemoveAction, create_table_with_add_actions

from starhouse.storage import aws, files
from starhouse.storage.locations import Location
from starhouse.storage.object_path import ObjectPath
from starhouse_udfs.errors import StorageError

# The application ID of the Delta transaction identifier that `commit_files` records.
APPLICATION_ID = "starhouse"
# The operations, as Spark and delta-rs name them, that do not change a table's rows or columns.
MAINTENANCE_OPERATIONS = (
    "OPTIMIZE",
    "REORG",
    "VACUUM",
    "SET TBLPROPERTIES",
    "UNSET TBLPROPERTIES",
    "UPGRADE PROTOCOL",
    "ADD FEATURE",
    "DROP FEATURE",
    "ADD CONSTRAINT",
    "DROP CONSTRAINT",
    "COMPUTE STATS",
    "CLUSTER BY",
    "ROW TRACKING",
    "UPDATE TABLE METADATA",
)


class _OpenTable(DeltaTable):
    """A DeltaTable that records the arguments, including the S3 credentials, with which it was opened."""

    def __init__(self, location: Location, version: int | None) -> None:
        self.location, self.open_arguments = location, get_table_arguments(location)
        super().__init__(**self.open_arguments, version=version)


def _refresh_credentials(table: DeltaTable) -> DeltaTable:
    """Return `table` at the same version, reopened if the credentials have changed. deltalake never refreshes them."""
    if isinstance(table, _OpenTable) and table.open_arguments != get_table_arguments(table.location):
        return _OpenTable(table.location, table.version())
    return table


def open_table(directory: Location, version: int | None = None) -> DeltaTable | None:
    """Return the table in `directory` at `version` (by default the latest), or None if its log is missing or empty."""
    if (directory / files.DELTA_LOG).is_dir():
        with suppress(TableNotFoundError):
            return _OpenTable(directory, version)
    return None


def get_table_arguments(directory: Location) -> dict[str, Any]:
    """Return deltalake's `table_uri` for `directory` and, on S3, its `storage_options`."""
    if isinstance(directory, ObjectPath):
        return {
            "table_uri": quote(str(directory), safe="/:"),
            "storage_options": aws.get_delta_options(directory.bucket),
        }
    return {"table_uri": str(directory)}


@contextmanager
def _translate_feature_errors(table: DeltaTable | None) -> Iterator[None]:
    """Raise StorageError if the block fails on a feature of `table` that Spark can enable but deltalake lacks."""
    try:
        yield
    except DeltaError as error:
        if not (table and (match := re.search(r"Unsupported table features required: \[(\w)(\w+)", str(error)))):
            raise
        feature = match[1].lower() + match[2]
        raise StorageError(
            f"{unquote(table.table_uri)} has the feature {feature}, which the deltalake library does not support, "
            f"so no data was changed; disable it in Spark with `alter table ... drop feature {feature}`."
        ) from error


def get_version(directory: Location) -> int | None:
    """Return the latest version of the table in `directory`, or None if there is no table."""
    table = open_table(directory)
    return table.version() if table else None


def list_tables(schema_directory: Location) -> list[str]:
    """Return the sorted names of the Delta tables in `schema_directory`, except hidden ones."""
    directories: list[Location] = [*schema_directory.glob("[!.]*/")]
    tables = files.map_concurrently(open_table, directories)
    return sorted(path.name for path, table in zip(directories, tables, strict=True) if table)


def get_schema(table: DeltaTable) -> dict[str, Any]:
    """Return the schema of `table`, in the JSON form that Spark and Delta share."""
    return json.loads(table.schema().to_json())


def read_fields(directory: Location, version: int | None = None) -> list[dict[str, Any]]:
    """Return the `fields` of the schema of the table in `directory` at `version`, or none if there is no table."""
    table = open_table(directory, version)
    return get_schema(table)["fields"] if table else []


def list_active_files(table: DeltaTable) -> dict[str, int]:
    """Return the size in bytes of each data file of the loaded version, by path relative to the table."""
    actions = pa.table(_refresh_credentials(table).get_add_actions()).select(["path", "size_bytes"])
    return {unquote(action["path"]): action["size_bytes"] for action in actions.to_pylist()}


def scan_table(table: DeltaTable, columns: list[str] | None = None, where: str | None = None) -> pa.RecordBatchReader:
    """Stream `columns` (by default all) of the rows that satisfy the SQL predicate `where`, in unspecified order."""
    with _translate_feature_errors(table):
        rows = pa.RecordBatchReader.from_stream(_refresh_credentials(table).scan(columns, where))
    fields = (field.with_type(pa.string()) if field.type == pa.string_view() else field for field in rows.schema)
    return rows.cast(pa.schema(fields))


def read_history(directory: Location) -> Iterator[dict[str, Any]]:
    """Yield the `commitInfo` of each commit that the log in `directory` retains, newest first."""
    # deltalake returns no history for a path that contains # or ?, so such a log is read through a symlink.
    if isinstance(directory, Path) and not set("#?").isdisjoint(str(directory)):
        with tempfile.TemporaryDirectory(prefix="starhouse-") as link_directory:
            Path(link_directory, files.DELTA_LOG).symlink_to(directory / files.DELTA_LOG)
            yield from read_history(Path(link_directory))
    elif table := open_table(directory):
        yield from table.history()


def find_last_data_commit(directory: Location) -> dict[str, Any]:
    """Return the `commitInfo` of the last commit that is not maintenance, or {} if the log no longer retains it."""
    for commit in read_history(directory):
        if not commit.get("operation", "").startswith(MAINTENANCE_OPERATIONS):
            return commit
    return {}


def get_data_version(directory: Location) -> str:
    """Return a token that changes whenever the rows may have changed or the table is recreated, or "" for no table."""
    table = open_table(directory)
    return f"{table.metadata().id}@{find_last_data_commit(directory).get('version', table.version())}" if table else ""


def add_required_features(directory: Location, table: DeltaTable | None, schema: Mapping[str, Any]) -> None:
    """Upgrade the protocol of `table`, in a commit of its own, if `schema` has a timestamp without a time zone.

    deltalake does this only when it creates a table. An overwrite with such a column would make the table unreadable.
    """
    if (
        table
        and '"timestamp_ntz"' in json.dumps(schema)
        and "timestampNtz" not in (table.protocol().reader_features or ())
    ):
        files.check_lease(directory)
        _refresh_credentials(table).alter.add_feature(
            TableFeatures.TimestampWithoutTimezone,
            allow_protocol_versions_increase=True,
            commit_properties=CommitProperties(max_commit_retries=0),
        )
        table.update_incremental()


def commit_files(
    directory: Location,
    table: DeltaTable | None,
    schema: Mapping[str, Any],
    added: Mapping[str, Sequence[int | None]],
    removed: Collection[str] = (),
    overwrite: bool = False,
    user_metadata: str | None = None,
) -> None:
    """Commit Parquet files as the version that follows `table`. The commit fails if that version already exists.

    The version is also recorded as a transaction identifier which, unlike the commit, survives a log cleanup.

    Args:
        directory: The location of the table.
        table: The version to build on, or None to create the table.
        schema: The schema in Delta's JSON form. Only an overwrite changes an existing table's schema.
        added: The row count (None if unknown) and byte count of each file to add, by relative path.
        removed: The relative paths of the files to remove.
        overwrite: Whether to remove all existing files.
        user_metadata: The commit's `userMetadata`.
    """
    add_required_features(directory, table, schema)
    timestamp_ms, delta_schema = int(time.time() * 1000), Schema.from_json(json.dumps(schema))
    actions: list[Any] = []
    for name, (row_count, byte_count) in added.items():
        statistics = json.dumps({} if row_count is None else {"numRecords": row_count})
        actions.append(AddAction(name, byte_count or 0, {}, timestamp_ms, True, statistics))
    transaction = Transaction(APPLICATION_ID, table.version() + 1 if table else 0, timestamp_ms)
    metadata = {"userMetadata": user_metadata} if user_metadata else None
    properties = CommitProperties(metadata, app_transactions=[transaction], max_commit_retries=0)
    # A writer that acquires the lease after this check either commits this version first, or builds on it.
    files.check_lease(directory)
    if table is None:
        create_table_with_add_actions(
            schema=delta_schema, add_actions=actions, commit_properties=properties, **get_table_arguments(directory)
        )
    else:
        actions += [RemoveAction(name, True, timestamp_ms) for name in removed]
        mode = "overwrite" if overwrite else "append"
        with _translate_feature_errors(table):
            _refresh_credentials(table).create_write_transaction(
                actions, mode, delta_schema, commit_properties=properties
            )


def list_unreferenced_files(directory: Location, include_unlogged: bool) -> list[Location]:
    """Return the data files that the latest version of the table in `directory` does not use, without deleting them.

    `include_unlogged` adds the files that the log has never listed. Set it only for a table that has no other writer,
    because such a file may belong to a write in progress.
    """
    if (table := open_table(directory)) is None:
        return []
    try:
        vacuum_paths = table.vacuum(
            retention_hours=0, dry_run=True, enforce_retention_duration=False, full=include_unlogged
        )
    except DeltaError:  # The table has a feature that deltalake lacks, so no file is known to be unused.
        return []
    # A file that gained a deletion vector is logged as removed and added again. The log may give a file's whole URL.
    active_names = {Path(name).name for name in list_active_files(table)}
    candidates = (
        directory / unquote(name) for name in vacuum_paths if name.endswith(".parquet") and not name.startswith("_")
    )
    return [
        file for file in candidates if file.name not in active_names and file.is_file() and directory in file.parents
    ]
