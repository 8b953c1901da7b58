"""starhouse deletes and replaces only what it wrote, on disk and on S3."""

import pytest

import starhouse as api
from starhouse import cli, ingestion
from starhouse.storage import files
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.errors import NameCollisionError
from tests.support.external_files import (
    publish_study,
    read_contents,
    read_table,
    stage_table,
    start_build,
    write_external_file,
    write_external_table,
    write_sqlite_file,
    write_view_definition,
)


@pytest.fixture(params=["disk", "s3"])
def warehouse(request, tmp_path):
    return Warehouse.from_location(request.getfixturevalue("s3") if request.param == "s3" else tmp_path / "warehouse")


@pytest.fixture
def csv_file(tmp_path):
    (file := tmp_path / "customers.csv").write_text("x,y\n1,2\n3,4\n")
    return file


COLLISIONS = [
    ("customers.db", write_sqlite_file),
    ("raw.db", write_sqlite_file),
    ("ledger.db", write_sqlite_file),
    ("customers.db/MANIFEST", write_external_file),
    ("customers.db/clusters", write_external_table),
    ("customers.db/clusters.sql", write_view_definition),
    ("raw.db/customers", write_external_table),
    ("raw.db/customers", write_external_file),
    ("raw.db/customers/a.csv", write_external_file),
    ("ledger.db/study_runs", write_external_table),
    ("ledger.db/quality_failures", write_external_table),
    ("reports", write_external_file),
    ("reports/customers/report.html", write_external_file),
    ("reports/customers/figures", write_external_file),
    (".work", write_external_file),
    (".work/customers/draft/a.tex", write_external_file),
]


@pytest.mark.parametrize(("name", "write_entry"), COLLISIONS)
def test_run_rejects_a_collision_before_it_writes_a_file(name, write_entry, warehouse, csv_file):
    write_entry(warehouse.root / name)
    initial_contents = read_contents(warehouse.root)
    with pytest.raises(NameCollisionError, match=name.partition("/")[0]):
        api.run(csv_file, warehouse=str(warehouse.root))
    final_contents = read_contents(warehouse.root)
    assert {
        path: content for path, content in final_contents.items() if not path.endswith((".lock", ".lease"))
    } == initial_contents


@pytest.mark.parametrize("name", ["customers.db", "customers.db/clusters", "raw.db/customers", ".lock"])
def test_run_rejects_a_symlink_in_a_path_that_it_would_replace(name, tmp_path, csv_file):
    write_external_table(target := tmp_path / "target")
    write_external_table(tmp_path / "w/crm.db/accounts")
    (link := tmp_path / "w" / name).parent.mkdir(exist_ok=True)
    link.symlink_to(target)
    initial_contents = read_contents(target)
    with pytest.raises(NameCollisionError, match=r"customers|lock"):
        api.run(csv_file, warehouse=tmp_path / "w")
    assert (link.readlink(), read_contents(target)) == (target, initial_contents)


def test_an_external_lock_file_is_not_overwritten(warehouse, csv_file, capsys):
    write_external_file(lock := warehouse.root / (".lease" if warehouse.is_remote else ".lock"))
    initial_contents = read_contents(warehouse.root)
    assert cli.main(["load", str(csv_file), "--dataset", "d", "--warehouse", str(warehouse.root)]) == 1
    assert f"{lock} exists and is not starhouse's" in capsys.readouterr().err
    assert read_contents(warehouse.root) == initial_contents


def test_an_external_table_that_replaced_a_mart_is_neither_overwritten_nor_retired(warehouse):
    publish_study(warehouse, "study", a=1, b=1)
    files.remove_path(table := warehouse.get_table_path("study", "b"))
    write_external_table(table)
    with pytest.raises(NameCollisionError, match=r"study\.db/b exists"):
        publish_study(warehouse, "study", a=2, b=2)
    publish_study(warehouse, "study", a=3)
    assert (read_table(warehouse.get_table_path("study", "a")), read_table(table)) == ([3], [-2])


def test_an_external_copy_of_a_mart_is_not_retired(warehouse):
    publish_study(warehouse, "study", a=1, b=1)
    files.copy_path(warehouse.get_table_path("study", "b"), warehouse.get_table_path("study", "backup"))
    publish_study(warehouse, "study", a=2)
    assert (warehouse.list_tables("study"), read_table(warehouse.get_table_path("study", "backup"))) == (
        ["a", "backup"],
        [1],
    )


def test_entries_that_appear_during_a_build_are_kept(warehouse):
    publish_study(warehouse, "study", a=1)
    with warehouse.acquire_write_lock():
        build = start_build(warehouse, "study", ["a", "b"])
        for name in "ab":
            stage_table(build, name, 2)
        write_external_file(notes := warehouse.get_table_path("study", "a") / "notes.txt")
        write_external_table(table := warehouse.get_table_path("study", "b"))
        with pytest.raises(NameCollisionError, match=r"study\.db/b exists"):
            build.publish_tables(["a", "b"])
        assert read_table(table) == [-2]
        files.remove_path(table)
        build.publish_tables(["a", "b"])
    assert (read_table(table), notes.read_bytes()) == ([2], b"The user's notes.txt")


def test_load_rejects_an_external_delta_table(warehouse, csv_file):
    write_external_table(table := warehouse.get_table_path("raw", "accounts"))
    initial_contents = read_contents(table)
    with warehouse.acquire_write_lock(), pytest.raises(NameCollisionError, match="not a dataset that starhouse loaded"):
        ingestion.ingest_files(None, warehouse, [csv_file], "accounts", exact=True)
    assert read_contents(table) == initial_contents
