"""Other tools' OPTIMIZE, VACUUM, checkpoints, log cleanup and table properties leave a warehouse usable."""

import os
import shutil

import pyarrow as pa
import pytest
from deltalake import DeltaTable

from starhouse.ingestion.metadata_views import read_metadata_tables
from starhouse.pipeline import run_log
from starhouse.storage.warehouse import Warehouse


def backdate_log(table):
    """Make the log 40 days old, because a cleanup deletes only expired commits."""
    for file in table.glob("_delta_log/*"):
        os.utime(file, (file.stat().st_atime, file.stat().st_mtime - 40 * 86400))


def maintain_with_delta_rs(table, spark):
    DeltaTable(table).optimize.compact()
    DeltaTable(table).vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False, full=True)
    DeltaTable(table).alter.set_table_properties({"delta.enableChangeDataFeed": "true"})
    backdate_log(table)
    DeltaTable(table).create_checkpoint()
    DeltaTable(table).cleanup_metadata()
    assert not (table / "_delta_log/00000000000000000000.json").exists()


def maintain_with_spark(table, spark):
    session, name = spark.newSession(), f"delta.`{table}`"
    session.conf.set("spark.sql.shuffle.partitions", 1)  # VACUUM would run 200 tasks in each of its stages
    session.conf.set("spark.databricks.delta.retentionDurationCheck.enabled", False)
    session.sql(f"optimize {name}")
    session.sql(f"vacuum {name} retain 0 hours")
    session.sql(
        f"alter table {name} set tblproperties (delta.enableDeletionVectors = true, delta.checkpointInterval = 1)"
    )


def read_rows(table):
    return pa.table(DeltaTable(table).scan())


@pytest.mark.parametrize("maintain_table", [maintain_with_delta_rs, maintain_with_spark])
def test_a_dataset_accepts_new_changed_and_wider_files_after_maintenance(maintain_table, spark, starhouse, tmp_path):
    warehouse = Warehouse.from_location(tmp_path / "w")
    table = warehouse.get_table_path("raw", "d")

    def load_file(name, content):
        (tmp_path / name).write_text(content)
        result = starhouse("load", tmp_path / name, "--dataset", "d", "--warehouse", warehouse.root)
        assert result.code == 0, result.err
        assert starhouse("clean", "--raw", "--warehouse", warehouse.root).code == 0
        assert read_metadata_tables(warehouse)["malformed_rows"]["text"].to_pylist() == ["torn"]
        return sorted(read_rows(table)["x"].to_pylist())

    load_file("it's a.csv", "x,Y z\n1,1\ntorn\n2,2\n")
    load_file("b.csv", "x,Y z\n3,3\n")
    maintain_table(table, spark)
    assert load_file("c.csv", "x,Y z\n4,4\n") == [1, 2, 3, 4]
    assert load_file("b.csv", "x,Y z\n5,5\n") == [1, 2, 4, 5]
    maintain_table(table, spark)
    assert load_file("d.csv", "x,more\n0.5,a\n") == [0.5, 1, 2, 4, 5]
    assert sorted(row.x for row in spark.read.load(str(table)).collect()) == [0.5, 1, 2, 4, 5]


@pytest.mark.parametrize("maintain_table", [maintain_with_delta_rs, maintain_with_spark])
def test_a_study_is_rebuilt_and_reported_after_maintenance(maintain_table, sample, spark, starhouse, tmp_path):
    warehouse = Warehouse.from_location(shutil.copytree(sample.warehouse.root, tmp_path / "w"))
    table_names = [("raw", "sample"), ("sample", "star_cluster_members"), ("ledger", "study_runs")]
    for name in table_names:
        maintain_table(warehouse.get_table_path(*name), spark)
    for command in (["clean", "--raw"], ["run"], ["report"], ["clean"]):
        result = starhouse(*command, "--warehouse", warehouse.root)
        assert result.code == 0, result.err
    # Only delta-rs has deleted the commit that identified the dataset's version, which forces a rebuild.
    assert ("stars" in run_log.read_last_run(warehouse, "sample").rebuilt_tables) == (
        maintain_table is maintain_with_delta_rs
    )
    row_counts = [len(read_rows(warehouse.get_table_path(*name))) for name in table_names]
    assert row_counts == [len(sample.read_table("stars")), len(sample.read_table("star_cluster_members")), 2]


def test_clean_keeps_the_files_of_an_external_table_with_deletion_vectors_and_a_checkpoint(spark, starhouse, tmp_path):
    table = Warehouse.from_location(tmp_path).get_table_path("crm", "accounts")
    options = {"delta.enableDeletionVectors": "true", "delta.checkpointInterval": "2"}
    spark.range(100, numPartitions=2).write.options(**options).save(str(table))
    for first_id in (0, 10, 60):
        spark.sql(f"delete from delta.`{table}` where id between {first_id} and {first_id + 4}")
    assert list(table.glob("deletion_vector*")) and list(table.glob("_delta_log/*checkpoint*"))
    (uncommitted_file := table / "part-being-written.parquet").touch()
    assert starhouse("clean", "--warehouse", tmp_path).code == 0
    assert (len(read_rows(table)), uncommitted_file.exists()) == (85, True)
