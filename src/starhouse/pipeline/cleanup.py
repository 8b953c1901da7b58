"""Reclaim a warehouse's space, and drop studies and datasets. Only files that starhouse wrote are deleted."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from starhouse.ingestion.raw_table import RawTable, recover_datasets
from starhouse.pipeline import run_log
from starhouse.pipeline.ownership import WORK_ENTRIES, find_managed_tables, is_managed_work_directory
from starhouse.storage import files, lease, ownership
from starhouse.storage.locations import Location
from starhouse.storage.warehouse import NAME_PATTERN, RAW_SCHEMA, RUN_LOG_SCHEMA, Warehouse, validate_name
from starhouse.text import format_count
from starhouse_udfs.errors import NameCollisionError, NotFoundError

# Globs for the files that dbt writes in `.work/<study>` when the CLI invokes it.
DBT_ARTIFACTS = (
    "logs/dbt.log*",
    "target/compiled",
    "target/run",
    "target/*.json",
    "target/*.msgpack",
    "target/*.gpickle",
    "target/index.html",
)


@dataclass(frozen=True)
class WarehouseCleaner:
    """Deletes files of `warehouse`, and calls `log_line` for each path that it removes or keeps as external."""

    warehouse: Warehouse
    log_line: Callable[[str], None]

    def reclaim_space(self, studies: Sequence[str], datasets: Sequence[str], include_raw: bool) -> int:
        """Drop `studies` and `datasets` under the write lock, and return the number of bytes freed.

        If both are empty, or with `include_raw`, also delete the staging areas and the files of old table versions.
        Those of datasets are deleted only with `include_raw`. Nothing is dropped unless every name is valid.
        """
        warehouse = self.warehouse
        lock_files = (warehouse.root / name for name in (".lock", lease.LEASE_FILE_NAME))
        if not warehouse.list_schemas() and not any(file.exists() for file in lock_files):
            raise NotFoundError(f"There is no warehouse in {warehouse.root}; pass --warehouse.")
        with warehouse.acquire_write_lock():
            warehouse.publisher.recover_publication()
            for study in _list_studies_with_work_directory(warehouse):
                run_log.recover_pending_run(warehouse, study)
            recover_datasets(warehouse)
            for study in studies:
                _check_study(warehouse, study)
            for dataset in datasets:
                _check_dataset(warehouse, dataset)
            bytes_before = files.get_size_bytes(warehouse.root)
            for study in dict.fromkeys(studies):
                self._drop_study(study)
            for dataset in dict.fromkeys(datasets):
                self._drop_dataset(dataset)
            if include_raw or not (studies or datasets):
                self._vacuum_tables(include_raw)
                self._remove_staging_areas()
            return bytes_before - files.get_size_bytes(warehouse.root)

    def _drop_study(self, study: str) -> None:
        warehouse = self.warehouse
        run = run_log.read_last_run(warehouse, study)
        schema, report_directory = warehouse.get_schema_path(study), warehouse.get_report_directory(study)
        # The work directory is removed first: without its study, a staging area resembles an interrupted publication.
        if is_managed_work_directory(warehouse, study):
            self._remove_work_directory(study)
        self._log_paths("Removed", ownership.remove_report(report_directory))
        if run:
            tables = find_managed_tables(warehouse, run)
            warehouse.publisher.remove_tables(study, [table.name for table in tables])
            run_log.record_drop(warehouse, run)
            self._log_paths("Removed table", tables)
        for directory in (schema, report_directory, warehouse.get_work_directory(study)):
            self._log_external_paths([directory] if directory.is_file() else ownership.list_entries(directory))
        self.log_line(f"Dropped study {study}.")

    def _remove_work_directory(self, study: str) -> None:
        directory = self.warehouse.get_work_directory(study)
        self._remove_paths([path for pattern in (*WORK_ENTRIES, *DBT_ARTIFACTS) for path in directory.glob(pattern)])
        files.remove_path(directory / ownership.WORK_MARKER)
        ownership.remove_empty_directories([directory / "logs", directory / "target", directory])

    def _drop_dataset(self, dataset: str) -> None:
        directory = self.warehouse.get_table_path(RAW_SCHEMA, dataset)
        ownership.remove_table(directory)
        self._log_paths("Removed table", [directory])
        self._log_external_paths(ownership.list_entries(directory))
        self.log_line(f"Dropped dataset {dataset}.")

    def _vacuum_tables(self, include_raw: bool) -> None:
        """Delete the data files that only earlier versions of the managed tables need."""
        warehouse = self.warehouse
        for schema in warehouse.list_schemas():
            entries = ownership.list_entries(warehouse.get_schema_path(schema))
            if schema == RAW_SCHEMA:
                datasets = filter(lambda table: table.is_managed, map(RawTable, entries)) if include_raw else ()
                unused_files = {table.path: table.list_unreferenced_files() for table in datasets}
            elif schema == RUN_LOG_SCHEMA:
                tables = [entry for entry in entries if run_log.is_ledger_table(entry)]
                unused_files = {table: ownership.find_unused_files(table, include_unlogged=False) for table in tables}
            else:
                tables = find_managed_tables(warehouse, run_log.read_last_run(warehouse, schema))
                unused_files = {table: ownership.find_unused_files(table, include_unlogged=True) for table in tables}
            for table, table_files in unused_files.items():
                for file in table_files:
                    file.unlink()
                if table_files:
                    self._log_paths(f"Removed {format_count(len(table_files), 'unused file')} of", [table])
                self._log_external_paths(ownership.find_external_entries(table))
            if schema != RAW_SCHEMA or include_raw:
                self._log_external_paths([entry for entry in entries if entry not in unused_files])

    def _remove_staging_areas(self) -> None:
        warehouse = self.warehouse
        staging_areas = map(warehouse.get_staging_directory, _list_studies_with_work_directory(warehouse))
        new_tables = (
            entry for entry in warehouse.get_new_table_directory().glob("*") if re.fullmatch(ownership.UUID, entry.name)
        )
        self._remove_paths([*filter(ownership.is_present, staging_areas), *new_tables])

    def _remove_paths(self, paths: list[Location]) -> None:
        for path in paths:
            files.remove_path(path)
        self._log_paths("Removed", paths)

    def _log_external_paths(self, paths: Iterable[Location]) -> None:
        self._log_paths("Left external", paths)

    def _log_paths(self, action: str, paths: Iterable[Location]) -> None:
        for path in paths:
            self.log_line(f"{action} {path.relative_to(self.warehouse.root)}")  # type: ignore[arg-type]


def _list_studies_with_work_directory(warehouse: Warehouse) -> list[str]:
    names = (entry.name for entry in warehouse.root.glob(".work/*"))
    return sorted(name for name in names if NAME_PATTERN.fullmatch(name) and is_managed_work_directory(warehouse, name))


def _check_study(warehouse: Warehouse, study: str) -> None:
    """Raise unless `study` is published, or has the work directory of an unfinished build."""
    schema = warehouse.get_schema_path(validate_name(study, "study"))
    if ownership.is_symlink(schema):
        raise NameCollisionError(f"{schema} is a symlink, so nothing was dropped; delete it or its target yourself.")
    if is_managed_work_directory(warehouse, study) or run_log.read_last_run(warehouse, study):
        return
    if ownership.is_present(schema):
        raise NameCollisionError(f"{schema} is not a study that starhouse built, so nothing was dropped.")
    studies = run_log.list_published_studies(warehouse)
    raise NotFoundError(f"There is no study {study}; there are {', '.join(studies) or 'none'}.")


def _check_dataset(warehouse: Warehouse, dataset: str) -> None:
    """Raise unless `dataset` exists and starhouse loaded it."""
    directory = warehouse.get_table_path(RAW_SCHEMA, validate_name(dataset, "dataset"))
    if not ownership.is_present(directory):
        raise NotFoundError(
            f"There is no dataset {dataset}; there are {', '.join(warehouse.list_tables(RAW_SCHEMA)) or 'none'}."
        )
    if not RawTable(directory).is_managed:
        raise NameCollisionError(f"{directory} is not a dataset that starhouse loaded, so nothing was dropped.")
