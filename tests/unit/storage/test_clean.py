"""`starhouse clean` vacuums and drops managed tables, and keeps external entries."""

import json
import shutil

import pytest
from deltalake import DeltaTable

from starhouse import cli, ingestion
from starhouse.config.project import get_project_directory
from starhouse.pipeline import run_log
from starhouse.storage import aws, lease, publishing
from starhouse.storage.warehouse import Warehouse
from tests.support.external_files import (
    publish_study,
    read_contents,
    read_table,
    write_external_file,
    write_external_table,
    write_sqlite_file,
)


@pytest.fixture
def warehouse(tmp_path):
    """A warehouse with the studies `one` and `two` and the dataset `d`, each with a superseded version."""
    warehouse = Warehouse.from_location(tmp_path / "warehouse")
    for value in (1, 2):
        (tmp_path / "a.csv").write_text(f"x,y\n{value},0\n")
        ingestion.ingest_files(None, warehouse, [tmp_path / "a.csv"], "d")
        for study in ("one", "two"):
            publish_study(warehouse, study, t=value)
    return warehouse


def run_clean(warehouse, *arguments):
    """Run `starhouse clean`, and return its exit code."""
    return cli.main(["clean", "--warehouse", str(warehouse.root), *arguments])


def count_data_files(directory):
    return len(list(directory.rglob("part-*.parquet")))


def test_clean_vacuums_studies_by_default_and_datasets_only_with_raw(warehouse, capsys):
    table, dataset = warehouse.get_table_path("one", "t"), warehouse.get_table_path("raw", "d")
    staging_directory = (
        publishing.open_staging_area(warehouse, "one", ["t"], resume=False).table_directories["t"].parent
    )
    assert run_clean(warehouse) == 0
    assert (count_data_files(table), count_data_files(dataset), staging_directory.exists()) == (1, 2, False)
    assert (read_table(table), DeltaTable(table).version()) == ([2], 1)
    assert capsys.readouterr().out.splitlines()[:-1] == [
        "Removed 1 unused file of one.db/t",
        "Removed 1 unused file of two.db/t",
        "Removed .work/one/draft",
    ]

    assert run_clean(warehouse, "--raw") == 0
    assert (count_data_files(dataset), read_table(dataset)) == (1, [2])


def test_dropping_a_study_or_a_dataset_keeps_the_others(warehouse):
    assert run_clean(warehouse, "--drop-study", "one") == 0
    assert warehouse.list_schemas() == ["ledger", "raw", "two"]
    assert not warehouse.get_work_directory("one").exists()
    assert count_data_files(warehouse.get_schema_path("two")) == 2
    assert run_clean(warehouse, "--drop-dataset", "d") == 0
    assert warehouse.list_tables("raw") == ["sample"]


def test_drop_study_lists_and_keeps_external_entries_and_the_study_can_be_rebuilt(warehouse, capsys):
    write_external_table(snapshot := warehouse.get_table_path("one", "snapshot"))
    shutil.copytree(warehouse.get_table_path("one", "t"), backup := warehouse.get_table_path("one", "t_backup"))
    assert run_clean(warehouse, "--drop-study", "one") == 0
    assert capsys.readouterr().out.splitlines()[:-1] == [
        "Removed table one.db/t",
        "Left external one.db/snapshot",
        "Left external one.db/t_backup",
        "Dropped study one.",
    ]
    assert run_log.read_last_run(warehouse, "one") is None
    publish_study(warehouse, "one", t=3)
    assert [read_table(table) for table in (snapshot, backup, warehouse.get_table_path("one", "t"))] == [[-2], [2], [3]]


@pytest.mark.parametrize(
    ("option", "name"),
    [("--drop-study", name) for name in ("raw", "ledger", "..", "missing", "crm", "sqlite", "link", "notes")]
    + [("--drop-dataset", name) for name in ("missing", "accounts", "inputs", "link")],
)
def test_a_name_that_is_not_a_managed_study_or_dataset_drops_nothing(warehouse, option, name):
    root = warehouse.root
    for table in ("crm.db/accounts", "raw.db/accounts"):
        write_external_table(root / table)
    for file in ("raw.db/inputs/a.csv", "reports/notes/a.txt", ".work/notes/draft/a.txt"):
        write_external_file(root / file)
    write_sqlite_file(root / "sqlite.db")
    (root / "link.db").symlink_to("two.db")
    (root / "raw.db/link").symlink_to("d")
    (root / ".lock").unlink()
    initial_contents = read_contents(root)
    assert run_clean(warehouse, "--drop-study", "one", option, name) == 1
    (root / ".lock").unlink()
    assert read_contents(root) == initial_contents
    assert (root / "link.db").is_symlink() and (root / "raw.db/link").is_symlink()


def test_a_format_1_study_is_dropped_without_the_users_tables_that_its_ledger_lists(tmp_path):
    shutil.unpack_archive(get_project_directory() / "tests/support/format_1.tar.gz", tmp_path, filter="data")
    warehouse = Warehouse.from_location(tmp_path)
    shutil.rmtree(table := warehouse.get_table_path("points", "fits"))
    write_external_table(table)
    assert cli.main(["clean", "--drop-study", "points", "--drop-dataset", "points", "--warehouse", str(tmp_path)]) == 0
    assert [entry.name for entry in tmp_path.glob("[pr]*.db/*")] == ["fits"]
    assert read_table(table) == [-2]


def test_clean_on_s3_vacuums_a_study_and_dropping_it_leaves_no_object(s3):
    for value in (1, 2):
        publish_study(warehouse := Warehouse.from_location(s3), "study", a=value)
    # Spark writes directory markers like this one.
    aws.get_client().put_object(Bucket=s3.bucket, Key=f"{s3.key}/study.db/a/_delta_log/_staged_commits/")
    assert cli.main(["clean", "--warehouse", str(s3)]) == 0
    table = warehouse.get_table_path("study", "a")
    assert (len(table.rglob("*.parquet")), read_table(table)) == (1, [2])
    assert cli.main(["clean", "--drop-study", "study", "--warehouse", str(s3)]) == 0
    assert [entry.name for entry in s3.iterdir()] == [lease.LEASE_FILE_NAME, "ledger.db", "raw.db"]
    assert json.loads((s3 / lease.LEASE_FILE_NAME).read_text())["holder"] is None
