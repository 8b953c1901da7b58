"""Load the input of a run, and reject it before the build if it lacks a column that the settings require."""

import hashlib
import json
import re
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sf

from starhouse import settings
from starhouse.console import print_status
from starhouse.ingestion import LoadSummary, Manifest, ingest_files, read_manifest
from starhouse.ingestion.parts import READERS_VERSION
from starhouse.pipeline import datasets, queries
from starhouse.pipeline.context import RunContext
from starhouse.readers.column_names import METADATA_COLUMNS
from starhouse.readers.table_reader import prefix_errors, require_columns
from starhouse.sql import escape_glob
from starhouse.storage import delta
from starhouse.storage.files import list_spark_parts, move_path, remove_path
from starhouse.storage.locations import Location, to_spark_uri
from starhouse.storage.warehouse import RAW_SCHEMA, Warehouse

# A feature whose name ends in a unit may be a column of the mart `stars`, and absent from the file.
DERIVED_COLUMN = re.compile(r"\w+_(deg|mas|mas_yr|pc|km_s|mag)")
# An `input_query` that is only the name or the path of a table.
TABLE_REFERENCE = re.compile(r"[\w.]+|delta\.`[^`]+`")
# Options of to_json, whose default formats truncate a timestamp to milliseconds.
EXACT_TIMESTAMPS = dict.fromkeys(("timestampFormat", "timestampNTZFormat"), "yyyy-MM-dd HH:mm:ss.SSSSSS")


def load_files(
    session: SparkSession | None,
    warehouse: Warehouse,
    files: list[str],
    values: dict[str, Any],
    may_replace: bool,
    **reader_options: Any,
) -> None:
    """Make `files` the only files of the dataset that the settings `values` name, and print a summary.

    `may_replace` allows other files to be removed from the dataset. `session` is None unless Spark runs on a cluster.
    """
    required_columns = _list_required_columns(values)
    summary = ingest_files(
        session,
        warehouse,
        files,
        values["dataset"],
        exact=True,
        may_replace=may_replace,
        required_columns=required_columns,
        **reader_options,
    )
    for line in summary.format_lines():
        print_status(line)
    column_names = {field["name"] for field in datasets.read_fields(warehouse, values["dataset"])}
    missing_columns = [name for name in settings.ASTROMETRY_COLUMNS if name not in column_names]
    if missing_columns and {"ra", "dec"} <= column_names and not values["features"]:
        print_status(f"The input has no {', '.join(missing_columns)}, so it is a plain table and not a Gaia catalogue.")


def load_query(context: RunContext, values: dict[str, Any]) -> None:
    """Load the rows of the setting `input_query`, a query or a table's name, into the study's dataset."""
    query = values["input_query"]
    if TABLE_REFERENCE.fullmatch(query.strip()):
        query = f"select * from {query}"
    load_rows(context, queries.run_query(context, query), values)


def load_rows(context: RunContext, rows: DataFrame, values: dict[str, Any]) -> None:
    """Load `rows` as Parquet files into the study's dataset, unless it already holds the same rows.

    The files' bytes differ from one JVM to the next, so their directory is named by a digest of the rows, and the
    dataset's manifest records that name.
    """
    warehouse = context.warehouse
    directory = warehouse.get_work_directory(values["study"]) / "input"
    rows = rows.drop(*METADATA_COLUMNS)  # the load adds these columns again
    try:
        rows.write.parquet(to_spark_uri(directory), mode="overwrite")
        # Row order gives the point ids if there is no id_column, and the sequence of a trace.
        is_ordered = not values["id_column"] or "bandwidth" in (values["steps"] or ())
        digest = _compute_row_digest(rows, directory, is_ordered)
        if manifest := _find_current_manifest(warehouse, values["dataset"], digest):
            with prefix_errors(f"raw.{values['dataset']}"):
                require_columns(_list_required_columns(values), manifest.files[0].headings)
            for line in LoadSummary(values["dataset"], manifest, manifest.files).format_lines():
                print_status(line)
            return
        parts = list_spark_parts(directory)
        paths = [directory / digest / f"rows_{index:06}.parquet" for index in range(len(parts))]
        for part, path in zip(parts, paths, strict=True):
            move_path(part, path)
        load_files(context.get_cluster_session(), warehouse, list(map(str, paths)), values, may_replace=True)
    finally:
        remove_path(directory)


def _list_required_columns(values: dict[str, Any]) -> list[str]:
    astrometry = settings.ASTROMETRY_COLUMNS if settings.is_gaia_catalogue_required(values) else ()
    features = [name for name in values["features"] or () if not DERIVED_COLUMN.fullmatch(name)]
    return [*astrometry, *filter(None, [values["id_column"]]), *features]


def _compute_row_digest(rows: DataFrame, directory: Location, is_ordered: bool) -> str:
    """Return a digest of the schema and of the rows as written to `directory`, however they are split into files.

    It covers the row count, the sum of the rows' hashes and, if `is_ordered`, the sum of each hash times its index.
    """
    written_rows = rows.sparkSession.read.schema(rows.schema).parquet(escape_glob(to_spark_uri(directory)))
    metadata = written_rows.metadataColumn("_metadata")
    row_hash = sf.xxhash64(sf.to_json(sf.struct("*"), EXACT_TIMESTAMPS)).cast("decimal(20)")
    hashes = written_rows.select(
        metadata.file_name.alias("file"), metadata.row_index.alias("index"), row_hash.alias("hash")
    )
    sums_by_file = hashes.groupBy("file").agg(sf.count("*"), sf.sum("hash"), sf.sum(sf.col("hash") * sf.col("index")))
    sums = {file: tuple(map(int, file_sums)) for file, *file_sums in sums_by_file.collect()}
    row_count = hash_sum = indexed_sum = 0
    for part in list_spark_parts(directory):
        part_row_count, part_hash_sum, part_indexed_sum = sums.get(part.name, (0, 0, 0))
        indexed_sum += part_indexed_sum + row_count * part_hash_sum
        row_count, hash_sum = row_count + part_row_count, hash_sum + part_hash_sum
    identity = [READERS_VERSION, rows.dtypes, row_count, hash_sum, indexed_sum if is_ordered else None]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]


def _find_current_manifest(warehouse: Warehouse, dataset: str, digest: str) -> Manifest | None:
    """Return the manifest of `dataset` if the last change to its table loaded the rows with `digest`, and no others."""
    manifest = read_manifest(warehouse, dataset)
    if (
        not manifest
        or delta.find_last_data_commit(warehouse.get_table_path(RAW_SCHEMA, dataset)).get("version") != manifest.version
    ):
        return None
    return manifest if all(f"/{digest}/" in file.path for file in manifest.files) else None
