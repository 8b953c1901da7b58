"""The backend for a Spark that is already running, through Spark Connect. It needs no Java on this machine."""

import atexit
from contextlib import suppress
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

from starhouse.spark.backends.connect_checks import configure_session, translate_connection_errors, verify_server
from starhouse.spark.backends.packaging import archive_packages
from starhouse.spark.backends.string_types import cast_to_plain_strings
from starhouse.spark.conf import build_session_conf
from starhouse.spark.options import StartOptions
from starhouse.spark.target import get_master_url
from starhouse_udfs.errors import StarhouseError

MAX_RETRIES = 5  # about 20 seconds; pyspark's default retries an unreachable server for ten minutes


class ConnectBackend:
    """Implements `Backend` with sessions on the server in STARHOUSE_MASTER."""

    def __init__(self) -> None:
        self._sessions: list[SparkSession] = []  # the root session is the first

    def check_setup(self, options: StartOptions) -> None:
        return None  # the server's capabilities are checked on connecting

    def start_session(self, options: StartOptions, scratch_directory: Path) -> SparkSession:
        self._url = get_master_url()
        self._conf = build_session_conf(options)
        self._package_archives = archive_packages(scratch_directory)
        session = self._connect(verify=True)
        atexit.register(self._release_sessions)
        self._core_count = options.resources.requested_cores or _count_executor_cores(session)
        return session

    def run_warm_up_query(self) -> None:
        return None  # the server has loaded its classes

    def create_session(self) -> SparkSession:
        self._sessions.append(session := self._sessions[0].cloneSession())  # type: ignore[attr-defined]
        return session

    def create_thread_session(self) -> SparkSession:
        # MLlib uses the thread's active session, which a new session becomes and a clone does not.
        return self._connect(verify=False)

    def count_cores(self) -> int:
        return self._core_count

    def has_shared_catalog(self) -> bool:
        return True

    def prepare_delta_rows(self, rows: DataFrame) -> DataFrame:
        return cast_to_plain_strings(rows)

    def prepare_exit_queries(self, session: SparkSession) -> None:
        session.client.disable_reattachable_execute()  # it needs a new thread, and Python starts none at exit

    def cancel_jobs(self) -> None:
        for session in self._sessions:
            session.interruptAll()

    def diagnose_error(self, error: BaseException) -> StarhouseError | None:
        return None  # a lost connection has an error condition of its own

    def _connect(self, verify: bool) -> SparkSession:
        """Open and configure a session. With `verify`, raise SetupError if the server lacks a capability."""
        from pyspark.sql.connect.client.retries import DefaultPolicy

        with translate_connection_errors(self._url):
            session = SparkSession.builder.remote(self._url).create()
            session.client.set_retry_policies([DefaultPolicy(max_retries=MAX_RETRIES)])
        try:
            (verify_server if verify else configure_session)(session, self._url, self._conf, self._package_archives)
        except StarhouseError:
            with suppress(Exception):  # the server may be unreachable
                session.stop()
            raise
        self._sessions.append(session)
        return session

    def _release_sessions(self) -> None:
        for session in self._sessions:
            with suppress(Exception):  # the server also expires an idle session
                session.client.release_session()
            session.client.close()  # at interpreter shutdown, this would wait for a thread that has exited


def _count_executor_cores(session: SparkSession) -> int:
    """Return the default parallelism, which is the number of partitions of a range."""
    return session.sql("select distinct spark_partition_id() from range(100000)").count()
