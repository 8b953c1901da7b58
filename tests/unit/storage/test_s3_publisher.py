"""The lease and atomic publishing on MinIO, under crashes, stalls and outages."""

import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from starhouse.storage import delta, files, lease, object_path, publishing
from starhouse.storage.locations import parse_location
from starhouse.storage.process_lock import PROCESS_LOCK
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.errors import LeaseLostError
from tests.support.crash_injection import InjectedCrash, run_with_injected_crash


def publish_run(warehouse, run_id, tables=("a", "b"), retired_tables=(), before_publishing=lambda: None):
    """Stage and publish `tables`, each with `run_id` as its only row."""
    with warehouse.acquire_write_lock():
        staging_area = publishing.open_staging_area(warehouse, "study", tables, resume=True)
        for table in tables:
            with staging_area.write_table(table) as directory:
                table_arguments = delta.get_table_arguments(directory)
                write_deltalake(table_arguments.pop("table_uri"), pa.table({"run": [run_id]}), **table_arguments)
        before_publishing()
        staging_area.publish_tables(run_id, retired_tables)


def read_published_rows(warehouse):
    """Return the rows of each table as starhouse's readers see them, by table name."""
    tables = {name: warehouse.open_published_table("study", name) for name in warehouse.list_tables("study")}
    return {name: delta.scan_table(table).read_all()["run"].to_pylist() for name, table in tables.items()}


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 1.0)
    monkeypatch.setattr(lease, "RENEWAL_INTERVAL_SECONDS", 0.1)
    monkeypatch.setattr(lease, "POLL_INTERVAL_SECONDS", 0.05)


def test_a_crash_at_any_step_of_a_publication_leaves_one_complete_run(s3):
    first_rows, second_rows = {"a": ["1"], "old": ["1"]}, {"a": ["2"], "b": ["2"]}
    crash_points = [
        (object_path.ObjectPath, "copy_to"),
        (object_path.ObjectPath, "delete_objects"),
        (delta, "commit_files"),
        (lease.Lease, "renew_lease"),
    ]
    outcomes = []
    for step in itertools.count():
        warehouse = Warehouse.from_location(s3 / str(step))
        publish_run(warehouse, "1", ["a", "old"])
        if run_with_injected_crash(partial(publish_run, warehouse, "2", retired_tables=["old"]), step, crash_points):
            break
        outcomes.append(read_published_rows(warehouse))
        assert outcomes[-1] == (second_rows if warehouse.publisher.is_published("study", "2") else first_rows)
        publish_run(warehouse, "2", retired_tables=["old"])
        assert read_published_rows(warehouse) == second_rows and not warehouse.get_staging_directory("study").exists()
    assert first_rows in outcomes and second_rows in outcomes


def test_a_second_writer_waits_for_a_live_holder_beyond_the_expiry(s3, short_lease, capsys):
    second_lease = lease.Lease(s3)
    with Warehouse.from_location(s3).acquire_write_lock():
        (second_writer := threading.Thread(target=second_lease.acquire)).start()
        second_writer.join(2 * lease.EXPIRY_SECONDS)
        assert second_writer.is_alive()
    second_writer.join(5)
    assert not second_writer.is_alive() and "Waiting for the warehouse" in capsys.readouterr().err


def test_a_lease_that_is_not_renewed_expires_and_is_acquired(s3, short_lease):
    lease.Lease(s3).acquire()
    publish_run(Warehouse.from_location(s3), "1")
    assert read_published_rows(Warehouse.from_location(s3)) == {"a": ["1"], "b": ["1"]}


@pytest.mark.parametrize("is_check_bypassed", [False, True])
def test_a_stalled_holder_cannot_publish(s3, short_lease, monkeypatch, is_check_bypassed):
    warehouse = Warehouse.from_location(s3)
    publish_run(warehouse, "1")
    monkeypatch.setattr(lease, "RENEWAL_INTERVAL_SECONDS", 1000)

    def lose_lease():
        lease.Lease(s3).acquire()
        if is_check_bypassed:  # This simulates a stall between the holder's check and its request.
            PROCESS_LOCK.get_held_locks()[s3]._valid_until = time.time() + 1000

    with pytest.raises(LeaseLostError, match="lease was lost"):
        publish_run(warehouse, "2", before_publishing=lose_lease)
    assert (
        read_published_rows(warehouse) == {"a": ["1"], "b": ["1"]}
        and delta.get_version(warehouse.get_table_path("study", "a")) == 0
    )


def test_a_lost_lease_fences_writes_from_any_thread_to_any_path_in_the_warehouse(s3, short_lease, monkeypatch):
    monkeypatch.setattr(lease, "RENEWAL_INTERVAL_SECONDS", 1000)
    files.write_text(s3 / "w/old", "old")
    with Warehouse.from_location(s3 / "w").acquire_write_lock():
        lease.Lease(s3 / "w").acquire()
        old_file, new_file = parse_location(f"{s3}/w/old"), parse_location(f"{s3}/w/new")
        for write in (partial(new_file.write_bytes, b""), partial(old_file.copy_to, new_file), old_file.unlink):
            with ThreadPoolExecutor(1) as executor, pytest.raises(LeaseLostError):
                executor.submit(write).result()
        files.write_text(s3 / "outside", "not fenced")
    assert [file.name for file in files.list_files(s3)] == ["outside", ".lease", "old"]


def test_a_plan_stored_by_an_earlier_release_is_completed_by_the_next_writer_and_not_by_a_reader(s3):
    publish_run(warehouse := Warehouse.from_location(s3), "1", ["a", "old"])
    table_directory = warehouse.get_table_path("study", "a")
    with (file := table_directory / "new.parquet").open("wb") as stream:
        pq.write_table(pa.table({"run": ["2"]}), stream)
    schema = delta.get_schema(delta.open_table(table_directory))
    commit = {"follows": 0, "schema": schema, "added": {file.name: [None, file.stat().st_size]}, "note": "metadata"}
    plan = {"run_id": "2", "commits": {"a": commit}, "retired": ["old"]}
    state = {"study": "study", "pins": {"a": 0}, "plan": plan, "runs": {"study": "1"}}
    files.write_text(s3 / ".lease", json.dumps({"holder": None, "token": "token", "note": state, "write": "nonce"}))
    warehouse.publisher.recover_publication()
    assert read_published_rows(warehouse) == {"a": ["1"], "old": ["1"]}
    with warehouse.acquire_write_lock():
        Warehouse.from_location(s3).publisher.recover_publication()
    assert read_published_rows(warehouse) == {"a": ["2"]}
    assert delta.find_last_data_commit(table_directory)["userMetadata"] == "metadata"
    fields = json.loads((s3 / ".lease").read_text())
    assert fields.keys() == {"holder", "token", "note", "write"}
    assert fields["note"] == {"study": "study", "pins": {}, "plan": None, "runs": {"study": "2"}}


def test_a_holder_that_stalls_before_a_commit_cannot_undo_a_later_run(s3, monkeypatch):
    warehouse, deferred_commits = Warehouse.from_location(s3), []
    publish_run(warehouse, "1", ["a"])

    def defer_commit(*args, **options):
        deferred_commits.append(partial(commit_files, *args, **options))
        raise InjectedCrash

    with monkeypatch.context() as patch, pytest.raises(InjectedCrash):
        commit_files = delta.commit_files
        patch.setattr(delta, "commit_files", defer_commit)
        publish_run(warehouse, "2", ["a"])
    publish_run(warehouse, "3", ["a"])
    with pytest.raises(Exception, match=r"(?i)commit|version"):
        deferred_commits[0]()
    assert read_published_rows(warehouse) == {"a": ["3"]}


def test_a_publication_succeeds_despite_a_short_outage(s3, s3_server):
    def start_outage():
        s3_server.stop()
        threading.Timer(3, s3_server.start).start()

    publish_run(Warehouse.from_location(s3), "1", before_publishing=start_outage)
    assert read_published_rows(Warehouse.from_location(s3)) == {"a": ["1"], "b": ["1"]}
