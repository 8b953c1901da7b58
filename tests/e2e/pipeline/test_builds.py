"""Incremental, killed and concurrent builds. Each test uses a copy of the warehouse, which must be relocatable."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from deltalake import DeltaTable

from starhouse.config.project import get_project_directory
from starhouse.pipeline import run_log
from starhouse.storage import delta
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.errors import QualityGateError


@pytest.fixture
def warehouse(sample, tmp_path):
    return Warehouse.from_location(shutil.copytree(sample.warehouse.root, tmp_path / "a moved warehouse"))


def read_table_versions(warehouse):
    return {
        table: delta.get_version(warehouse.get_table_path("sample", table)) for table in warehouse.list_tables("sample")
    }


def test_the_sample_is_labelled_as_simulated(sample):
    assert "simulated" in sample.outcome.out
    assert sample.read_table("stars").designation.str.startswith("Simulated").all()


def test_a_changed_setting_rebuilds_only_the_tables_that_depend_on_it(starhouse, spark, warehouse):
    versions_before = read_table_versions(warehouse)
    assert starhouse("run", "--warehouse", warehouse.root).code == 0
    assert read_table_versions(warehouse) == versions_before

    outcome = starhouse("run", "--set=vote=borda", "--set=k=4", "--set=steps=partition", "--warehouse", warehouse.root)
    assert "-> borda" in outcome.err
    rebuilt_tables = run_log.read_last_run(warehouse, "sample").rebuilt_tables
    assert "best_k" in rebuilt_tables
    assert not {"stars", "int_partition__points", "int_partition__models", "int_partition__moments"} & set(
        rebuilt_tables
    )
    assert [table for table in warehouse.list_tables("sample") if "search" in table or "star_cluster" in table] == []


def test_an_unchanged_study_starts_no_jvm(spark, warehouse, tmp_path):
    java = tmp_path / "bin/java"
    java.parent.mkdir()
    java.write_text(f"#!/bin/sh\ntouch '{tmp_path}/started'\nexit 1\n")
    java.chmod(0o755)
    command = [Path(sys.executable).with_name("starhouse"), "run", "--warehouse", warehouse.root]
    process = subprocess.run(command, env=os.environ | {"JAVA_HOME": str(tmp_path)}, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert "The search found" in process.stdout
    assert not (tmp_path / "started").exists()


def test_a_passed_dbt_test_runs_again_after_its_table_changes(dbt, warehouse):
    arguments = ("build", "-s", "cluster_size_equals_member_count", "scopes", "--exclude", "tag:starhouse_check")
    DeltaTable(warehouse.get_table_path("sample", "clusters")).update({"n_members": "n_members + 1"})
    with pytest.raises(QualityGateError, match="cluster_size_equals_member_count failed"):
        dbt(warehouse, *arguments)


def test_a_partial_run_records_the_stale_tables(dbt, starhouse, spark, warehouse):
    dbt(warehouse, "run", "-s", "stars", max_parallax_error=0.1)
    run = run_log.read_last_run(warehouse, "sample")
    assert (run.status, "stars" in run.stale_tables, "clusters" in run.stale_tables) == ("partial", False, True)
    assert "Stale" in starhouse("sql", "select * from sample.clusters", "--warehouse", warehouse.root).err


def test_dbt_test_and_an_empty_run_publish_nothing(dbt, warehouse):
    versions_before = read_table_versions(warehouse)
    dbt(warehouse, "run", "-s", "stars", "--empty")
    dbt(warehouse, "test", "-s", "stars")
    assert read_table_versions(warehouse) == versions_before


def test_dbt_docs_on_an_empty_warehouse_writes_the_site_and_no_schema(dbt, tmp_path):
    warehouse = Warehouse.from_location(tmp_path)
    dbt(warehouse, "docs", "generate")
    assert (warehouse.get_work_directory("sample") / "target/index.html").exists()
    assert warehouse.list_schemas() == []


def test_a_killed_dbt_run_publishes_nothing_and_a_waiting_writer_resumes_it(starhouse, spark, warehouse, tmp_path):
    versions_before = read_table_versions(warehouse)
    command = [Path(sys.executable).with_name("dbt"), "run", "-s", "+int_partition__points"]
    command += ["--vars", "max_parallax_error: 0.1", "--target-path", tmp_path / "target", "--log-path", tmp_path]
    options = {
        "cwd": get_project_directory(),
        "env": os.environ | {"STARHOUSE_WAREHOUSE": str(warehouse.root)},
        "text": True,
    }
    killed_process = subprocess.Popen(command, stdout=subprocess.DEVNULL, **options)
    staged_table = warehouse.get_work_directory("sample") / "draft/stars"
    while killed_process.poll() is None and (delta.get_version(staged_table) or 0) <= versions_before["stars"]:
        time.sleep(0.05)
    (jvm,) = (child for child in psutil.Process(killed_process.pid).children() if child.name() == "java")
    listening_addresses = {socket.laddr.ip for socket in jvm.net_connections() if socket.status == psutil.CONN_LISTEN}
    assert listening_addresses and listening_addresses <= {"127.0.0.1", "::ffff:127.0.0.1"}

    jvm.suspend()  # prolongs the interval in which the JVM outlives its killed parent and holds the lock
    try:
        killed_process.kill()
        assert killed_process.wait() == -9
        waiting_process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options)
        assert f"process {killed_process.pid}" in waiting_process.stderr.readline()
        query = "select count(*) as n from sample.stars"
        query_result = starhouse("sql", query, "--format", "json", "--warehouse", warehouse.root)
        assert json.loads(query_result.out)[0]["n"] > 0
        assert read_table_versions(warehouse) == versions_before
    finally:
        jvm.kill()
    assert waiting_process.wait() == 0
    assert read_table_versions(warehouse)["int_partition__points"] == versions_before["int_partition__points"] + 1
    assert run_log.read_last_run(warehouse, "sample").settings["max_parallax_error"] == 0.1


def test_a_config_with_an_explicit_dataset_names_the_study(starhouse, spark, warehouse, tmp_path):
    versions_before = read_table_versions(warehouse)
    (tmp_path / "bright.yml").write_text("steps: search\nsearch_max_g: 15\n")
    arguments = ("--config", tmp_path / "bright.yml", "--set", "dataset=sample", "--warehouse", warehouse.root)
    assert starhouse("run", *arguments).code == 0
    assert run_log.read_last_run(warehouse, "bright").dataset == "sample"
    assert read_table_versions(warehouse) == versions_before
