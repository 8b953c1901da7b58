"""Complete studies in a warehouse on S3, built by the embedded Spark and through Spark Connect."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
from dbt.cli.main import dbtRunner
from pyhive import hive

from starhouse.pipeline import run_log
from starhouse.storage import delta, files
from starhouse.storage.warehouse import Warehouse
from tests.support import marts, servers

# The search's kernels sum in float32, in an order that depends on Spark's tasks.
MAX_RELATIVE_DIFFERENCE = 1e-6
CLI_PATH = str(Path(sys.executable).with_name("starhouse"))
# Runs SQL as another user of the server. It needs its own process, as pyspark cannot be both a client and a driver.
CLIENT_SCRIPT = """
import json, sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.remote(sys.argv[1]).getOrCreate()
print(json.dumps([[list(row) for row in spark.sql(sql).collect()] for sql in sys.argv[2:]]))
"""


@pytest.fixture(scope="module")
def s3_warehouse(s3_server, spark, starhouse):
    warehouse = Warehouse.from_location(f"s3://{servers.BUCKET}/our studies")
    result = starhouse("run", "--json", "--warehouse", warehouse.root)
    assert result.code == 0, result.err
    assert json.loads(result.out)["tables"]["stars"] == f"{warehouse.root}/sample.db/stars"
    return warehouse


def test_the_sample_on_s3_has_the_same_marts_as_on_disk(s3_warehouse, sample):
    assert s3_warehouse.list_marts("sample") == sample.warehouse.list_marts("sample")
    assert max(marts.compare_marts("sample", sample.warehouse, s3_warehouse).values()) < MAX_RELATIVE_DIFFERENCE


def test_run_clean_sql_export_and_report_work_on_s3_and_write_no_credentials(
    s3_warehouse, s3_server, sample, starhouse, tmp_path
):
    def run_command(*arguments):
        result = starhouse(*arguments, "--warehouse", s3_warehouse.root)
        assert result.code == 0, result.err
        return result.out

    run_command("run", "--set", "k=3")
    assert "stars" not in run_log.read_last_run(s3_warehouse, "sample").rebuilt_tables
    run_command("clean")
    assert json.loads(run_command("sql", "select count(*) as n from sample.clusters", "--format", "json")) == [{"n": 3}]
    run_command("export", "sample.star_clusters", tmp_path / "clusters.ecsv")
    exported = pd.read_csv(tmp_path / "clusters.ecsv", comment="#", sep=r"[ ,]", engine="python", usecols=[0])
    assert len(exported) == len(sample.read_table("star_clusters"))
    assert run_command("report").strip() == f"{s3_warehouse.root}/reports/sample/report.html"
    assert "star clusters" in (s3_warehouse.get_report_directory("sample") / "report.html").read_text()

    written_files = [
        *files.list_files(s3_warehouse.root),
        *files.list_files(s3_warehouse.get_local_directory(s3_warehouse.root)),
        tmp_path / "clusters.ecsv",
    ]
    credentials = [value.encode() for name, value in s3_server.environment.items() if "KEY" in name]
    assert [str(file) for file in written_files if any(secret in file.read_bytes() for secret in credentials)] == []


def test_user_models_persist_between_builds_in_a_warehouse_copied_to_s3(s3, sample, starhouse, tmp_path, monkeypatch):
    files.copy_path(sample.warehouse.root, s3)
    starhouse("init", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STARHOUSE_WAREHOUSE", str(s3))
    Path("models/log.sql").write_text("{{ config(materialized='incremental') }} select x from {{ ref('numbers') }}")
    for x, materialization in enumerate(["table", "view"]):
        Path("seeds/numbers.csv").write_text(f"x\n{x}\n")
        Path("models/total.sql").write_text(
            f"{{{{ config(materialized='{materialization}') }}}} select count(*) as n from {{{{ ref('log') }}}}"
        )
        assert dbtRunner(callbacks=[]).invoke(["build", "-s", "numbers+", "--log-level", "none"]).success
    result = starhouse("sql", "select x, n from sample.log cross join sample.total order by x", "--format", "csv")
    assert result.out.split() == ["x,n", "0,2", "1,2"]
    assert not Warehouse.from_location(s3).get_table_path("sample", "total").exists()


def test_serve_answers_from_s3_and_gives_the_server_no_credentials(s3_warehouse, sample):
    command = [CLI_PATH, "serve", "--port", "0", "--warehouse", str(s3_warehouse.root)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            startup_output = "".join(process.stdout.readline() for _ in range(4))
            port, password = re.search(r"127.0.0.1:(\d+).*Password: (\w+)", startup_output, re.DOTALL).groups()
            with hive.connect("127.0.0.1", int(port), username="a", password=password, auth="CUSTOM") as connection:
                (cursor := connection.cursor()).execute("select count(*) from sample.stars")
                assert cursor.fetchall() == [(len(sample.read_table("stars")),)]
            environments = []
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):  # A child may have exited since it was listed.
                    environments.append(child.environ())
            assert environments and not any("AWS_SECRET_ACCESS_KEY" in environment for environment in environments)
        finally:
            process.terminate()


def test_spark_connect_builds_the_same_marts_and_keeps_the_servers_existing_catalog(s3, sample, starhouse, tmp_path):
    project = tmp_path / "project"
    assert starhouse("init", project).code == 0
    (project / "models/largest_cluster.sql").write_text(
        "select max(n_members) + (select x from raw.external_view) as n from {{ ref('star_clusters') }}"
    )
    (project / "models/a_view.sql").write_text(
        "{{ config(materialized='view') }} select n from {{ ref('largest_cluster') }}"
    )
    (project / "models/nested.py").write_text(
        "def model(dbt, session):\n"
        "    return session.createDataFrame([('a', (['b'], {'c': 'd'}))], 's string, t struct<u array<string>, '\n"
        "        'w map<string, string>>')"
    )
    with servers.run_connect_server(tmp_path / "server") as url:

        def run_process(*command):
            env = os.environ | {"STARHOUSE_MASTER": url, "STARHOUSE_WAREHOUSE": str(s3), "JAVA_HOME": str(tmp_path)}
            process = subprocess.run(command, env=env, cwd=project, capture_output=True, text=True)
            assert process.returncode == 0, process.stderr
            return json.loads(process.stdout)

        run_process(
            sys.executable,
            "-c",
            CLIENT_SCRIPT,
            url,
            "create schema raw",
            "create view raw.external_view as select 1000 as x",
        )
        run_process(CLI_PATH, "run", "--json", "--set", "steps=search", "--set", "catalog_schema=astro")
        view_rows = run_process(CLI_PATH, "sql", "select n from sample.a_view", "--format", "json")
        statements = ["show schemas", "select x from raw.external_view", "select count(*) from astro.star_clusters"]
        schemas, external_rows, registered_counts = run_process(sys.executable, "-c", CLIENT_SCRIPT, url, *statements)

    star_clusters = sample.read_table("star_clusters")
    for mart in ("stars", "star_clusters", "star_cluster_members"):
        assert (
            marts.compare_mart("sample", mart, sample.warehouse, Warehouse.from_location(s3)) < MAX_RELATIVE_DIFFERENCE
        )
    assert (schemas, external_rows, registered_counts) == (
        [["astro"], ["default"], ["raw"]],
        [[1000]],
        [[len(star_clusters)]],
    )
    nested = delta.scan_table(
        delta.open_table(Warehouse.from_location(s3).get_table_path("sample", "nested"))
    ).read_all()
    assert nested.to_pylist() == [{"s": "a", "t": {"u": ["b"], "w": [("c", "d")]}}]
    assert view_rows == [{"n": star_clusters.n_members.max() + 1000}]
    assert str(view_rows[0]["n"]) in starhouse("sql", "select n from sample.a_view", "--warehouse", s3).out


def test_catalog_schema_is_rejected_without_a_persistent_catalog(sample, starhouse, tmp_path):
    shutil.copytree(sample.warehouse.root, tmp_path / "w")
    result = starhouse("run", "--set", "catalog_schema=astro", "--warehouse", tmp_path / "w")
    assert result.code == 1 and "needs a catalog that outlasts the run" in result.err
