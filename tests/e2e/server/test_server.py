"""One real server on loopback, queried with PyHive, SQLAlchemy and beeline."""

import csv
import ipaddress
import os
import re
import shutil
import socketserver
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import sqlalchemy
from pyhive import hive
from pyhive.exc import OperationalError
from TCLIService import ttypes
from thrift.transport.TTransport import TTransportException

from starhouse.storage.warehouse import Warehouse

BIN_DIRECTORY = Path(sys.executable).parent


@dataclass
class RunningServer:
    warehouse: Warehouse
    study: str
    process: subprocess.Popen
    port: int
    password: str

    def open_connection(self, password=None, **options):
        login = {"username": "anyone", "password": password or self.password, "auth": "CUSTOM"}
        return hive.connect("127.0.0.1", self.port, database=self.study, **login, **options)

    def run_query(self, sql, password=None):
        with self.open_connection(password) as connection, connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall()

    def run_beeline(self, *statements):
        login = ["-u", f"jdbc:hive2://127.0.0.1:{self.port}", "-n", "anyone", "-p", self.password]
        commands = [argument for statement in statements for argument in ("-e", statement)]
        home = self.warehouse.root.parent
        result = subprocess.run(
            [BIN_DIRECTORY / "beeline", *login, "--silent=true", "--outputformat=tsv2", *commands],
            env=os.environ
            | {"PATH": f"{BIN_DIRECTORY}:{os.environ['PATH']}", "JAVA_TOOL_OPTIONS": f"-Duser.home={home}"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert result.returncode == 0, result.stderr
        return list(csv.reader(result.stdout.splitlines(), delimiter="\t"))

    def wait_for_result(self, sql, expected):
        deadline = time.monotonic() + 120
        while (actual := self.run_query(sql)) != expected and time.monotonic() < deadline:
            time.sleep(0.3)
        assert actual == expected


@pytest.fixture(scope="module")
def running_server(sample, tmp_path_factory):
    directory = tmp_path_factory.mktemp("served")
    warehouse = Warehouse(shutil.copytree(sample.warehouse.root, directory / "warehouse"))
    command = [BIN_DIRECTORY / "starhouse", "serve", "--port", "0", "--warehouse", warehouse.root]
    environment = os.environ | {"STARHOUSE_SCRATCH": str(directory / "scratch"), "STARHOUSE_PASSWORD": ""}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            banner = "".join(process.stdout.readline() for _ in range(4))
            port, password = re.search(r"127.0.0.1:(\d+).*Password: (\w{32})", banner, re.DOTALL).groups()
            children = psutil.Process(process.pid).children(recursive=True)
            yield RunningServer(warehouse, sample.name, process, int(port), password)
        finally:
            process.terminate()
    assert process.returncode == 0
    assert not psutil.wait_procs(children, timeout=10)[1]
    assert list((directory / "scratch").iterdir()) == []


def read_file_contents(directory):
    return {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}


def test_sqlalchemy_lists_and_reflects_the_marts(running_server, sample):
    engine = sqlalchemy.create_engine(
        f"hive://anyone:{running_server.password}@127.0.0.1:{running_server.port}/{running_server.study}?auth=CUSTOM"
    )
    marts = [table for table in sample.warehouse.list_tables(sample.name) if not table.startswith("int_")]
    assert running_server.study in sqlalchemy.inspect(engine).get_schema_names()
    assert sorted(sqlalchemy.inspect(engine).get_table_names(running_server.study)) == marts
    (metadata := sqlalchemy.MetaData()).reflect(engine)
    clusters, expected = metadata.tables["star_clusters"], sample.read_table("star_clusters")
    assert clusters.columns.keys() == list(expected.columns)
    with engine.connect() as connection:
        assert (
            connection.scalar(sqlalchemy.select(sqlalchemy.func.sum(clusters.c.n_members))) == expected.n_members.sum()
        )


def test_clients_read_during_a_build_and_see_its_tables_after(running_server, sample, dbt):
    star_count, count_query = len(sample.read_table("stars")), f"select count(*) from {sample.name}.stars"
    build_settings = {"study": "second", "dataset": sample.name, "steps": ["search"]}
    # The lock is held from before the first query until after the last.
    with running_server.warehouse.acquire_write_lock(), ThreadPoolExecutor(1) as executor:
        count_future = executor.submit(running_server.run_query, count_query)
        rows_future = executor.submit(running_server.run_beeline, "!tables", "!columns star_clusters", count_query)
        second_study = dbt(running_server.warehouse, "run", "-s", "+stars", **build_settings)
        assert count_future.result() == [(star_count,)]
        rows = rows_future.result()
    marts = {table for table in running_server.warehouse.list_tables(sample.name) if not table.startswith("int_")}
    assert {row[2] for row in rows if row[3:4] == ["VIEW"] and row[1] == sample.name} == marts
    columns = [row for row in rows if row[2:3] == ["star_clusters"] and row[3] != "VIEW"]
    assert [row[3] for row in columns] == list(sample.read_table("star_clusters"))
    assert all(row[11] for row in columns), "each has its description"
    assert [str(star_count)] in rows

    running_server.wait_for_result("show schemas like 'second'", [("second",)])
    running_server.wait_for_result("show tables in second", [("stars", "stars", False, "second")])
    precise_count_query = "select count_if(has_precise_parallax) from second.stars"
    count_before = second_study.read_table("stars").has_precise_parallax.sum()
    assert running_server.run_query(precise_count_query) == [(count_before,)]
    dbt(running_server.warehouse, "run", "-s", "+stars", **build_settings, max_parallax_error=0.01)
    count_after = second_study.read_table("stars").has_precise_parallax.sum()
    assert count_after < count_before
    running_server.wait_for_result(precise_count_query, [(count_after,)])
    shutil.rmtree(running_server.warehouse.get_schema_path("second"))
    running_server.wait_for_result("show schemas like 'second'", [])


def test_wrong_password_is_rejected(running_server):
    with pytest.raises(TTransportException, match="Error validating the login"):
        running_server.run_query("select 1", password=running_server.password[:-1])


def test_write_statements_are_rejected_and_change_nothing(running_server):
    before, directory = (
        read_file_contents(running_server.warehouse.root),
        running_server.warehouse.get_table_path(running_server.study, "fits"),
    )
    for statement in (
        "drop view fits",
        "drop table fits",
        f"drop schema {running_server.study} cascade",
        "create or replace view fits as select 1",
        f"insert into delta.`{directory}` select * from fits",
        f"delete from delta.`{directory}`",
        f"insert overwrite directory '{directory}' using csv select 1",
        "execute immediate 'drop view fits'",
        "select transform(1) using 'cat'",
    ):
        with pytest.raises(OperationalError, match="This server only reads"):
            running_server.run_query(statement)
    with pytest.raises(OperationalError, match="UNRESOLVED_ROUTINE"):
        running_server.run_query("select reflect('java.lang.Math', 'abs', -1)")
    assert read_file_contents(running_server.warehouse.root) == before
    assert running_server.run_query("show tables like 'fits'") == [("fits", "fits", False, running_server.study)]


@pytest.fixture
def mock_server():
    """A loopback server. `connections` has the client address of each connection, whatever its protocol."""
    connections = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            connections.append(self.client_address)

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server, ThreadPoolExecutor(1) as thread:
        thread.submit(server.serve_forever, 0.01)
        yield SimpleNamespace(address=f"127.0.0.1:{server.server_address[1]}", connections=connections)
        server.shutdown()


RELATION_TEMPLATES = (
    "select * from {}",
    "table {}",
    "from {} |> select *",
    "select * from fits where exists (select 1 from {})",
    "select (select count(*) from {})",
    "select * from fits, lateral (select * from {})",
    "select * from explode(array((select count(*) from {})))",
    "values ((select count(*) from {}))",
    "with a as (with b as (select * from {}) select * from b) select * from a",
    "select * from {} version as of 0",
    "select * from identifier('{}')",
    "select * from identifier(concat('{}', ''))",
    "describe {}",
    "describe extended {} as json",
    "describe query select * from {}",
    "explain select * from {}",
    "show columns in {}",
    "show create table {}",
    "show tblproperties {}",
    "insert into {} select 1",
    "execute immediate 'select * from {}'",
    "begin select * from {}; end",
)


@pytest.mark.parametrize("template", RELATION_TEMPLATES)
def test_path_url_or_unserved_table_is_rejected_in_any_clause(running_server, mock_server, template):
    (file := running_server.warehouse.root / "note.txt").write_text("private")
    relations = (
        f"text.`{file}`",
        f"`TEXT` /* comment */ . -- comment\n `file://{file}`",
        "text.classes",  # a relative path: a directory in the server's working directory
        f"delta.`{running_server.warehouse.get_table_path('raw', running_server.study)}`",
        f"spark_catalog.delta.`{running_server.warehouse.get_table_path('ledger', 'study_runs')}`",
        f"`{file}`",
        f"csv.`http://{mock_server.address}/rows.csv`",
        f"raw.{running_server.study}",
        "ledger.study_runs",
        f"{running_server.study}.int_search__stars",
    )
    with running_server.open_connection() as connection, connection.cursor() as cursor:
        for relation in relations:
            with pytest.raises(OperationalError, match="This server only reads the served tables"):
                cursor.execute(template.format(relation))
    assert mock_server.connections == []


def test_functions_options_and_delta_statements_cannot_open_a_path_or_url(running_server, mock_server):
    url, raw = f"http://{mock_server.address}/x", running_server.warehouse.get_table_path("raw", running_server.study)
    expected_errors = {
        f"select * from table_changes_by_path('{raw}', 0)": "is not one of them",
        f"select * from table_changes('delta.`{url}`', 0)": "is not one of them",
        f"describe detail '{url}'": "PARSE_SYNTAX_ERROR",
        f"describe history delta.`{raw}`": "TABLE_OR_VIEW_NOT_FOUND",
        f"create table t using csv location '{url}'": "only reads",
        f"insert overwrite directory '{url}' using csv select 1": "only reads",
        f"select from_xml('<a/>', 'a int', map('rowValidationXSDPath', '{url}'))": "UNRESOLVED_ROUTINE",
        f"select xpath_string('<!DOCTYPE a SYSTEM \"{url}\"><a/>', 'a')": "UNRESOLVED_ROUTINE",
        f"set fs.defaultFS=webhdfs://{mock_server.address}": "cannot be set",
        f"set spark.sql.catalog.other.url={url}": "cannot be set",
    }
    for statement, expected_error in expected_errors.items():
        with pytest.raises(OperationalError, match=expected_error):
            running_server.run_query(statement)
    assert running_server.run_query("show functions like '*xml*|xpath*'") == [("to_xml",)]
    assert mock_server.connections == []


def test_connection_options_cannot_redirect_paths_or_add_a_catalog(running_server, sample, mock_server):
    options = {
        "fs.defaultFS": f"webhdfs://{mock_server.address}",
        "spark.sql.catalog.other": "org.apache.spark.sql.execution.datasources.v2.jdbc.JDBCTableCatalog",
        "spark.sql.catalog.other.url": f"jdbc:hive2://{mock_server.address}",
        "spark.sql.session.timeZone": "Asia/Tokyo",
    }
    configuration = {f"set:hivevar:{key}": value for key, value in options.items()}
    with running_server.open_connection(configuration=configuration) as connection, connection.cursor() as cursor:
        cursor.execute("select count(*), current_timezone() from stars")
        assert cursor.fetchall() == [(len(sample.read_table("stars")), "Asia/Tokyo")]
        with pytest.raises(OperationalError, match="SCHEMA_NOT_FOUND"):
            cursor.execute("show tables in other")
    for key in ("spark.sql.defaultCatalog", "spark.sql.catalog.spark_catalog"):
        with pytest.raises(OperationalError, match="static"):
            running_server.open_connection(configuration=configuration | {f"set:hiveconf:{key}": "other"})
    with pytest.raises(OperationalError, match=r"Cannot modify hive\.metastore\.uris"):
        running_server.open_connection(
            configuration={"set:hiveconf:hive.metastore.uris": f"thrift://{mock_server.address}"}
        )
    assert mock_server.connections == []


def test_metadata_calls_list_no_raw_table_ledger_or_path(running_server, mock_server):
    def list_columns(schema, table):
        cursor = connection.cursor()
        request = ttypes.TGetColumnsReq(connection.sessionHandle, schemaName=schema, tableName=table)
        cursor._operationHandle = connection.client.GetColumns(request).operationHandle
        cursor._state = cursor._STATE_RUNNING
        return [row[3] for row in cursor.fetchall()]

    with running_server.open_connection() as connection:
        assert "n_members" in list_columns(running_server.study, "star_clusters")
        assert list_columns("raw", "%") == list_columns("ledger", "%") == []
        assert list_columns("delta", str(running_server.warehouse.get_table_path("raw", running_server.study))) == []
        assert list_columns("csv", f"http://{mock_server.address}/rows.csv") == []
    assert running_server.run_query("show schemas") == [("default",), (running_server.study,)]
    assert mock_server.connections == []


def test_queries_on_marts_pass_the_gate(running_server, sample):
    row_count = len(sample.read_table("fits"))
    with running_server.open_connection() as connection, connection.cursor() as cursor:
        for statement in (
            "set",
            "set -v",
            "set time zone 'UTC'",
            "reset",
            "show catalogs",
            "show views",
            "show columns in fits",
            "describe function abs",
            "describe schema default",
            "explain select * from fits",
        ):
            cursor.execute(statement)
        for query in (
            f"select count(*) as `rows / fit` from SPARK_CATALOG.`{running_server.study}`.Fits where '/a/b' != ''",
            f"select count(*) from identifier('{running_server.study}.fits')",
            "with `a b` as (table fits) select count(*) from `a b`, range(1), explode(array(1)), values (1)",
            "with recursive r(n) as (select 1 union all select n + 1 from r where n < 2) "
            "select (select count(*) from fits) from r where n = 2",
        ):
            cursor.execute(query)
            assert cursor.fetchall() == [(row_count,)]


def test_server_listens_only_on_loopback(running_server):
    sockets = [
        connection
        for child in psutil.Process(running_server.process.pid).children(True)
        for connection in child.net_connections()
    ]
    listening = [
        connection.laddr for connection in sockets if connection.status in (psutil.CONN_LISTEN, psutil.CONN_NONE)
    ]
    assert running_server.port in [address.port for address in listening]
    assert all(ipaddress.ip_address(address.ip.removeprefix("::ffff:")).is_loopback for address in listening)


def test_port_in_use_fails_with_a_one_line_error(running_server, starhouse):
    outcome = starhouse("serve", "--port", running_server.port, "--warehouse", running_server.warehouse.root)
    assert outcome.code == 1 and re.fullmatch(r"starhouse: Cannot listen on .*another --port.*\n", outcome.err)


def test_non_ascii_password_is_rejected(starhouse, tmp_path, monkeypatch):
    monkeypatch.setenv("STARHOUSE_PASSWORD", "pässword")
    outcome = starhouse("serve", "--port", 0, "--warehouse", tmp_path)
    assert outcome.code == 1 and "ASCII" in outcome.err
