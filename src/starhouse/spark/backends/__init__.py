"""The three ways to run Spark, behind one protocol: embedded, on a cluster, and through Spark Connect."""

from pathlib import Path
from typing import Protocol

from pyspark.sql import DataFrame, SparkSession

from starhouse.spark.options import StartOptions
from starhouse_udfs.errors import StarhouseError


class Backend(Protocol):
    """The operations that differ by target. All but the first two require `start_session` to have returned."""

    def check_setup(self, options: StartOptions) -> None:
        """Raise a StarhouseError if a prerequisite of `start_session` is missing. Downloads any missing JARs."""

    def start_session(self, options: StartOptions, scratch_directory: Path) -> SparkSession:
        """Start Spark or connect to it, and return the root session. It is shut down when the process exits."""

    def run_warm_up_query(self) -> None:
        """Do the initialisation that would otherwise delay the first query, if that is cheap and has no effect."""

    def create_session(self) -> SparkSession:
        """Return a new session on the same Spark, with its own configuration and temporary views."""

    def create_thread_session(self) -> SparkSession:
        """Return a session like `create_session`, in which the calling thread can also use MLlib."""

    def count_cores(self) -> int:
        """Return the number of tasks that the executors run concurrently."""

    def has_shared_catalog(self) -> bool:
        """Return whether other processes see the tables in the session's catalog."""

    def prepare_delta_rows(self, rows: DataFrame) -> DataFrame:
        """Return `rows` with column types that every Delta reader supports."""

    def prepare_exit_queries(self, session: SparkSession) -> None:
        """Allow `session` to run queries from an `atexit` handler."""

    def cancel_jobs(self) -> None:
        """Cancel every running query of this process."""

    def diagnose_error(self, error: BaseException) -> StarhouseError | None:
        """Return the error to report instead of `error` if the backend itself has failed, and otherwise None."""
