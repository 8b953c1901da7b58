"""Whole commands delete and replace only what starhouse wrote, on disk and on S3."""

import os
import random
import shutil
from pathlib import Path

import pytest

from starhouse.pipeline import run_log
from starhouse.storage import files, ownership
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.errors import StarhouseError
from tests.support.external_files import (
    read_contents,
    write_external_file,
    write_external_table,
    write_sqlite_file,
    write_view_definition,
)

# The number of random command sequences. Raise it for a longer search.
SEED_COUNT = int(os.environ.get("OWNERSHIP_TEST_SEEDS", "1"))


def write_symlink(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to("../elsewhere")


# Entries that every command must leave intact in a warehouse with the study and dataset `sample`.
EXTERNAL_ENTRIES = {
    "notes.txt": write_external_file,
    "customers.db": write_sqlite_file,
    "keys.db/MANIFEST": write_external_file,
    "crm.db/accounts": write_external_table,
    "sample.db/.hidden": write_external_file,
    "sample.db/.git/HEAD": write_external_file,
    "sample.db/.stars.removed/notes.txt": write_external_file,
    ".sample.db.removed/notes.txt": write_external_file,
    ".work/sample/pending-run.partial": write_external_file,
    "sample.db/query.sql": write_external_file,
    "sample.db/my_view.sql": write_view_definition,
    "sample.db/my_snapshot": write_external_table,
    "sample.db/broken_link": write_symlink,
    "sample.db/stars/extract.parquet": write_external_file,
    "sample.db/stars/backup": write_external_table,
    "sample.db/clusters/.notes": write_external_file,
    "sample.db/star_clusters/notes.txt": write_external_file,
    "sample.db/star_cluster_members/link": write_symlink,
    "raw.db/notes.txt": write_external_file,
    "raw.db/accounts": write_external_table,
    "raw.db/inputs/.download-2-final": write_external_file,
    "raw.db/inputs/load-7-old/a.csv": write_external_file,
    "raw.db/sample/extract.parquet": write_external_file,
    "raw.db/sample/_starhouse/mine.parquet": write_external_file,
    "ledger.db/audit": write_external_table,
    "ledger.db/study_runs/runs.parquet": write_external_file,
    "reports/index.html": write_external_file,
    "reports/sample/notes.txt": write_external_file,
    "reports/sample/figures/mine.pdf": write_external_file,
    "reports/crm/report.html": write_external_file,
    ".work/notes.txt": write_external_file,
    ".work/paper/draft/a.tex": write_external_file,
    ".work/paper/retired/b.tex": write_external_file,
    ".work/sample/notes.txt": write_external_file,
    ".work/sample/logs/mine.log": write_external_file,
    ".work/.new/notes.txt": write_external_file,
}


@pytest.fixture
def csv_file(tmp_path):
    (file := tmp_path / "customers.csv").write_text("x,y\n1,2\n3,4\n")
    return file


def write_external_entries(warehouse):
    """Return the contents of the entries written, by path."""
    paths = {
        warehouse.root / name: write_entry
        for name, write_entry in EXTERNAL_ENTRIES.items()
        if not (warehouse.is_remote and write_entry is write_symlink)
    }
    for path, write_entry in paths.items():
        write_entry(path)
    return {path: read_contents(path) for path in paths}


def assert_intact(contents_by_path, history=None):
    assert all(contents_by_path.values())
    assert [str(path) for path, expected in contents_by_path.items() if read_contents(path) != expected] == [], history


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_external_entries_on_disk_survive_a_random_sequence_of_commands(seed, tmp_path, sample, starhouse, csv_file):
    check_random_sequence(seed, Warehouse.from_location(tmp_path / "warehouse"), sample, starhouse, csv_file)


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_external_entries_on_s3_survive_a_random_sequence_of_commands(seed, s3, sample, starhouse, csv_file):
    check_random_sequence(seed, Warehouse.from_location(s3), sample, starhouse, csv_file)


def check_random_sequence(seed, warehouse, sample, starhouse, csv_file):
    """Run shuffled commands on a copy of the sample's warehouse, and compare the external entries after each."""
    files.copy_path(sample.warehouse.root, warehouse.root)
    (warehouse.get_work_directory("sample") / ownership.WORK_MARKER).unlink()  # Earlier releases wrote none.
    generator = random.Random(f"{seed} {warehouse.is_remote}")
    external_contents = write_external_entries(warehouse)

    # This rebuilds the tables that depend on k, and retires those of the search.
    run_command = "run --set steps=partition --set k=3"
    rejected = [f"run {csv_file}", f"run {csv_file} --study keys", "report crm", "clean --drop-study crm"]
    rejected += [f"load {csv_file} --dataset {name}" for name in ("accounts", "inputs")]
    rejected += ["clean --drop-study customers", "clean --drop-study paper", "clean --drop-dataset accounts"]
    accepted = [run_command, "report", "clean", "clean --raw", f"load {csv_file} --dataset extra"]
    drops = ["clean --drop-study sample", "clean --drop-dataset sample"]
    commands = [*rejected, *accepted, *generator.choices(accepted[1:], k=3)]
    commands = generator.sample(commands, len(commands))
    # The drops are inserted at any position after the run, which would otherwise take a minute or be rejected.
    for drop in drops:
        commands.insert(generator.randint(commands.index(run_command) + 1, len(commands)), drop)

    for index, command in enumerate(commands):
        history = commands[: index + 1]
        csv_file.write_text(f"x,y\n{index},2\n3,4\n")
        result = starhouse(*command.split(), "--warehouse", warehouse.root)
        must_fail = command in rejected or (command == "report" and drops[0] in history)
        assert result.code == int(must_fail), (history, result.err)
        assert_intact(external_contents, history)
        if command == run_command:
            assert "clusters" in run_log.read_last_run(warehouse, "sample").rebuilt_tables
            assert "star_clusters" not in warehouse.list_tables("sample")

    # All managed files of the study and the dataset have been deleted.
    directories = ("sample.db", "raw.db/sample", "reports/sample", ".work/sample")
    remaining = {str(file) for name in directories for file in files.list_files(warehouse.root / name)}
    assert remaining <= {file for contents in external_contents.values() for file in contents}


@pytest.mark.parametrize(
    ("name", "write_entry"), [("customers.db", write_sqlite_file), ("customers.db/stars", write_external_table)]
)
def test_plain_dbt_rejects_a_collision(name, write_entry, dbt, starhouse, tmp_path):
    write_entry(tmp_path / name)
    initial_contents = read_contents(tmp_path / name)
    with pytest.raises(StarhouseError, match=f"{name} exists and is not"):
        dbt(Warehouse.from_location(tmp_path), "run", "-s", "stars", study="customers", dataset="sample")
    assert (read_contents(tmp_path / name), Warehouse.from_location(tmp_path).list_tables("raw")) == (
        initial_contents,
        [],
    )


def test_a_renamed_copy_of_a_figure_is_kept_and_an_external_figure_is_not_replaced(sample, starhouse, tmp_path):
    warehouse = Warehouse.from_location(shutil.copytree(sample.warehouse.root, tmp_path / "w"))
    figure = min(warehouse.get_report_directory("sample").glob("figures/*.pdf"))
    copy = Path(shutil.copy(figure, figure.with_stem("for_the_paper")))
    assert starhouse("report", "--warehouse", warehouse.root).code == 0
    assert copy.read_bytes() == figure.read_bytes()
    write_external_file(figure)
    initial_contents = read_contents(warehouse.get_report_directory("sample"))
    assert f"{figure} exists and is not" in starhouse("report", "--warehouse", warehouse.root).err
    assert read_contents(warehouse.get_report_directory("sample")) == initial_contents
