"""Write external files and tables in a warehouse, and publish small studies without Spark."""

import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

import pyarrow as pa
from deltalake import CommitProperties, write_deltalake

from starhouse import ingestion, settings
from starhouse.pipeline import builds
from starhouse.storage import delta, files


def write_table(directory, values, user_metadata=None):
    """Overwrite or create a Delta table with the column `x`."""
    table_arguments = delta.get_table_arguments(directory)
    properties = CommitProperties({"userMetadata": user_metadata} if user_metadata else None)
    rows = pa.table({"x": values})
    write_deltalake(
        table_arguments.pop("table_uri"), rows, mode="overwrite", commit_properties=properties, **table_arguments
    )


def read_table(directory):
    """Return the sorted values of the column `x`."""
    return sorted(delta.scan_table(delta.open_table(directory)).read_all()["x"].to_pylist())


def write_external_table(directory):
    """Write two versions, so that a vacuum would delete a file."""
    write_table(directory, [-1])
    write_table(directory, [-2])


def write_view_definition(file):
    """Write the SQL file that defines a view named after `file`."""
    files.write_text(file, f"create view {file.parent.stem}.{file.stem} as select 1 as x")


def write_external_file(file):
    """Write a file whose content is derived from its name."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(f"The user's {file.name}".encode())


def write_sqlite_file(file):
    """Write a SQLite database, whose `.db` suffix can collide with a schema's directory."""
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table accounts as select 1 as id")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(connection.serialize())


def read_contents(path):
    """Return the bytes of each file at or below `path`, or the target if `path` is a symlink."""
    if isinstance(path, Path) and path.is_symlink():
        return {str(path): path.readlink()}
    return {str(file): file.read_bytes() for file in files.list_files(path)}


def start_build(warehouse, study, table_names):
    """Return a resumable Build of `table_names`, loading a one-row dataset first if there is none."""
    study_settings = settings.defaults() | {"study": study, "dataset": "sample"}
    if not warehouse.has_dataset("sample"):
        ingestion.ingest_rows(warehouse, pa.table({"x": [0], "y": [0]}).to_pandas(), "sample", "a test")
    return builds.Build(
        warehouse, study_settings, str(uuid.uuid4()), "build", dict.fromkeys(table_names, ()), resume=True
    )


def stage_table(build, name, value):
    """Write the table `name` to the staging area, with `value` as both its only row and its fingerprint."""
    with build.staging_area.write_table(name) as directory:
        write_table(directory, [value], f"starhouse fingerprint {value}")


def publish_study(warehouse, study, **values_by_table):
    """Build and publish a study whose tables have one row each."""
    with warehouse.acquire_write_lock():
        build = start_build(warehouse, study, values_by_table)
        for name, value in values_by_table.items():
            stage_table(build, name, value)
        build.publish_tables(values_by_table)
