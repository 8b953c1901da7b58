"""One build of a study: write its tables to a staging area, then publish them and record the run."""

from collections.abc import Collection, Mapping
from typing import Any

from pyspark.sql import DataFrame

from starhouse import ingestion
from starhouse.pipeline import datasets, ownership, run_log
from starhouse.pipeline.table_writer import overwrite_table
from starhouse.settings import select_result_settings
from starhouse.storage import delta, files, publishing
from starhouse.storage.locations import Location
from starhouse.storage.ownership import FINGERPRINT_PREFIX, get_fingerprint
from starhouse.storage.warehouse import RAW_SCHEMA, Warehouse
from starhouse_udfs.errors import StorageError


class Build:
    """A build in progress. The caller holds the write lock until it is published or aborted.

    `lineage` maps each of the study's tables to all the tables upstream of it. With `resume`, the staging area of an
    unfinished build is reused, which is safe only if every table's fingerprint will be checked.
    """

    def __init__(
        self,
        warehouse: Warehouse,
        settings: Mapping[str, Any],
        run_id: str,
        command: str,
        lineage: Mapping[str, Collection[str]],
        resume: bool,
    ) -> None:
        self.warehouse, self.study, self.lineage = warehouse, settings["study"], lineage
        self.run = run_log.Run(run_id, self.study, settings["dataset"], command, select_result_settings(settings))
        self.quality_failures: list[dict[str, str]] = []
        run_log.recover_pending_run(warehouse, self.study)
        self.previous_run = run_log.read_last_run(warehouse, self.study)
        if self.previous_run and self.previous_run.format_version > run_log.FORMAT_VERSION:
            raise StorageError(
                f"The study {self.study} was built by a newer starhouse, in format {self.previous_run.format_version}; "
                "upgrade this installation."
            )
        ownership.check_tables(warehouse, self.study, lineage, self.previous_run)
        ingestion.recover_datasets(warehouse)
        if not settings["input_model"]:  # its rows are loaded later, once the model is built
            datasets.ensure_dataset(warehouse, self.run.dataset)
        self.record_dataset_version()
        self.staging_area = publishing.open_staging_area(warehouse, self.study, lineage, resume)

    def record_dataset_version(self) -> None:
        """Record the dataset's current version as the one that this build reads."""
        self.run.dataset_version = delta.get_data_version(self.warehouse.get_table_path(RAW_SCHEMA, self.run.dataset))

    def write_table(self, rows: DataFrame, table: str, fingerprint: str, partition_by: str | list[str] | None) -> None:
        """Replace `table` in the staging area by `rows`, in a commit that stores `fingerprint`."""
        with self.staging_area.write_table(table) as directory:
            overwrite_table(rows, directory, FINGERPRINT_PREFIX + fingerprint, partition_by)
        self.run.rebuilt_tables.append(table)

    def publish_tables(self, selected: Collection[str]) -> None:
        """Publish the staging area and record the run. It is partial unless `selected` has all the study's tables."""
        # Another tool may have created a table under one of the new names during the build.
        new_tables = set(self.lineage).difference(self.previous_run.table_versions if self.previous_run else ())
        ownership.check_tables(self.warehouse, self.study, new_tables, self.previous_run)
        self.run.table_versions = dict(self.staging_area.get_table_versions())
        unselected_tables = set(self.lineage) - set(selected)
        self.run.status = "partial" if unselected_tables else "complete"
        self.run.stale_tables = [table for table in self.run.table_versions if self._is_stale(table, unselected_tables)]
        self.run.finished_at = run_log.get_utc_timestamp()
        run_log.write_pending_run(self.warehouse, self.run)
        self.staging_area.publish_tables(self.run.run_id, self._find_obsolete_tables())
        run_log.recover_pending_run(self.warehouse, self.study)

    def abort_run(self, status: str, message: str = "") -> None:
        """Record the run with `status` ("failed" or "empty") and `message`, and publish nothing.

        After a failure the staging area is kept, so that the next build can resume it.
        """
        if status == "empty":
            files.remove_path(self.warehouse.get_staging_directory(self.study))
        self.run.status, self.run.message, self.run.finished_at = status, message, run_log.get_utc_timestamp()
        run_log.record_run(self.warehouse, self.run, self.quality_failures)

    def _find_obsolete_tables(self) -> list[str]:
        """Return the published tables of steps that are now disabled, except those that another tool wrote last."""
        tables = ownership.find_managed_tables(self.warehouse, self.previous_run, exclude=self.lineage)
        return [
            table.name for table in tables if read_stored_fingerprint(table) or not delta.find_last_data_commit(table)
        ]

    def _is_stale(self, table: str, unselected_tables: Collection[str]) -> bool:
        """Return whether `table`, or a table upstream of it, is out of date and was not selected for this build."""
        last_run = self.previous_run
        inputs = (self.run.settings, self.run.dataset_version)
        has_same_inputs = last_run and (last_run.settings, last_run.dataset_version) == inputs
        return any(
            not (last_run and has_same_inputs)
            or name in last_run.stale_tables
            or not set(self.lineage[name]).isdisjoint(self.run.rebuilt_tables)
            for name in (table, *self.lineage[table])
            if name in unselected_tables
        )


def read_stored_fingerprint(table: Location) -> str | None:
    """Return the fingerprint in the last commit that changed the rows of `table`, or None if another tool made it."""
    return get_fingerprint(delta.find_last_data_commit(table))
