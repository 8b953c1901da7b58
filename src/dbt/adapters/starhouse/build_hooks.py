"""Build and publish a study's tables between the project's two hooks, so that plain dbt is as atomic as the CLI."""

import threading
from collections.abc import Sequence
from typing import Any, NoReturn

from dbt.adapters.base import available
from dbt.adapters.starhouse import checkpoints, configs, passed_test_cache
from dbt.adapters.starhouse.base import WRITING_COMMANDS, BaseStarhouseAdapter
from dbt.adapters.starhouse.dbt_internals import FAILED_STATUSES, is_dry_run
from dbt.adapters.starhouse.executor import import_in_background
from dbt_common.invocation import get_invocation_id

from starhouse.pipeline import builds, datasets, inputs
from starhouse.spark import mart_registration
from starhouse.spark.catalog import TableDirectories
from starhouse_udfs.errors import ConfigurationError, QualityGateError

BUILT_RESOURCE_TYPES = ("model", "seed", "snapshot")


class BuildHooksMixin(BaseStarhouseAdapter):
    """The methods that the on-run-start and on-run-end hooks and the `study_table` materialization call."""

    def __init__(self, config: Any, mp_context: Any) -> None:
        super().__init__(config, mp_context)
        self._build: builds.Build | None = None
        self._checkpoint = checkpoints.Checkpoint()  # empty unless this command resumes a build
        self._ingestion_lock = threading.Lock()
        self._is_input_ingested = False

    def _prepare_command(self) -> None:
        super()._prepare_command()
        if command := self._failed_command:
            directory = self._warehouse.get_work_directory(self._settings["study"])
            self._checkpoint = checkpoints.read_checkpoint(directory, command.invocation_id)
            if self._checkpoint.invocation_id and not command.failed_nodes:  # dbt would run no hook, and succeed
                self._reject_retry("it failed while publishing")

    @available.parse_none
    def start_run(self, selected: Sequence[str]) -> None:
        """Validate the `selected` nodes and, if the command builds any of the study's tables, open a staging area."""
        if self._command not in WRITING_COMMANDS:
            return
        graph, study = self._graph, self._settings["study"]
        nodes = [graph.nodes[key] for key in selected if key.startswith(BUILT_RESOURCE_TYPES) and key in graph.nodes]
        with self.report_errors():
            for node in nodes:
                configs.validate_config(node, graph.manifest, study, self._warehouse.is_remote)
            if self.config.args.defer:
                self._check_deferral(nodes)
            is_resumed = bool(self._checkpoint.invocation_id)
            if (command := self._failed_command) and not is_resumed and command.succeeded_nodes & graph.tables.keys():
                self._reject_retry(f"the staging area of the study {study} no longer holds its tables")
            if not is_resumed and graph.tables.keys().isdisjoint(selected):
                return
            if schema := self._settings["catalog_schema"]:
                mart_registration.check_catalog(self.executor.catalog, schema)
            for dataset, file in self._auxiliary_files.items():
                datasets.load_auxiliary_file(self._warehouse, file, dataset)
            is_full_build = graph.tables.keys() <= set(selected) and not is_dry_run()
            resume = is_full_build or is_resumed
            if not is_resumed:
                checkpoints.delete_checkpoint(self._warehouse.get_work_directory(study))
            self._build = builds.Build(
                self._warehouse, self._settings, get_invocation_id(), self._command, graph.get_table_lineage(), resume
            )
            self._build.run.rebuilt_tables += self._checkpoint.rebuilt_tables
            self._use_table_directories(
                TableDirectories(self._warehouse, study, self._build.staging_area.table_directories)
            )
            self._check_succeeded_tables()
        # A first build will need these, and Python can load them while the JVM builds the first tables.
        if is_full_build and not self._build.previous_run:
            if any(node.config.meta.get("is_gate") for node in graph.tables.values()):
                import_in_background("starhouse_udfs.steps.quality")
            self.context.sessions.start_python_workers(self.context.start_options)

    def _check_succeeded_tables(self) -> None:
        """Raise if a table that `dbt retry` skips is out of date, as it would be published beside newer ones."""
        for node in filter(None, map(self._graph.tables.get, self._checkpoint.succeeded_tables)):
            stored = builds.read_stored_fingerprint(self._table_directories((node.schema, node.alias)))
            if not stored or self._graph.compute_fingerprint(node, self._table_directories) not in (stored, None):
                self._reject_retry(f"the code, settings or input of {node.name} changed after it was built")

    def _reject_retry(self, cause: str) -> NoReturn:
        raise ConfigurationError(f"dbt retry cannot resume the build, as {cause}; run dbt {self._command} again.")

    def _check_deferral(self, nodes: Sequence[Any]) -> None:
        """Raise if --defer would give a starhouse model another study's table, built under other settings."""
        study = self._settings["study"]
        local_tables = {node.alias for node in nodes if node.unique_id in self._graph.tables}
        if not self.config.args.favor_state:
            local_tables.update(self._warehouse.list_tables(study))
        for node in nodes:
            if deferred_tables := self._graph.find_required_tables(node) - local_tables:
                raise ConfigurationError(
                    f"--defer is not supported for {node.name}, which requires {min(deferred_tables)} in the study "
                    f"{study}; select +{node.name}, or exclude {node.name}."
                )

    @available.parse_none
    def end_run(self, results: Sequence[Any]) -> None:
        """Publish the staged tables if every node in `results` succeeded, and record the run in either case."""
        if not self._build:
            return
        failed = sorted((r for r in results if r.status in FAILED_STATUSES), key=lambda r: r.status == "skipped")
        succeeded = (r.node.unique_id for r in results if r.status not in FAILED_STATUSES)
        tables, directory = self._graph.tables, self._warehouse.get_work_directory(self._build.study)
        checkpoint = checkpoints.Checkpoint(
            get_invocation_id(),
            [key for key in (*self._checkpoint.succeeded_tables, *succeeded) if key in tables],
            self._build.run.rebuilt_tables,
        )
        with self.report_errors():
            if failed or not results:  # after a failed on-run-start hook, dbt passes no results
                message = f"{failed[0].node.name}: {failed[0].message}" if failed else "An on-run-start hook failed."
                self._build.abort_run("failed", message)
                checkpoints.write_checkpoint(directory, checkpoint)
                return
            checkpoints.write_checkpoint(directory, checkpoint)  # it remains if publishing fails
            if is_dry_run():
                self._build.abort_run("empty")
            else:
                passed_tests = (r.node for r in results if r.node.resource_type == "test" and r.failures == 0)
                fingerprints = (
                    self._graph.compute_test_fingerprint(node.unique_id, self._table_directories)
                    for node in passed_tests
                )
                passed_test_cache.write_fingerprints(directory, filter(None, fingerprints))
                self._build.publish_tables({tables[key].alias for key in checkpoint.succeeded_tables})
            checkpoints.delete_checkpoint(directory)
            self._use_table_directories(TableDirectories(self._warehouse))
            if (schema := self._settings["catalog_schema"]) and not is_dry_run():
                mart_registration.register_marts(
                    self.executor.catalog.spark, self._warehouse, self._build.study, schema
                )

    @available.parse_none
    def get_cached_test_status(self, unique_id: str) -> Any:
        """Return the result of a test that has passed on the same tables, or None if the test must run."""
        with self.report_errors():
            cached = (
                passed_test_cache.read_fingerprints(self._warehouse.get_work_directory(self._build.study))
                if self._build
                else []
            )
            has_passed = cached and self._graph.compute_test_fingerprint(unique_id, self._table_directories) in cached
        return passed_test_cache.NO_FAILURES if has_passed else None

    @available.parse_none
    def ingest_input_model(self, model: Any) -> None:
        """Load the rows of the relation `model` into the study's dataset, once in each build."""
        with self._ingestion_lock, self.report_errors():
            if model.is_cte:
                raise ConfigurationError("input_model is ephemeral; make it a view or a table.")
            if self._build and not self._is_input_ingested:
                inputs.load_rows(self.context, self.executor.execute_sql(f"select * from {model}"), self._settings)
                self._build.record_dataset_version()
                self._is_input_ingested = True

    @available.parse_none
    def build_table(self, unique_id: str, full_refresh: bool) -> str:
        """Write a `study_table` model to the staging area unless its fingerprint is unchanged; return the status."""
        node = self._graph.tables[unique_id]
        with self.report_errors():
            if not self._build:
                raise ConfigurationError("The study's build did not start; see the error of the on-run-start hook.")
            fingerprint = self._graph.compute_fingerprint(node, self._table_directories)
            stored = builds.read_stored_fingerprint(self._build.staging_area.table_directories[node.alias])
            if not full_refresh and fingerprint and fingerprint == stored:
                return "unchanged"
            try:
                rows, _ = self.executor.plan_model(node)
            except QualityGateError as error:
                self._build.quality_failures += error.findings
                raise
            self._build.write_table(
                rows, node.alias, fingerprint or get_invocation_id(), node.config.get("partition_by")
            )
        return "built"
