"""Find a study's managed tables and work files by the ledger and the Delta logs, and reject name collisions."""

from collections.abc import Collection
from datetime import datetime
from functools import cache
from pathlib import Path

from starhouse.config.project import get_project_directory
from starhouse.pipeline import run_log
from starhouse.storage import delta, files, ownership
from starhouse.storage.locations import Location
from starhouse.storage.warehouse import RAW_SCHEMA, Warehouse

# The entries of `.work/<study>` that starhouse replaces or deletes as a whole. The staging area, `draft`, is deleted
# before `retired`; in the other order, readers would see the state of an interrupted publication.
WORK_ENTRIES = ("draft", "retired", "copy", "input", "report", "pending-run.json", "passed-tests.json")
# The path of a Delta table's version 0, relative to the table. A log cleanup deletes it.
FIRST_COMMIT = f"{files.DELTA_LOG}/{0:020}.json"


@cache
def get_bundled_model_names() -> frozenset[str]:
    """Return the names of the marts and intermediate models of all steps, enabled or not."""
    models = get_project_directory() / "models"
    paths = (path for layer in ("intermediate", "marts") for path in (models / layer).rglob("*"))
    return frozenset(path.stem for path in paths if path.suffix in (".sql", ".py"))


def is_managed_table(directory: Location, run: run_log.Run | None) -> bool:
    """Return whether `directory` holds a table that `run` published.

    The ledger must list its name, which excludes a user's copy of a mart. Its log must have a commit by a build, which
    excludes a user's table that took over the name. After a log cleanup, it must be older than the run instead.
    """
    if not run or directory.name not in run.table_versions or ownership.is_symlink(directory):
        return False
    if any(map(ownership.get_fingerprint, delta.read_history(directory))):
        return True
    if not (table := delta.open_table(directory)) or (directory / FIRST_COMMIT).is_file():
        return False
    if run.format_version == 1 and directory.name not in get_bundled_model_names():
        return False  # format 1 listed the user's tables too
    return (table.metadata().created_time or 0) / 1000 <= datetime.fromisoformat(run.finished_at).timestamp()


def find_managed_tables(warehouse: Warehouse, run: run_log.Run | None, exclude: Collection[str] = ()) -> list[Location]:
    """Return the directories of the tables that `run` published and that still exist, except those in `exclude`."""
    if run is None:
        return []
    directories = [warehouse.get_table_path(run.study, name) for name in run.table_versions if name not in exclude]
    is_managed = files.map_concurrently(lambda directory: is_managed_table(directory, run), directories)
    return [directory for directory, flag in zip(directories, is_managed, strict=True) if flag]


def is_managed_work_directory(warehouse: Warehouse, study: str) -> bool:
    """Return whether `.work/<study>` exists and starhouse created it."""
    directory = warehouse.get_work_directory(study)
    return directory.is_dir() and (ownership.is_marked_work_directory(directory) or run_log.has_runs(warehouse, study))


def check_directories(warehouse: Warehouse, study: str) -> None:
    """Raise NameCollisionError if an external entry occupies a path that any build of `study` writes."""
    schema, work_directory = warehouse.get_schema_path(study), warehouse.get_work_directory(study)
    ownership.check_directories(schema, warehouse.get_schema_path(RAW_SCHEMA), work_directory.parent, work_directory)
    run_log.check_tables(warehouse)
    if ownership.is_symlink(schema):  # publishing would replace the link
        raise ownership.make_collision_error(schema, "a directory, but a symlink")
    if not is_managed_work_directory(warehouse, study):
        for path in filter(ownership.is_present, (work_directory / name for name in WORK_ENTRIES)):
            raise ownership.make_collision_error(path, "a work file that starhouse wrote")
        if ownership.list_entries(schema) and not _is_schema(warehouse, study):
            raise ownership.make_collision_error(schema, "a schema of Delta tables")


def check_tables(warehouse: Warehouse, study: str, table_names: Collection[str], run: run_log.Run | None) -> None:
    """Raise NameCollisionError if an external entry has one of `table_names`. `run` is the study's last run."""

    def check_entry(entry: Location) -> None:
        if entry.name in table_names and not _is_replaceable(entry, run):
            raise ownership.make_collision_error(entry, f"a table that starhouse wrote for the study {study}")
        if entry.name.endswith(".sql") and entry.stem in table_names and warehouse.read_definition(study, entry.stem):
            raise ownership.make_collision_error(entry, f"the study's table {entry.stem}, which would hide it")

    files.map_concurrently(check_entry, ownership.list_entries(warehouse.get_schema_path(study)))


def _is_schema(warehouse: Warehouse, name: str) -> bool:
    return bool(run_log.has_runs(warehouse, name) or warehouse.list_tables(name) or warehouse.list_definitions(name))


def _is_replaceable(entry: Location, run: run_log.Run | None) -> bool:
    """Return whether `entry` is a managed table, an empty directory, or the remains of an interrupted publication."""
    if not ownership.is_directory_entry(entry):
        return False
    if ownership.get_fingerprint(delta.find_last_data_commit(entry)) or is_managed_table(entry, run):
        return True
    if delta.open_table(entry):
        return False
    # On S3, a publication that was killed leaves data files without a log.
    has_only_orphaned_files = not isinstance(entry, Path) and not ownership.find_external_entries(entry)
    return has_only_orphaned_files or not ownership.list_entries(entry)
