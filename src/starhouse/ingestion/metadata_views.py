"""The manifests and the malformed rows of every dataset, as the views `loaded_files` and `malformed_rows`."""

from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from starhouse.ingestion.raw_table import RawTable
from starhouse.readers.gaia import release
from starhouse.storage.warehouse import RAW_SCHEMA, Warehouse

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_LOADED_FILES_SCHEMA = pa.schema(
    {
        "dataset": pa.string(),
        "file": pa.string(),
        "sha256": pa.string(),
        "n_rows": pa.int64(),
        "n_malformed": pa.int64(),
        "release": pa.string(),
        "notices": pa.string(),
    }
)
_MALFORMED_ROWS_SCHEMA = pa.schema(
    {"dataset": pa.string(), "file": pa.string(), "line": pa.int64(), "reason": pa.string(), "text": pa.string()}
)


def read_metadata_tables(warehouse: Warehouse) -> dict[str, pa.Table]:
    """Return the tables `loaded_files` and `malformed_rows` for all datasets of `warehouse`, by name."""
    files, malformed_tables = [], [_MALFORMED_ROWS_SCHEMA.empty_table()]
    for dataset in warehouse.list_tables(RAW_SCHEMA):
        table = RawTable(warehouse.get_table_path(RAW_SCHEMA, dataset))
        for file in table.manifest.files:
            warnings = "; ".join(file.notices) or None
            row = (
                dataset,
                file.path,
                file.sha256,
                file.rows,
                file.malformed,
                release.get_release_label(file.releases),
                warnings,
            )
            files.append(dict(zip(_LOADED_FILES_SCHEMA.names, row, strict=True)))
            if file.malformed_part:
                rows = pq.read_table(pa.BufferReader((table.path / file.malformed_part).read_bytes()))
                malformed_tables.append(rows.add_column(0, "dataset", pa.repeat(dataset, len(rows))))
    return {
        "loaded_files": pa.Table.from_pylist(files, _LOADED_FILES_SCHEMA),
        "malformed_rows": pa.concat_tables(malformed_tables),
    }


def register_metadata_views(spark: SparkSession, warehouse: Warehouse) -> None:
    """Register the tables of `read_metadata_tables` as temporary views in `spark`."""
    for name, table in read_metadata_tables(warehouse).items():
        spark.createDataFrame(table.combine_chunks()).createOrReplaceTempView(name)
