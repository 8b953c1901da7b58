"""`starhouse sql`: its output formats, its errors, scripts and the interactive shell."""

import io
import json
import os
import sys
import time

import pexpect
import pytest

from starhouse.sql import quote_identifier
from starhouse.storage.warehouse import Warehouse


@pytest.fixture
def sql(starhouse, sample):
    return lambda *arguments: starhouse("sql", *arguments, "--warehouse", sample.warehouse.root)


def test_ids_are_exact_in_every_format(sql, sample):
    min_source_id = sample.read_table("stars").source_id.min()
    query = "select min(source_id) as id from sample.stars"
    assert json.loads(sql(query, "--format", "json").out) == [{"id": min_source_id}]
    assert sql(query, "--format", "csv").out == f"id\n{min_source_id}\n"
    assert str(min_source_id) in sql(query).out


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("show tables in sample", "filter_funnel"),
        ("describe sample.stars", "parallax_mas"),
        ("-- a comment\n/* a /* nested */ one */ (select 6 * 7)", "42"),
        ("explain formatted select * from sample.stars", "Physical Plan"),
        ("select count(*) > 0 from sample.stars version as of 0", "True"),
        ("select status from ledger.study_runs", "complete"),
        ("select 'sample.stars' from `sample`.STARS join raw.sample using (source_id) limit 1", "sample.stars"),
    ],
)
def test_a_read_only_statement_prints_its_result(sql, query, expected):
    assert expected in sql(query).out


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("drop table sample.stars", "Only statements that read"),
        ("delete from sample.stars", "Only statements that read"),
        ("with s as (select * from sample.stars) insert into sample.stars select * from s", "Only statements"),
        ("execute immediate 'drop table sample.stars'", "Only statements that read"),
        ("explain drop table sample.stars", "Only statements that read"),
        ("select 'unterminated", "not valid SQL"),
        ("vacuum sample.stars", "Only statements that read"),
        ("select * from sample.starz", "no table sample.starz; there are"),
        ("select nothing from sample.stars", "`nothing`"),
        ("selec 1", "not valid SQL"),
        ("select cast(designation as int) from sample.stars", "cannot be cast"),
    ],
)
def test_an_invalid_or_writing_statement_prints_a_one_line_error(sql, query, cause):
    outcome = sql(query)
    assert (outcome.code, outcome.out, len(outcome.err.splitlines())) == (1, "", 1)
    assert cause in outcome.err


def test_a_query_sees_external_changes_under_a_path_with_special_characters(spark, starhouse, tmp_path):
    warehouse = Warehouse.from_location(tmp_path / "it's [a], {b} #1? 100%")
    (tmp_path / "a.csv").write_text("x,y\n1,1\n2,2\n3,3\n")
    warehouse_option = ("--warehouse", warehouse.root)
    for _ in range(2):
        assert starhouse("load", tmp_path / "a.csv", "--dataset", "t", *warehouse_option).code == 0

    def query_sum(table):
        return starhouse("sql", f"select sum(x) as n from {table}", "--format", "csv", *warehouse_option).out

    assert query_sum("raw.t") == "n\n6\n"
    spark.sql(f"delete from delta.{quote_identifier(str(warehouse.get_table_path('raw', 't')))} where x = 1")
    assert (query_sum("raw.t"), query_sum("raw.t version as of 0")) == ("n\n5\n", "n\n6\n")


def test_a_script_runs_each_statement_and_stops_at_the_first_error(sql, monkeypatch):
    script = "select 'a;b' as x; -- a comment;\nselect\n2 as y;\nselec 3;\nselect 4"
    monkeypatch.setattr("sys.stdin", io.StringIO(script))
    outcome = sql("--format", "csv")
    assert (outcome.code, outcome.out, "not valid SQL" in outcome.err) == (1, "x\na;b\ny\n2\n", True)


def test_the_shell_continues_after_an_error_and_ctrl_c_and_saves_its_history(sample, tmp_path):
    command = ["-m", "starhouse", "sql", "--warehouse", str(sample.warehouse.root)]
    env = os.environ | {"XDG_STATE_HOME": str(tmp_path), "TERM": "dumb"}
    with pexpect.spawn(sys.executable, command, env=env, timeout=120, encoding="utf-8") as shell:
        shell.expect("starhouse> ")
        shell.sendline("select * from sample.starz;")
        shell.expect("There is no table sample.starz.*starhouse> ")
        shell.sendline("select sum(hash(id)) from range(1e15);")
        shell.expect(r"1e15\);")
        time.sleep(1)
        shell.sendintr()
        shell.expect("Cancelled.*starhouse> ")
        shell.sendline("select count(*)")
        shell.sendline("from sample.stars;")
        shell.expect(f"{len(sample.read_table('stars'))}.*starhouse> ")
        shell.sendeof()
        shell.expect(pexpect.EOF)
    assert shell.exitstatus == 0
    assert "sample.starz" in (tmp_path / "starhouse/sql_history").read_text()
