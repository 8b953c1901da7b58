"""A build replaces format 2's binary columns with JSON. These tests crash it at each step, without Spark."""

import itertools
import os
import shutil
from functools import partial

import pandas as pd
import pyarrow as pa
import pytest
from deltalake import write_deltalake

from starhouse import settings
from starhouse.pipeline import builds, run_log
from starhouse.storage import delta, files, lease, object_path
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.serialization import deserialize, serialize
from tests.support.crash_injection import run_with_injected_crash
from tests.support.format_2 import STUDY, extract_archive

MODEL_COLUMNS = {"int_partition__treatments": "treatment", "int_partition__grouping": "grouping"}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """The archive without the study's other tables, which would only repeat the same crash points."""
    directory = extract_archive(tmp_path_factory.mktemp("format_2"))
    for table_directory in (directory / f"warehouse/{STUDY}.db").iterdir():
        if table_directory.name not in MODEL_COLUMNS:
            shutil.rmtree(table_directory)
    return directory


def read_published(warehouse, table):
    return delta.scan_table(warehouse.open_published_table(STUDY, table)).read_all()


def rebuild_tables(warehouse, run_id):
    """Publish the tables as a build does, with deltalake writing the rows in place of Spark."""
    with warehouse.acquire_write_lock():
        values = settings.defaults() | {"study": STUDY, "dataset": STUDY}
        build = builds.Build(warehouse, values, run_id, "run", dict.fromkeys(MODEL_COLUMNS, ()), resume=True)
        for table, column in MODEL_COLUMNS.items():
            documents = [
                serialize(deserialize(value)) for value in read_published(warehouse, table)[column].to_pylist()
            ]
            with build.staging_area.write_table(table) as directory:
                address = delta.get_table_arguments(directory)
                rows = pa.table({column: documents})
                write_deltalake(address.pop("table_uri"), rows, mode="overwrite", schema_mode="overwrite", **address)
        build.publish_tables(MODEL_COLUMNS)


def check_published_study(warehouse, archive):
    """Assert that the tables match the ledger's format and give the archived labels. Return the format version."""
    warehouse.publisher.recover_publication()
    format_version = run_log.read_last_run(warehouse, STUDY).format_version
    values = {column: read_published(warehouse, table)[column][0].as_py() for table, column in MODEL_COLUMNS.items()}
    assert {type(value) for value in values.values()} == {{2: bytes, 3: str}[format_version]}
    new_rows, expected = (pd.read_csv(archive / name) for name in ("new_rows.csv", "assigned.csv"))
    assert deserialize(values["grouping"]).assign_clusters(dict(new_rows), len(new_rows))[0].tolist() == list(
        expected.cluster_id
    )
    return format_version


def run_with_crashes(root, archive, crash_points):
    """Crash the migration at each step in turn, then repeat it. Return the format versions that the crashes left."""
    format_versions = set()
    for step in itertools.count():
        files.copy_path(archive / "warehouse", root / str(step))
        warehouse = Warehouse.from_location(root / str(step))
        if run_with_injected_crash(partial(rebuild_tables, warehouse, "first"), step, crash_points):
            break
        format_versions.add(check_published_study(warehouse, archive))
        rebuild_tables(warehouse, "retry")
        assert check_published_study(warehouse, archive) == 3
    return format_versions


def test_a_crash_at_any_step_on_disk_leaves_one_complete_format(tmp_path, archive):
    crash_points = [(os, "rename"), (os, "replace"), (os, "link"), (shutil, "rmtree"), (delta, "commit_files")]
    assert run_with_crashes(tmp_path, archive, crash_points) == {2, 3}


def test_a_crash_at_any_step_on_s3_leaves_one_complete_format(s3, archive):
    crash_points = [(object_path.ObjectPath, "copy_to"), (object_path.ObjectPath, "delete_objects")]
    crash_points += [(delta, "commit_files"), (lease.Lease, "renew_lease")]
    assert run_with_crashes(s3, archive, crash_points) == {2, 3}
