"""The state that every part of the adapter shares: the run context, the settings, the graph and the executor."""

import atexit
import gc
import logging
import threading
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any

from dbt.adapters.spark import SparkAdapter
from dbt.adapters.starhouse import dbt_internals
from dbt.adapters.starhouse.connections import StarhouseConnectionManager, report_errors
from dbt.adapters.starhouse.executor import StatementExecutor
from dbt.adapters.starhouse.graph import ModelGraph

from starhouse import settings
from starhouse.config import project
from starhouse.pipeline import preparation
from starhouse.pipeline.context import RunContext, get_active_context
from starhouse.process import defer_garbage_collection, override_log_level
from starhouse.spark import interrupts
from starhouse.spark.catalog import TableDirectories
from starhouse.spark.target import resolve_target
from starhouse.storage.warehouse import Warehouse

WRITING_COMMANDS = ("run", "build", "seed", "snapshot", "run-operation")
# The profile's schema that stands for the study that the setting `study` names.
PLACEHOLDER_SCHEMA = "study"


class BaseStarhouseAdapter(SparkAdapter):
    """Connects dbt's life cycle to `starhouse.pipeline`. The constructor touches neither the warehouse nor Spark."""

    ConnectionManager = StarhouseConnectionManager

    def __init__(self, config: Any, mp_context: Any) -> None:
        super().__init__(config, mp_context)
        self._invocation = dbt_internals.Invocation()
        self._command = self._invocation.command
        self.context = get_active_context() or RunContext(
            Warehouse.from_location(), resolve_target(config.credentials.cluster_mode)
        )
        self._warehouse = self.context.warehouse
        self._table_directories = TableDirectories(self._warehouse)
        self._settings = settings.defaults() | {"dataset": settings.SAMPLE_NAME}
        self._auxiliary_files: dict[str, str] = {}
        self._failed_command: dbt_internals.FailedCommand | None = None
        self._executor: StatementExecutor | None = None
        self._executor_lock = threading.Lock()
        self._invocation.hold_until_exit(self.context.exit_stack)
        if self._invocation.owns_process:
            self._invocation.hold_until_exit(interrupts.exit_on_interrupt(unwind=False))
            atexit.register(gc.freeze)  # the objects of the parser need not be collected at exit

    def set_macro_context_generator(self, macro_context_generator: Any) -> None:
        """Prepare the command. dbt calls this once, after the constructor and before it parses the project."""
        super().set_macro_context_generator(macro_context_generator)
        with self.report_errors():
            self._prepare_command()
        if self._is_user_project:
            dbt_internals.add_package(self.config, project.PACKAGE_NAME, project.get_project_directory())

    def report_errors(self) -> AbstractContextManager[None]:
        """Return a context manager that raises any failure in the form that dbt prints as one line."""
        return report_errors(self.context)

    @property
    def executor(self) -> StatementExecutor:
        """The statement executor. The first access starts Spark."""
        with self._executor_lock, self.report_errors():
            if self._executor is None:
                self._executor = StatementExecutor(
                    self.context.sessions,
                    self.context.open_catalog(self._table_directories),
                    lambda: self._graph,
                    self.config.credentials.server_side_parameters,
                )
            return self._executor

    def cancel_open_connections(self) -> list[str]:
        """Cancel the running queries, after an interrupt that does not end the process, such as a notebook's."""
        if self._executor:
            self.context.sessions.backend.cancel_jobs()
        return []

    @property
    def _is_user_project(self) -> bool:
        return self.config.project_name != project.PACKAGE_NAME

    @cached_property
    def _graph(self) -> ModelGraph:
        return ModelGraph(self.config, self.get_macro_resolver())  # after parsing, this is the whole manifest

    def _prepare_command(self) -> None:
        """Resolve the study's settings, and give dbt the vars and the schema to parse the project with."""
        config = self.config
        if self._command == "retry":
            self._failed_command = self._invocation.restore_failed_command(config)
            self._command = self._failed_command.name
        schema = config.credentials.schema
        study = preparation.configure_study(
            self.context,
            Path(config.project_root),
            config.cli_vars,
            profile_study=None if schema == PLACEHOLDER_SCHEMA else schema,
            begin_writing=self._begin_writing if self._command in WRITING_COMMANDS else None,
        )
        self._settings, self._auxiliary_files = study.settings, study.auxiliary_files
        config.credentials.schema, config.cli_vars = study.settings["study"], study.dbt_vars

    def _begin_writing(self) -> None:
        self._invocation.hold_until_exit(self._warehouse.acquire_write_lock())
        self._invocation.hold_until_exit(defer_garbage_collection())
        # The quality gates report their own findings.
        self._invocation.hold_until_exit(override_log_level("great_expectations", logging.CRITICAL))
        preparation.prepare_dbt_build(self.context, always_start_spark=self._is_user_project)

    def _use_table_directories(self, directories: TableDirectories) -> None:
        """Make later statements read each table from `directories`."""
        self._table_directories = directories
        if self._executor:
            self._executor.catalog = self._executor.catalog.replace_directories(directories)
