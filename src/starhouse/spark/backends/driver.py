"""The base class of the backends whose driver is a JVM that this process starts."""

import atexit
import logging
import signal
import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pyspark import SparkConf, SparkContext
from pyspark.sql import DataFrame, SparkSession

from starhouse.process import override_environment
from starhouse.spark import jvm
from starhouse.spark.conf import build_session_conf
from starhouse.spark.jars import resolve_jars
from starhouse.spark.options import StartOptions, is_small_input
from starhouse_udfs.errors import JvmTerminatedError, StarhouseError

CATALOG_IMPLEMENTATION = "spark.sql.catalogImplementation"
# A terminated JVM first shows as a lost connection. The operating system reports its exit within this time.
JVM_EXIT_TIMEOUT_SECONDS = 0.5
# SparkContext assigns these variables. Without them, pyspark uses the same defaults as Spark.
PYSPARK_VARIABLES = ("SPARK_AUTH_SOCKET_TIMEOUT", "SPARK_BUFFER_SIZE")


class LocalDriverBackend(ABC):
    """Implements `Backend`, but for the location of the executors, which subclasses configure."""

    def __init__(self) -> None:
        self._jvm_process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def _build_executor_conf(self, options: StartOptions, jars: list[Path], scratch_directory: Path) -> dict[str, str]:
        """Return the Spark properties that select and configure the executors."""

    @abstractmethod
    def _get_launch_environment(self) -> dict[str, str | None]:
        """Return the environment variables to override while the JVM and the SparkContext start."""

    @abstractmethod
    def _stop_session(self) -> None:
        """Release what killing the JVM would not."""

    def _get_executor_secrets(self, options: StartOptions) -> Mapping[str, str]:
        """Return environment variables for the executors that must not appear on the JVM's command line."""
        return {}

    def check_setup(self, options: StartOptions) -> None:
        jvm.find_java()
        resolve_jars(options.resources.jar_directory, options.uses_s3)

    def start_session(self, options: StartOptions, scratch_directory: Path) -> SparkSession:
        java = jvm.find_java()
        jars = resolve_jars(options.resources.jar_directory, options.uses_s3)
        conf = build_session_conf(options) | {"spark.driver.memory": options.resources.heap_size}
        if not options.uses_external_catalog:
            conf |= {CATALOG_IMPLEMENTATION: "in-memory", "spark.sql.warehouse.dir": str(scratch_directory / "default")}
        conf |= self._build_executor_conf(options, jars, scratch_directory)
        secrets = [(f"spark.executorEnv.{name}", value) for name, value in self._get_executor_secrets(options).items()]
        with override_environment(dict.fromkeys(PYSPARK_VARIABLES) | self._get_launch_environment()):
            is_small = is_small_input(options.input_bytes)
            gateway = jvm.launch_jvm(java, conf, jars, scratch_directory, is_small, options.lock_descriptors)
            self._jvm_process = gateway.proc
            SparkContext._ensure_initialized(gateway=gateway)
            interrupt_handler = signal.getsignal(signal.SIGINT)
            self._session = SparkSession(SparkContext(conf=SparkConf().setAll(secrets), gateway=gateway))
        is_main_thread = threading.current_thread() is threading.main_thread()
        if is_main_thread and interrupt_handler is not signal.default_int_handler:
            signal.signal(signal.SIGINT, interrupt_handler)  # SparkContext has replaced it
        atexit.register(self._shut_down, gateway.proc)
        return self._session

    def create_session(self) -> SparkSession:
        return self._session.newSession()

    def create_thread_session(self) -> SparkSession:
        return self.create_session()

    def count_cores(self) -> int:
        return self._session.sparkContext.defaultParallelism

    def has_shared_catalog(self) -> bool:
        return self._session.conf.get(CATALOG_IMPLEMENTATION) != "in-memory"

    def prepare_delta_rows(self, rows: DataFrame) -> DataFrame:
        return rows

    def prepare_exit_queries(self, session: SparkSession) -> None:
        return None  # py4j needs no new thread for a call

    def cancel_jobs(self) -> None:
        self._session.sparkContext.cancelAllJobs()

    def diagnose_error(self, error: BaseException) -> StarhouseError | None:
        if self._jvm_process is None:
            return None
        is_connection_error = isinstance(error, ConnectionError | EOFError) or "py4j" in type(error).__module__
        with suppress(subprocess.TimeoutExpired):
            exit_code = self._jvm_process.wait(JVM_EXIT_TIMEOUT_SECONDS if is_connection_error else 0)
            if exit_code == -signal.SIGKILL:
                return JvmTerminatedError(
                    "Spark's JVM was killed, and earlier results are untouched. The system does that when it runs "
                    "short of memory; lower the `memory` setting, or STARHOUSE_MEMORY, and run again."
                )
            return JvmTerminatedError(
                f"Spark's JVM was killed or crashed (code {exit_code}), and earlier results are untouched; run again."
            )
        return None

    def _shut_down(self, jvm_process: subprocess.Popen[bytes]) -> None:
        """Kill the JVM before Python exits. Every Delta commit is atomic, so no write has to finish."""
        self._stop_session()
        logging.disable()  # py4j would log the lost connection
        jvm_process.kill()
        jvm_process.wait()
