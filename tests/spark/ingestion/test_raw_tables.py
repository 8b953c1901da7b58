"""Spark reads the raw tables, and its executors can run a load."""

import functools
import shutil

import pyarrow.parquet as pq
import pytest

from starhouse import ingestion
from starhouse.pipeline.context import RunContext
from starhouse.simulation import catalogue
from starhouse.storage.warehouse import Warehouse
from starhouse.writers.export import export_table
from starhouse_udfs.errors import InputError
from tests.support import random_tables


def test_spark_reads_a_moved_warehouse_with_special_characters_in_names(spark, tmp_path):
    first, second = tmp_path / "it's {{ a }} café.csv", tmp_path / "b.csv"
    first.write_text('id,"spend (€)",BP-RP,n\n007,1.5,0.5,1\n008,2.5,0.6\n009,3.5,0.7,2\n')
    second.write_text("ID,n,extra\n10,0.5,x\n")
    warehouse = Warehouse.from_location(tmp_path / "before")
    ingestion.ingest_files(None, warehouse, [first], "people")
    ingestion.ingest_files(None, warehouse, [second], "people")
    moved_warehouse = Warehouse.from_location(shutil.move(warehouse.root, tmp_path / "après 1"))

    table = RunContext(moved_warehouse).open_catalog().run_query(spark, "select * from raw.people")
    rows = table.select("id", "spend_€", "`BP-RP`", "n", "extra", "_row", "_file").orderBy("id").collect()
    assert [tuple(row) for row in rows] == [
        ("007", 1.5, 0.5, 1.0, None, 1, str(first)),
        ("009", 3.5, 0.7, 2.0, None, 3, str(first)),
        ("10", None, None, 0.5, "x", 1, str(second)),
    ]
    assert table.schema["spend_€"].metadata == {"original_name": "spend (€)"}

    ingestion.register_metadata_views(spark, moved_warehouse)
    assert [tuple(row) for row in spark.table("malformed_rows").collect()] == [
        ("people", str(first), 3, "3 fields where the header has 4", "008,2.5,0.6")
    ]
    assert sorted(row.n_rows for row in spark.table("loaded_files").collect()) == [1, 2]
    assert not ingestion.ingest_files(None, moved_warehouse, [first, second], "people").has_changed


def test_export_returns_the_loaded_values_in_their_types(spark, tmp_path):
    table, warehouse = random_tables.make_table(0), Warehouse.from_location(tmp_path / "w")
    pq.write_table(table, tmp_path / "in.parquet")
    ingestion.ingest_files(None, warehouse, [tmp_path / "in.parquet"], "items")
    export_table(RunContext(warehouse), "select * from raw.items order by _row", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet", columns=table.column_names).to_pylist() == table.to_pylist()


def test_executors_load_valid_files_and_report_an_empty_file(spark, tmp_path):
    (tmp_path / "in").mkdir()
    for seed in range(2):
        catalogue(100, seed).to_csv(tmp_path / f"in/{seed}.csv", index=False)
    load_files = functools.partial(
        ingestion.ingest_files, spark, Warehouse.from_location(tmp_path / "w"), [tmp_path / "in"], "stars"
    )
    assert load_files().manifest.rows == 200

    (tmp_path / "in/2.csv").touch()
    with pytest.raises(InputError, match=r"2\.csv: the file is empty"):
        load_files()
