"""The Spark sessions of a process. A process has at most one JVM, so consecutive runs share one SessionManager."""

import logging
import threading
from contextlib import AbstractContextManager, suppress
from types import MappingProxyType

from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

from starhouse.process import SCRATCH_DIRECTORIES, SPARK_STARTUP_LOCK, silence_loggers
from starhouse.spark.backends import Backend
from starhouse.spark.backends.cluster import ClusterBackend
from starhouse.spark.backends.connect import ConnectBackend
from starhouse.spark.backends.embedded import EmbeddedBackend
from starhouse.spark.catalog import CatalogState
from starhouse.spark.conf import QueryHints, build_query_conf
from starhouse.spark.options import SMALL_INPUT_BYTES, StartOptions, is_small_input
from starhouse.spark.target import Target
from starhouse_udfs.steps import tasks

# pyspark logs to these each query error that it also raises.
QUERY_ERROR_LOGGERS = ("SQLQueryContextLogger", "DataFrameQueryContextLogger")


class SessionManager:
    """Starts a backend's Spark on first use, and creates and configures its sessions."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.catalog_state = CatalogState(backend)
        self._root_session: SparkSession | None = None
        self._is_small_study = False
        self._thread_state = threading.local()
        # Each is acquired once and never released, so that its background task runs once in a process.
        self._start_requested = threading.Lock()
        self._workers_requested = threading.Lock()

    def get_session(self, options: StartOptions) -> SparkSession:
        """Return the root session, starting Spark with `options` if it is not running."""
        with SPARK_STARTUP_LOCK:
            if self._root_session is None:
                self._is_small_study = is_small_input(options.input_bytes)
                scratch_directory = SCRATCH_DIRECTORIES.create_directory(options.resources.scratch_directory)
                session = self.backend.start_session(options, scratch_directory)
                self.configure_query(session, SMALL_INPUT_BYTES if options.input_bytes is None else options.input_bytes)
                self._root_session = session
            return self._root_session

    def silence_error_logs(self) -> AbstractContextManager[None]:
        """Return a context manager that drops the log records in which pyspark and py4j repeat their exceptions."""
        # `logging.getLogger` would create these with a class that rejects pyspark's arguments.
        return silence_loggers([*map(PySparkLogger.getLogger, QUERY_ERROR_LOGGERS), logging.getLogger("py4j")])

    def get_thread_session(self) -> SparkSession:
        """Return the calling thread's session, whose configuration and temporary views no other thread sees."""
        if not hasattr(self._thread_state, "session"):
            self._thread_state.session = self.backend.create_thread_session()
        return self._thread_state.session

    def configure_query(self, session: SparkSession, input_bytes: int, hints: QueryHints | None = None) -> None:
        """Configure `session` for a query that reads `input_bytes` on disk. `hints` is None for a user's query."""
        core_count = self.backend.count_cores()
        session.conf.set(tasks.CORE_COUNT_KEY, core_count)
        for key, value in build_query_conf(input_bytes, core_count, hints, self._is_small_study).items():
            session.conf.set(key, value)

    @property
    def is_start_requested(self) -> bool:
        """Whether `start_in_background` has been called."""
        return self._start_requested.locked()

    def start_in_background(self, options: StartOptions) -> None:
        """Start Spark and warm it up in a thread, while the caller loads files and parses the dbt project."""

        def start_spark() -> None:
            with suppress(Exception):  # the build will encounter the same failure, and report it
                self.get_session(options)
                if threading.main_thread().is_alive():  # it has exited if an input was rejected
                    self.backend.run_warm_up_query()

        if self._start_requested.acquire(blocking=False):
            threading.Thread(target=start_spark).start()

    def start_python_workers(self, options: StartOptions) -> None:
        """Make Spark start its Python workers in a thread, while the caller builds SQL models."""

        def run_python_task() -> None:
            with suppress(Exception):  # as in `start_in_background`
                rows = self.get_session(options).range(1, numPartitions=1)
                rows.mapInArrow(iter, rows.schema).count()

        if self._workers_requested.acquire(blocking=False):
            threading.Thread(target=run_python_task).start()


SESSION_MANAGERS = MappingProxyType(
    {
        Target.EMBEDDED: SessionManager(EmbeddedBackend()),
        Target.CLUSTER: SessionManager(ClusterBackend()),
        Target.CONNECT: SessionManager(ConnectBackend()),
    }
)
