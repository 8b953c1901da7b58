"""The layout of a warehouse, which is a local directory or a prefix on S3."""

import hashlib
import os
import re
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from deltalake import DeltaTable
from platformdirs import user_cache_path

from starhouse.sql import extract_sql_words
from starhouse.storage import delta, files, ownership
from starhouse.storage.local_publisher import LocalPublisher
from starhouse.storage.locations import Location, parse_location
from starhouse.storage.object_path import ObjectPath
from starhouse.storage.publishing import Publisher, SnapshotVersions
from starhouse.storage.s3_publisher import S3Publisher
from starhouse_udfs.errors import ConfigurationError, NotFoundError

# The schema of the loaded datasets.
RAW_SCHEMA = "raw"
# The schema of the run log.
RUN_LOG_SCHEMA = "ledger"
# The names that a study cannot have. The last two are Spark's.
RESERVED_SCHEMAS = (RAW_SCHEMA, RUN_LOG_SCHEMA, "default", "global_temp")
# The maximum number of characters in the name of a study or a dataset.
MAX_NAME_LENGTH = 100
NAME_PATTERN = re.compile(rf"[a-z_][a-z0-9_]{{0,{MAX_NAME_LENGTH - 1}}}")
# The start of a statement that defines a view or a table. dbt prepends comments to it.
DEFINITION_PATTERN = re.compile(r"(?:\s|--[^\n]*\n|/\*.*?\*/)*+create\s+(or\s+replace\s+)?(view|table)\b", re.S | re.I)


@dataclass(frozen=True)
class Warehouse:
    """The paths and contents of the warehouse at `root`. Instances with equal roots are interchangeable."""

    root: Location

    @classmethod
    def from_location(cls, directory: str | Location | None = None) -> Warehouse:
        """Return the warehouse at `directory`, which defaults to STARHOUSE_WAREHOUSE and then to ./warehouse."""
        root = parse_location(directory or os.environ.get("STARHOUSE_WAREHOUSE") or "warehouse").resolve()
        # Each of these characters has a special meaning in Spark, in Delta or in a URL.
        if isinstance(root, ObjectPath) and (match := re.search(r"[][{}*?#%:,\\]", str(root.key))):
            raise ConfigurationError(f"The S3 prefix of a warehouse cannot contain {match[0]!r}; use another prefix.")
        return cls(root)

    @cached_property
    def publisher(self) -> Publisher:
        """The implementation of locking and publishing for this warehouse's storage."""
        return S3Publisher(self, self.root) if isinstance(self.root, ObjectPath) else LocalPublisher(self, self.root)

    @property
    def is_remote(self) -> bool:
        """Whether the warehouse is on S3."""
        return isinstance(self.root, ObjectPath)

    def get_schema_path(self, schema: str) -> Location:
        """Return the directory of `schema`."""
        return self.root / f"{schema}.db"

    def get_table_path(self, schema: str, table: str) -> Location:
        """Return the directory of the published table `schema.table`."""
        return self.get_schema_path(schema) / table

    def get_definition_path(self, schema: str, name: str) -> Location:
        """Return the SQL file that defines a user's view, or a user's table that is stored outside the warehouse."""
        return self.get_schema_path(schema) / f"{name}.sql"

    def get_new_table_directory(self) -> Location:
        """Return the directory in which Spark writes a user's new table before it is moved to its schema."""
        return self.root / ".work" / ".new"

    def get_report_directory(self, study: str) -> Location:
        """Return the directory of the report of `study`."""
        return self.root / "reports" / study

    def get_work_directory(self, study: str) -> Location:
        """Return the hidden directory that holds the staging area of `study`, and dbt's target and logs."""
        return self.root / ".work" / study

    def get_staging_directory(self, study: str) -> Location:
        """Return the directory of the unpublished tables of `study`."""
        return self.get_work_directory(study) / "draft"

    def get_local_directory(self, directory: Location) -> Path:
        """Return `directory` if it is local, or else its counterpart in the user's cache, for machine-local files."""
        if isinstance(directory, Path):
            return directory
        root_hash = hashlib.sha256(str(self.root).encode()).hexdigest()[:16]
        return user_cache_path("starhouse") / "warehouses" / root_hash / directory.relative_to(self.root)

    @contextmanager
    def create_scratch_directory(self) -> Iterator[Location]:
        """Yield a unique path that a cluster's executors can access, and delete it on exit."""
        directory = self.root / f".starhouse-{uuid.uuid4().hex}"
        try:
            yield directory
        finally:
            files.remove_path(directory)

    def list_schemas(self) -> list[str]:
        """Return the sorted names of the schemas, including any whose directory is a symlink."""
        entries: list[Location] = [*self.root.glob("*.db/")]
        directories = (entry for entry in entries if isinstance(entry, Path) or ownership.is_directory_entry(entry))
        return sorted(directory.stem for directory in directories if NAME_PATTERN.fullmatch(directory.stem))

    def list_studies(self) -> list[str]:
        """Return the sorted names of the schemas that are not reserved."""
        return [schema for schema in self.list_schemas() if schema not in RESERVED_SCHEMAS]

    def list_tables(self, schema: str) -> list[str]:
        """Return the sorted names of the published Delta tables in `schema`."""
        snapshot_versions = self.read_snapshot_versions()
        tables = delta.list_tables(self.get_schema_path(schema))
        return [table for table in tables if not snapshot_versions.is_hidden((schema, table))]

    def list_marts(self, study: str) -> list[str]:
        """Return the sorted names of the tables of `study`, except the intermediate ones."""
        return [table for table in self.list_tables(study) if not table.startswith("int_")]

    def has_dataset(self, dataset: str) -> bool:
        """Return whether the raw schema has a Delta table named `dataset`."""
        return delta.open_table(self.get_table_path(RAW_SCHEMA, dataset)) is not None

    def list_definitions(self, schema: str) -> list[str]:
        """Return the sorted names of the views and tables in `schema` that a SQL file defines."""
        names = (file.stem for file in self.get_schema_path(schema).glob("*.sql"))
        return sorted(name for name in names if self.read_definition(schema, name))

    def read_definition(self, schema: str, name: str) -> str | None:
        """Return the statement that defines `schema.name`. Any other SQL file is external, and is never executed."""
        if not (file := self.get_definition_path(schema, name)).is_file():
            return None
        statement = file.read_bytes().decode(errors="replace")
        return statement if DEFINITION_PATTERN.match(statement) and name in extract_sql_words(statement) else None

    def read_snapshot_versions(self) -> SnapshotVersions:
        """Return the tables that readers must not open at their latest version, because of a publication."""
        return self.publisher.read_snapshot_versions()

    def open_published_table(self, schema: str, table: str) -> DeltaTable | None:
        """Return `schema.table` as of the last published run, or None if that run has no such table."""
        snapshot_versions, name = self.read_snapshot_versions(), (schema, table)
        if snapshot_versions.is_hidden(name):
            return None
        return delta.open_table(self.get_table_path(*name), snapshot_versions.get(name))

    def require_exists(self) -> None:
        """Raise NotFoundError if `root` is not a directory."""
        if not self.root.is_dir():
            raise NotFoundError(f"There is no warehouse in {self.root}; run `starhouse run`, or give --warehouse.")

    def acquire_write_lock(self) -> AbstractContextManager[None]:
        """Hold the reentrant write lock. Enter this before Spark starts, so that the JVM inherits a file lock."""
        return self.publisher.acquire_write_lock()


def validate_name(name: str, entity: str) -> str:
    """Return `name`, or raise ConfigurationError unless it is safe as both a SQL identifier and a directory name.

    `entity` is "study" or "dataset". A study's name must also not be reserved.
    """
    if not NAME_PATTERN.fullmatch(name) or (entity == "study" and name in RESERVED_SCHEMAS):
        raise ConfigurationError(
            f"{name!r} cannot name a {entity}; use lower-case letters, digits and _, such as {sanitize_name(name)!r}."
        )
    return name


def sanitize_name(text: str) -> str:
    """Convert `text`, such as a file's stem, to a valid study name."""
    ascii_text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    name = re.sub(r"[^a-z0-9_]+", "_", ascii_text).strip("_")
    if not name or name[0].isdigit() or name in RESERVED_SCHEMAS:
        name = f"study_{name}".rstrip("_")
    return name[:MAX_NAME_LENGTH]
