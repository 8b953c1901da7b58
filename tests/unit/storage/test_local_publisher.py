"""Publishing on a file system is atomic under crashes and a full disk."""

import errno
import itertools
import os
import shutil
import uuid
from functools import partial

import pytest

from starhouse.errors import translate_error
from starhouse.pipeline import builds
from starhouse.storage import publishing
from starhouse.storage.warehouse import Warehouse
from tests.support.crash_injection import run_with_injected_crash
from tests.support.external_files import publish_study, read_table, stage_table, start_build


def publish_files(warehouse, content):
    """Publish the tables a and b, adding a file named `content` to each."""
    staging_area = publishing.open_staging_area(warehouse, "study", ["a", "b"], resume=True)
    for table in ("a", "b"):
        staging_area.table_directories[table].mkdir(exist_ok=True)
        (staging_area.table_directories[table] / content).write_text(content)
    staging_area.publish_tables(content, retired_tables=())


def list_published_files(warehouse):
    """Return the distinct directory listings of the tables a and b."""
    return {
        tuple(sorted(file.name for file in warehouse.get_table_path("study", table).iterdir())) for table in ("a", "b")
    }


def test_a_crash_at_any_step_leaves_one_complete_run_and_keeps_an_external_file(tmp_path):
    for step in itertools.count():
        warehouse = Warehouse.from_location(tmp_path / str(step))
        publish_files(warehouse, "first")
        (notes := warehouse.get_schema_path("study") / ".notes").write_text("the user's")
        crash_points = [(os, "rename"), (os, "link"), (os, "unlink"), (shutil, "rmtree")]
        if run_with_injected_crash(partial(publish_files, warehouse, "second"), step, crash_points):
            break
        warehouse.publisher.recover_publication()
        assert list_published_files(warehouse) in ({("first",)}, {("first", "second")})
        publish_files(warehouse, "second")
        assert (list_published_files(warehouse), notes.read_text()) == ({("first", "second")}, "the user's")
        with warehouse.acquire_write_lock():
            assert not list(warehouse.root.rglob(".starhouse-*"))
    assert step > 8


def test_a_full_disk_keeps_the_staged_tables_and_deletes_the_uncommitted_files(tmp_path):
    publish_study(warehouse := Warehouse.from_location(tmp_path), "study", a=1, b=1)
    failed_build = start_build(warehouse, "study", ["a", "b"])
    stage_table(failed_build, "a", 2)
    with pytest.raises(OSError) as raised, failed_build.staging_area.write_table("b") as directory:
        (uncommitted := directory / f"part-00000-{uuid.uuid4()}-c000.snappy.parquet").write_bytes(b"PAR1")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    failed_build.abort_run("failed", f"b: {translate_error(raised.value)}")
    assert (uncommitted.exists(), read_table(warehouse.get_table_path("study", "a"))) == (False, [1])

    resumed_build = start_build(warehouse, "study", ["a", "b"])
    assert [builds.read_stored_fingerprint(resumed_build.staging_area.table_directories[name]) for name in "ab"] == [
        "2",
        "1",
    ]
    stage_table(resumed_build, "b", 2)
    resumed_build.publish_tables(["a", "b"])
    assert [read_table(warehouse.get_table_path("study", name)) for name in "ab"] == [[2], [2]]
