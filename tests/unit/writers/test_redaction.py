"""Exports name files, and never their directories."""

import json
import random
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from starhouse.pipeline import datasets, run_log
from starhouse.storage.warehouse import Warehouse
from starhouse.writers import provenance
from starhouse.writers.export import WRITERS, get_writer
from starhouse.writers.redaction import list_setting_files, redact_sql
from starhouse.writers.rows import Rows
from tests.support.setting_files import PRIVATE_DIRECTORY, hash_file, record_run_with_paths, write_setting_files


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("delta.`/home/me/table/`", "delta.`.../table`"),
        ("from `CSV` . `../my data/it's.csv` a", "from `CSV` . `.../it's.csv` a"),
        ("from csv./* x */`/home/me/*.csv`", "from csv./* x */`.../*.csv`"),
        ("from json.`https://me:key@host/a/b.json?token=c/d`", "from json.`.../b.json`"),
        ("from identifier('csv.`/home/me/a.csv`')", "from identifier('csv.`.../a.csv`')"),
        ("in ('s3://bucket/a', \"~/b\", r'file:/home/c')", "in ('.../a', \".../b\", r'.../c')"),
        ("select 1 -- it's from /home/me/a.csv\n, 2", "select 1 /* ... */\n, 2"),
        ("/* a /* b */ it's */ csv.`/home/a`", "/* a /* b */ it's */ csv.`.../a`"),
    ],
)
def test_path_in_sql_is_reduced_to_its_name(sql, expected):
    assert redact_sql(sql) == expected


@pytest.mark.parametrize(
    "sql",
    [
        "select `a`/b/c + t.`mas/yr` from raw.t /* km/s */ -- and/or",
        "day = '2024/01/31' and page = '/cart' and site = 'https://example.org/a/b' and sign = '/'",
        "select /*+ coalesce(1) */ 'it''s', 'a\\'b'",
    ],
)
def test_sql_without_a_path_is_unchanged(sql):
    assert redact_sql(sql) == sql


def test_path_is_redacted_among_any_other_tokens():
    generator = random.Random(0)
    tokens = ["'it\\'s'", '"`"', "`'`", "-- ' \n", '/* " */', "r'\\'", "a/b", "'--'", "'/*'", "''", "`a``b`"]
    for _ in range(500):
        before, after = (" ".join(generator.choices(tokens, k=4)) for _ in range(2))
        assert redact_sql(f"{before} csv.`/{PRIVATE_DIRECTORY}/a.csv` {after}") == f"{before} csv.`.../a.csv` {after}"


@pytest.mark.parametrize("has_hashes", [True, False])
def test_every_export_format_records_names_and_hashes_but_no_directory(tmp_path, has_hashes):
    setting_files = write_setting_files(tmp_path)
    warehouse = Warehouse(tmp_path / "warehouse")
    record_run_with_paths(warehouse, run_log.Run("", "study", "rows", "run", {}), setting_files, has_hashes)
    expected_files = [
        {"setting": key, "name": file.name, "sha256": hash_file(file)}
        if has_hashes or key not in ("isochrones", "expectations")
        else {"setting": key, "name": "suites" if key == "expectations" else file.name, "sha256": None}
        for key, file in setting_files.items()
    ]
    setting_files["isochrones"].write_text("edited after the run")
    record = provenance.build_provenance(
        warehouse, f"select * from study.a, csv.`{setting_files['evidence']}`", {"study"}
    )
    (run,) = record["runs"]
    assert sorted(run["setting_files"], key=json.dumps) == sorted(expected_files, key=json.dumps)
    assert record["query"] == "select * from study.a, csv.`.../evidence.csv`"
    assert run["settings"]["input_query"] == "select * from csv.`.../rows.csv`"
    assert (run["settings"]["catalogue"], run["settings"]["expectations"]) == ("catalogue.csv", "suites")

    pq.write_table(pa.table({"a": [1]}), part := tmp_path / "part.parquet")
    for suffix in WRITERS:
        with (target := tmp_path / f"out{suffix}").open("wb") as file:
            get_writer(target)(Rows([part], provenance=record), file)
        # FITS and MRT wrap long text over several lines.
        content = re.sub(rb"&'\s*CONTINUE\s*'|\s", b"", target.read_bytes())
        assert PRIVATE_DIRECTORY.encode() not in content
        assert suffix == ".csv" or hash_file(setting_files["evidence"]).encode() in content


def test_side_file_loaded_again_after_the_run_has_no_hash(tmp_path):
    setting_files = write_setting_files(tmp_path)
    warehouse = Warehouse(tmp_path / "warehouse")
    run = record_run_with_paths(warehouse, run_log.Run("", "study", "rows", "run", {}), setting_files)
    setting_files["evidence"].write_text("group,id\nother,2\n")
    datasets.load_auxiliary_file(warehouse, str(setting_files["evidence"]), "study__evidence")
    assert list_setting_files(warehouse, run)[0] == {"setting": "evidence", "name": "evidence.csv", "sha256": None}
