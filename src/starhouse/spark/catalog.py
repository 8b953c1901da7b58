"""Register the warehouse's tables in Spark's catalog, each one when a statement first names it.

The directories are the source of truth. A statement runs as it was written, except for the prefixes that a shared
catalog needs (see `schema_aliases`). Its text is searched only for the names to register. That search also covers
strings, comments and Python code, since registering an unused table is harmless.

Delta runs two Spark jobs for each scan to list a table's files, which on a small table takes longer than the query.
For a statement that only reads the current rows, a table is therefore registered as the list of its Parquet files.
"""

import atexit
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Literal, NamedTuple

from deltalake import DeltaTable
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from starhouse.spark import schema_aliases, statements
from starhouse.spark.backends import Backend
from starhouse.sql import escape_glob, extract_sql_words, quote_identifier, quote_string
from starhouse.storage import delta, files
from starhouse.storage.locations import Location, to_spark_uri
from starhouse.storage.warehouse import Warehouse

QUALIFIED_NAME = re.compile(r"\b(\w+)`?\s*\.\s*`?(?=(\w+))")
# The next two patterns search quoted text too, as in `stars@v1`. A false match only selects the slower Delta reader.
# The syntax by which a query reads a table's history or file metadata.
DELTA_READ_SYNTAX = re.compile(r"\b(as\s+of|table_changes|_metadata)\b|@v?\d", re.IGNORECASE)
# The keywords by which a statement that starts as a query may change a table.
WRITE_KEYWORDS = re.compile(r"\b(insert|merge|update|delete)\b", re.IGNORECASE)
# A table with more files is so large that Delta's own jobs are negligible beside the scan.
MAX_LISTED_FILES = 200

TableName = tuple[str, str]  # the schema and the table


class CatalogState:
    """The schemas and views that this process has added to Spark's catalog. Consecutive Catalog objects share it."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.schemas: set[str] = set()
        self.views: set[TableName] = set()
        # DDL statements run one at a time, so that each change to the catalog has one cause.
        self.ddl_lock = threading.Lock()

    @cached_property
    def session(self) -> SparkSession:
        """A session in which no statement of the user's has changed a property or the current schema."""
        return self.backend.create_session()


class CatalogEntry(NamedTuple):
    """How a table is registered."""

    size_bytes: int = 0
    directory: Location | None = None
    # The Delta version of a table that is registered as a list of files, or as a view of one version.
    snapshot_version: int | None = None
    relation_type: Literal["table", "view"] = "table"


class TableDirectories(NamedTuple):
    """Maps a table's name to the directory with its latest rows. During a build, `study` has `staged_directories`."""

    warehouse: Warehouse
    study: str | None = None
    staged_directories: Mapping[str, Location] = {}

    def __call__(self, name: TableName) -> Location:
        schema, table = name
        return (schema == self.study and self.staged_directories.get(table)) or self.warehouse.get_table_path(*name)

    def list_schemas(self) -> set[str]:
        """Return the warehouse's schemas, including that of `study` before its first publication."""
        return {*self.warehouse.list_schemas(), *filter(None, [self.study])}


def is_plain_query(sql: str) -> bool:
    """Return whether `sql` is a query that only reads the current rows of its tables."""
    return statements.is_query(sql) and not _is_delta_required(sql)


def find_qualified_names(sql: str) -> set[TableName]:
    """Return each pair of words joined by a dot, in lower case: a superset of the tables that `sql` names."""
    return set(QUALIFIED_NAME.findall(sql.lower()))


class Catalog:
    """The tables of `warehouse` in Spark's catalog. The constructor drops the schemas of any earlier Catalog.

    With `read_only`, a query's tables stay at the versions that they had when it was resolved.
    """

    def __init__(
        self,
        state: CatalogState,
        warehouse: Warehouse,
        directories: TableDirectories | None = None,
        read_only: bool = False,
    ) -> None:
        self.state = state
        self.spark = state.session
        self.warehouse = warehouse
        self.table_directories = directories or TableDirectories(warehouse)
        self.prefix = schema_aliases.SCHEMA_PREFIX if state.backend.has_shared_catalog() else ""
        self.entries: dict[TableName, CatalogEntry] = {}
        self.registration_lock = threading.RLock()
        self._read_only = read_only
        self._snapshot_versions = warehouse.read_snapshot_versions()
        self._drop_schemas()
        if self.prefix:
            atexit.register(self._unregister_all)

    def replace_directories(self, directories: TableDirectories) -> Catalog:
        """Return a Catalog that replaces this one, and reads each table from `directories`."""
        return Catalog(self.state, self.warehouse, directories)

    def execute_sql(self, spark: SparkSession, sql: str) -> DataFrame:
        """Execute a statement whose tables are already registered."""
        if self.prefix:
            sql = schema_aliases.add_schema_prefix(sql, self.state.schemas, {*self.entries, *self.state.views})
        return spark.sql(sql)

    def run_query(self, spark: SparkSession, sql: str, as_files: bool = False) -> DataFrame:
        """Register the tables of a statement that changes nothing, and return its lazily evaluated rows.

        A plain query, or any statement with `as_files`, reads the versions that its tables have now.
        """
        with self.registration_lock:
            self.register_tables(sql, as_files or is_plain_query(sql))
            return self.execute_sql(spark, sql)

    def create_shared_view(self, rows: DataFrame, name: str) -> None:
        """Define the view `global_temp.<name>`, which all of this process's sessions can read."""
        rows.createOrReplaceGlobalTempView(self.prefix + name)
        self.state.views.add((schema_aliases.GLOBAL_VIEW_SCHEMA, name))

    def quote_name(self, *name: str) -> str:
        """Return the quoted, prefixed name of a schema, or of a schema and a table."""
        return ".".join(map(quote_identifier, [self.prefix + name[0], *name[1:]]))

    def register_tables(self, sql: str, as_files: bool = False) -> int:
        """Register every table that `sql` may name, and return their total size in bytes.

        With `as_files`, each one is registered as the list of its current Parquet files where that is possible.
        """
        with self.registration_lock:
            return sum(self._register_table(name, as_files) for name in self.find_table_names(sql))

    def create_schema(self, schema: str) -> None:
        """Create `schema` in Spark's catalog. Its directory is created with its first table."""
        with self.registration_lock:
            if schema != "default":
                self.spark.sql(f"create schema if not exists {self.quote_name(schema)}")
                self.state.schemas.add(schema)

    def find_table_names(self, sql: str) -> set[TableName]:
        """Return the names in the warehouse's schemas that `sql` may refer to, and create those schemas in Spark."""
        schemas, names = self.table_directories.list_schemas(), find_qualified_names(sql)
        named_schemas = schemas & extract_sql_words(sql)
        if needs_all_tables := _is_schema_statement(sql):
            for schema in named_schemas:
                names |= {(schema, entry.stem) for entry in self.warehouse.get_schema_path(schema).glob("[!.]*")}
        for schema in (schemas if needs_all_tables else named_schemas) - self.state.schemas:
            self.create_schema(schema)
        return {(schema, table) for schema, table in names if schema in schemas and re.fullmatch(r"\w+", table)}

    def _register_table(self, name: TableName, as_files: bool) -> int:
        """Register the table or view `name` unless its entry is current, and return its size in bytes."""
        entry, directory = self.entries.get(name), self.table_directories(name)
        snapshot_version = self._snapshot_versions.get(name)
        if self._snapshot_versions.is_hidden(name):
            return 0
        if (table := delta.open_table(directory, snapshot_version if as_files else None)) is None:
            return self._register_definition(name, as_files)
        has_same_directory = entry and entry.directory == directory
        if entry and has_same_directory and as_files and entry.snapshot_version == table.version():
            return entry.size_bytes
        file_sizes = delta.list_active_files(table)
        size_bytes, quoted_name, uri = sum(file_sizes.values()), self.quote_name(*name), to_spark_uri(directory)
        if entry and has_same_directory and entry.snapshot_version is None:  # Delta finds the latest version itself
            return size_bytes
        if entry:
            # The table is external to Spark, so dropping it deletes no file.
            self.spark.sql(f"drop {self.entries.pop(name).relation_type} {quoted_name}")
        # Spark Connect resolves a name again for each job, so there a table's file list must not change during a query.
        if as_files and not self.prefix and _is_readable_as_files(table, directory, file_sizes):
            pattern = escape_glob(uri) + "/{" + ",".join(map(escape_glob, sorted(file_sizes))) + "}"
            schema = StructType.fromJson(delta.get_schema(table))
            self.spark.catalog.createTable(quoted_name, pattern, "parquet", schema)
            self.entries[name] = CatalogEntry(size_bytes, directory, table.version())
        elif as_files and (self._read_only or snapshot_version is not None):
            query = f"select * from delta.{quote_identifier(uri)} version as of {table.version()}"
            self.spark.sql(f"create view {quoted_name} as {query}")
            self.entries[name] = CatalogEntry(size_bytes, directory, table.version(), "view")
        else:
            self.spark.sql(f"create table {quoted_name} using delta location {quote_string(uri)}")
            self.entries[name] = CatalogEntry(size_bytes, directory)
        return size_bytes

    def _register_definition(
        self, name: TableName, as_files: bool, dependents: frozenset[TableName] = frozenset()
    ) -> int:
        """Register a view or an external table from its stored statement, and return its inputs' size in bytes.

        The names in the statement are registered first, except for `dependents`, which are already being registered.
        """
        if not (statement := self.warehouse.read_definition(*name)):
            return 0
        size_bytes = 0
        as_files = as_files and not _is_delta_required(statement)
        for dependency in self.find_table_names(statement) - dependents - {name}:
            if self.warehouse.read_definition(*dependency):
                size_bytes += self._register_definition(dependency, as_files, dependents | {name})
            else:
                size_bytes += self._register_table(dependency, as_files)
        if name not in self.entries:
            try:
                self.execute_sql(self.spark, statement)
            except AnalysisException as error:
                if as_files:
                    raise
                # A view whose tables no longer exist fails when it is read, but can still be replaced or dropped.
                failing_query = f"select int(raise_error({quote_string(error)})) as cause"
                self.spark.sql(f"create view {self.quote_name(*name)} as {failing_query}")
            self.entries[name] = CatalogEntry()
        return size_bytes

    def _drop_schemas(self) -> None:
        # Dropping a schema deletes its location, which a user's hook may have set, so the location is first changed to
        # a path that does not exist. The files of tables outside that location are not deleted.
        while self.state.schemas:
            schema = self.quote_name(self.state.schemas.pop())
            unused_location = self.warehouse.get_new_table_directory() / "nowhere"
            if self.spark.catalog.databaseExists(schema):
                self.spark.sql(f"alter schema {schema} set location {quote_string(to_spark_uri(unused_location))}")
                self.spark.sql(f"drop schema {schema} cascade")

    def _unregister_all(self) -> None:
        """Remove this process's schemas and views from a catalog that persists after the process exits."""
        with suppress(Exception):  # they hold no data, so nothing is lost if the server is unreachable
            self.state.backend.prepare_exit_queries(self.spark)
            self._drop_schemas()
            while self.state.views:
                self.spark.catalog.dropGlobalTempView(self.prefix + self.state.views.pop()[1])


def _is_delta_required(sql: str) -> bool:
    return bool(WRITE_KEYWORDS.search(sql) or DELTA_READ_SYNTAX.search(sql))


def _is_schema_statement(sql: str) -> bool:
    """Return whether `sql` may refer to all the tables of a schema without naming them."""
    keyword, object_type = statements.get_leading_words(sql, 2)
    return keyword in ("show", "use") or (keyword == "drop" and object_type in ("schema", "database", "namespace"))


def _is_readable_as_files(table: DeltaTable, directory: Location, file_sizes: Mapping[str, int]) -> bool:
    """Return whether reading the files in `file_sizes` as Parquet is equivalent to reading `table`.

    Every file must exist, because a glob skips a missing file where Delta raises an error.
    """
    has_no_delta_features = table.protocol().min_reader_version == 1 and not table.metadata().partition_columns
    return (
        has_no_delta_features
        and 0 < len(file_sizes) <= MAX_LISTED_FILES
        and all(files.map_concurrently(lambda name: (directory / name).is_file(), file_sizes))
    )
