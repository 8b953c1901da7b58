"""Execute a statement that may create or drop relations, and persist its effect in the warehouse.

A new Delta table is moved into its schema's directory. A view, or a table whose files are outside the warehouse, is
stored as the statement that defines it.
"""

import uuid
from itertools import pairwise

from pyspark.sql import DataFrame, SparkSession

from starhouse.spark import schema_aliases, statements
from starhouse.spark.catalog import Catalog, CatalogEntry, TableName
from starhouse.sql import extract_sql_words, quote_string
from starhouse.storage import delta, files, ownership
from starhouse.storage.locations import Location, to_spark_uri
from starhouse_udfs.errors import QueryError

# The number of tokens in `ALTER TABLE catalog . schema . table RENAME TO`, the longest start that is inspected.
MAX_LEADING_WORDS = 9


def execute_statement(catalog: Catalog, spark: SparkSession, sql: str) -> DataFrame:
    """Execute `sql` in the session `spark`, persist the relations that it creates or drops, and return its result."""
    _reject_unsupported_statement(sql)
    # Spark creates tables in a staging directory, so that it never manages, or deletes, a schema's own directory.
    staging_directory = catalog.warehouse.get_new_table_directory() / uuid.uuid4().hex
    with catalog.state.ddl_lock:
        with catalog.registration_lock:
            catalog.register_tables(sql)
            names_before = catalog.find_table_names(sql) & catalog.entries.keys()
        for schema in _find_named_schemas(catalog, sql):
            catalog.create_schema(schema)
            location = quote_string(to_spark_uri(staging_directory / schema))
            catalog.spark.sql(f"alter schema {catalog.quote_name(schema)} set location {location}")
        try:
            files.check_lease(staging_directory)
            result = catalog.execute_sql(spark, sql)
            with catalog.registration_lock:
                _persist_changes(catalog, sql, names_before, staging_directory)
        finally:
            files.remove_path(staging_directory)
    return result


def _reject_unsupported_statement(sql: str) -> None:
    """Raise QueryError for a statement whose effect `_persist_changes` cannot store."""
    words = statements.get_leading_words(sql, MAX_LEADING_WORDS)
    is_rename = words[:2] == ("alter", "table") and ("rename", "to") in pairwise(words[3:])
    if is_rename or words[:2] == ("alter", "view"):
        statement_type = "alter table ... rename to" if is_rename else "alter view"
        raise QueryError(f"`{statement_type}` is not supported; create the new relation and drop the old one.")


def _find_named_schemas(catalog: Catalog, sql: str) -> set[str]:
    """Return the schemas that `sql` names, among those that this process has in Spark's catalog."""
    managed_schemas = catalog.spark.sql(f"show schemas like '{catalog.prefix}*'").collect()
    return {row[0].removeprefix(catalog.prefix) for row in managed_schemas} & extract_sql_words(sql) - {"default"}


def _persist_changes(catalog: Catalog, sql: str, names_before: set[TableName], staging_directory: Location) -> None:
    """Apply to the warehouse the changes that `sql` made to Spark's catalog, which had `names_before`."""
    names_after = {
        (row[0].removeprefix(catalog.prefix), row[1])
        for schema in _find_named_schemas(catalog, sql)
        for row in catalog.spark.sql(f"show tables in {catalog.quote_name(schema)}").collect()
    }
    if statements.get_first_keyword(sql) == "drop":
        for name in names_before - names_after:
            del catalog.entries[name]
            _remove_relation(catalog, name)
    match statements.get_leading_words(sql, 7):
        case ("create", "or", "replace", "view", schema, ".", view):
            catalog.entries.pop((schema, view), None)  # so that the new definition is stored below
    for name in names_after - catalog.entries.keys():
        description = catalog.spark.sql(f"describe extended {catalog.quote_name(*name)}").collect()
        properties = {row[0]: row[1] for row in description}
        if properties["Type"] == "MANAGED":
            _move_staged_table(catalog, name, staging_directory / name[0] / name[1])
            continue
        if not delta.open_table(catalog.table_directories(name)):
            statement = _build_definition(catalog, name, properties, sql).replace(schema_aliases.SCHEMA_PREFIX, "")
            _write_definition(catalog, name, statement)
        catalog.entries[name] = CatalogEntry(directory=catalog.table_directories(name))


def _remove_relation(catalog: Catalog, name: TableName) -> None:
    """Delete the files of a dropped view or table. dbt drops a table to recreate it, which needs a free directory."""
    directory = catalog.table_directories(name)
    if catalog.warehouse.read_definition(*name):
        files.remove_path(catalog.warehouse.get_definition_path(*name))
    elif not ownership.is_symlink(directory) and (external := ownership.find_external_entries(directory)):
        raise ownership.make_collision_error(external[0], f"part of the table {'.'.join(name)}, which was not dropped")
    else:
        files.remove_path(directory)


def _write_definition(catalog: Catalog, name: TableName, statement: str) -> None:
    file = catalog.warehouse.get_definition_path(*name)
    ownership.check_directories(file.parent)
    if ownership.is_present(file) and not catalog.warehouse.read_definition(*name):
        raise ownership.make_collision_error(file, f"the definition of {'.'.join(name)}")
    files.write_text(file, statement)


def _move_staged_table(catalog: Catalog, name: TableName, staged_directory: Location) -> None:
    """Move a new table into its schema's directory, and drop its entry, which refers to `staged_directory`."""
    directory = catalog.table_directories(name)
    try:
        if not delta.open_table(staged_directory):
            raise QueryError(f"{'.'.join(name)} is not a Delta table, and the warehouse stores no other format.")
        ownership.check_directories(directory.parent, directory)
        if ownership.is_symlink(directory) or ownership.find_external_entries(directory):
            raise ownership.make_collision_error(directory, "a Delta table")
        files.move_path(staged_directory, directory)
    finally:
        catalog.spark.sql(f"drop table {catalog.quote_name(*name)}")


def _build_definition(catalog: Catalog, name: TableName, properties: dict[str, str], sql: str) -> str:
    """Return the statement that recreates the view or external table `name`, which `sql` created."""
    if properties["Type"] == "VIEW":
        return sql
    if properties["Provider"].lower() == "delta":
        return f"create table {catalog.quote_name(*name)} using delta location {quote_string(properties['Location'])}"
    return catalog.spark.sql(f"show create table {catalog.quote_name(*name)}").collect()[0][0]
