"""The temporary paths of `write_text` and `remove_path` never collide with a user's, and are reclaimed."""

import itertools
import os
import shutil
from functools import partial

import pytest

from starhouse import cli, ingestion
from starhouse.storage import files, ownership
from starhouse.storage.warehouse import Warehouse
from tests.support.crash_injection import run_with_injected_crash
from tests.support.external_files import publish_study, read_contents, write_external_file


def list_temporary_paths(root):
    return list(root.rglob(".starhouse-*"))


def interrupt_removal(directory):
    """Crash `remove_path` between its rename and its deletion."""
    write_external_file(directory / "data")
    assert not run_with_injected_crash(partial(files.remove_path, directory), 1, [(shutil, "rmtree")])


def interrupt_write(file):
    """Crash `write_text` before its rename."""
    assert not run_with_injected_crash(partial(files.write_text, file, "new"), 0, [(os, "replace")])


def test_remove_path_keeps_an_external_directory_with_the_suffix_removed(tmp_path):
    write_external_file(tmp_path / ".table.removed/notes.txt")
    expected_contents = read_contents(tmp_path)
    write_external_file(tmp_path / "table/data")
    files.remove_path(tmp_path / "table")
    assert read_contents(tmp_path) == expected_contents


def test_write_text_keeps_an_external_file_with_the_suffix_partial(tmp_path):
    write_external_file(tmp_path / "view.partial")
    expected_contents = read_contents(tmp_path) | {str(tmp_path / "view.sql"): b"select 1"}
    files.write_text(tmp_path / "view.sql", "select 1")
    assert read_contents(tmp_path) == expected_contents


@pytest.mark.parametrize(
    ("interrupt", "repeat"),
    [(interrupt_removal, files.remove_path), (interrupt_write, partial(files.write_text, text="new"))],
)
@pytest.mark.parametrize("name", ["entry", "x" * 255], ids=["short_name", "longest_name"])
def test_repeating_an_interrupted_operation_reclaims_its_temporary_path(tmp_path, interrupt, repeat, name):
    interrupt(tmp_path / name)
    assert len(list_temporary_paths(tmp_path)) == 1
    repeat(tmp_path / name)
    assert not list_temporary_paths(tmp_path)


@pytest.mark.parametrize("interrupt", [interrupt_removal, interrupt_write])
@pytest.mark.parametrize(
    "parent",
    [".", "study.db", "study.db/a", "raw.db/sample", "raw.db/sample/_starhouse", ".work/study", ".work/.new"],
)
def test_a_leftover_temporary_path_is_not_external_and_the_next_writer_deletes_it(tmp_path, interrupt, parent):
    publish_study(warehouse := Warehouse.from_location(tmp_path), "study", a=1)
    write_external_file(tmp_path / parent / ".starhouse-mine.removed")
    tables = [warehouse.get_table_path("study", "a"), warehouse.get_table_path("raw", "sample")]
    external_entries = list(map(ownership.find_external_entries, tables))
    interrupt(tmp_path / parent / "entry")
    assert len(list_temporary_paths(tmp_path)) == 2
    assert list(map(ownership.find_external_entries, tables)) == external_entries
    with warehouse.acquire_write_lock():
        assert list_temporary_paths(tmp_path) == [tmp_path / parent / ".starhouse-mine.removed"]


def test_reentering_the_lock_keeps_the_holders_temporary_paths(tmp_path):
    with Warehouse.from_location(tmp_path).acquire_write_lock():
        interrupt_write(tmp_path / "study.db/view.sql")
        with Warehouse.from_location(tmp_path).acquire_write_lock():
            assert len(list_temporary_paths(tmp_path)) == 1


@pytest.mark.parametrize(("link_name", "is_reclaimed"), [("raw.db", True), ("other.db", False), ("raw.db/d", False)])
def test_a_writer_reclaims_temporary_paths_through_no_symlink_but_raw_db(tmp_path, link_name, is_reclaimed):
    interrupt_write(tmp_path / "target/entry")
    (link := tmp_path / "warehouse" / link_name).parent.mkdir(parents=True)
    link.symlink_to(tmp_path / "target")
    with Warehouse.from_location(tmp_path / "warehouse").acquire_write_lock():
        assert (not list_temporary_paths(tmp_path / "target")) == is_reclaimed


def test_a_load_deletes_the_temporary_directory_of_an_earlier_release(tmp_path):
    warehouse = Warehouse.from_location(tmp_path / "warehouse")
    leftover = warehouse.get_table_path("raw", "d") / ".load-0-0123456789ab.removed"
    write_external_file(leftover / "data")
    files.write_text(tmp_path / "a.csv", "x,y\n1,2\n")
    ingestion.ingest_files(None, warehouse, [tmp_path / "a.csv"], "d")
    assert (warehouse.has_dataset("d"), leftover.exists()) == (True, False)


def test_clean_reclaims_what_a_crash_at_any_step_of_a_drop_left(tmp_path):
    publish_study(Warehouse.from_location(tmp_path / "original"), "study", a=1)
    leftover_count = 0
    for step in itertools.count():
        root = shutil.copytree(tmp_path / "original", tmp_path / str(step))
        command = ["clean", "--warehouse", str(root)]
        drop = partial(cli.main, [*command, "--drop-study", "study", "--drop-dataset", "sample"])
        if run_with_injected_crash(drop, step, [(shutil, "rmtree")]):
            break
        leftover_count += len(list_temporary_paths(root))
        assert cli.main(command) == 0
        assert not list_temporary_paths(root)
    assert leftover_count >= 2
