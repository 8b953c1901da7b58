"""Replace the rows of a Delta table by those of a DataFrame.

Spark's Delta writer spends about a second on each commit, which is more than the query of a small table takes. On a
local file system, Spark therefore writes plain Parquet files and `deltalake` commits them.
"""

from pathlib import Path

from deltalake import DeltaTable
from pyspark.sql import DataFrame

from starhouse.storage import delta, files
from starhouse.storage.locations import Location, to_spark_uri

# The highest Delta writer version at which a table has no optional features, such as column mapping.
BASIC_WRITER_VERSION = 2


def overwrite_table(
    rows: DataFrame, directory: Location, user_metadata: str, partition_by: str | list[str] | None
) -> None:
    """Replace the rows and schema of the table in `directory`, or create it, in one commit with `user_metadata`."""
    table = delta.open_table(directory)
    # On S3, moving the Parquet files into the table would copy them.
    if isinstance(directory, Path) and not partition_by and _has_basic_protocol(table, rows):
        _commit_parquet_files(rows, directory, table, user_metadata)
        return
    delta.add_required_features(directory, table, rows.schema.jsonValue())
    writer = rows.write.option("userMetadata", user_metadata)
    if table:  # for a new table, the overwrite mode would cost two more Spark jobs
        writer = writer.mode("overwrite").options(overwriteSchema=True, partitionOverwriteMode="static")
    writer.save(to_spark_uri(directory), format="delta", partitionBy=partition_by)


def _has_basic_protocol(table: DeltaTable | None, rows: DataFrame) -> bool:
    """Return whether neither `table` nor the types of `rows` require a Delta feature, a property or a partition."""
    if any(type_name in rows.schema.json() for type_name in ('"timestamp_ntz"', '"variant"', '"void"', '"udt"')):
        return False
    return table is None or (
        table.protocol().min_writer_version <= BASIC_WRITER_VERSION
        and not table.metadata().configuration
        and not table.metadata().partition_columns
    )


def _commit_parquet_files(rows: DataFrame, directory: Path, table: DeltaTable | None, user_metadata: str) -> None:
    output_directory = files.get_temporary_path(directory, ".partial")
    files.remove_path(output_directory)
    try:
        rows.write.parquet(to_spark_uri(output_directory))
        directory.mkdir(exist_ok=True)
        added = {}
        for part in files.list_spark_parts(output_directory):
            added[part.name] = (None, part.stat().st_size)
            files.move_path(part, directory / part.name)
    finally:
        files.remove_path(output_directory)
    schema = rows.schema.toNullable().jsonValue()
    delta.commit_files(directory, table, schema, added, overwrite=True, user_metadata=user_metadata)
