"""Configure a Spark Connect session, and check that its server has every capability that starhouse requires."""

import sysconfig
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from urllib.parse import urlsplit

from pyspark.errors import AnalysisException, ParseException, PySparkException
from pyspark.sql import SparkSession

from starhouse.spark.schema_aliases import SCHEMA_PREFIX
from starhouse_udfs.errors import ServiceUnavailableError, SetupError
from starhouse_udfs.steps import tasks

MIN_SPARK_VERSION = (4, 3)
PROBE_NAME = f"{SCHEMA_PREFIX}probe"  # unique to this process

type Probe = Callable[[SparkSession], object]


def configure_session(session: SparkSession, url: str, conf: Mapping[str, str], archives: Sequence[str]) -> None:
    """Apply the properties of `conf` that a session can change, and upload the zip files in `archives`."""
    _require_capabilities(session, url, _list_setup_steps(conf, archives))


def verify_server(session: SparkSession, url: str, conf: Mapping[str, str], archives: Sequence[str]) -> None:
    """Do what `configure_session` does, and exercise each required capability. SetupError names those that fail."""
    with translate_connection_errors(url):
        version = session.version
    if tuple(map(int, version.split(".")[:2])) < MIN_SPARK_VERSION:
        required = ".".join(map(str, MIN_SPARK_VERSION))
        raise SetupError(f"The Spark Connect server runs Spark {version}; starhouse requires {required}.")
    # Delta is checked first, since without it the catalog in `conf` would fail every other probe.
    _require_capabilities(session, url, {"Delta Lake with its SQL extension": _probe_delta})
    _require_capabilities(session, url, _list_setup_steps(conf, archives) | PROBES)


def _list_setup_steps(conf: Mapping[str, str], archives: Sequence[str]) -> dict[str, Probe]:
    return {
        "session settings": lambda session: _apply_settings(session, conf),
        "artifact uploads": lambda session: session.addArtifacts(*archives, pyfile=True),
    }


@contextmanager
def translate_connection_errors(url: str) -> Iterator[None]:
    """Raise any failure of the block as ServiceUnavailableError, naming only the host and port of `url`."""
    try:
        yield
    except Exception as error:
        # The rest of the url may hold a token, and the error may repeat it.
        raise ServiceUnavailableError(
            f"Spark Connect cannot be reached at {urlsplit(url).netloc.partition(';')[0]} "
            f"({type(error).__name__}); check STARHOUSE_MASTER, and that the server is up."
        ) from None


def _require_capabilities(session: SparkSession, url: str, probes: Mapping[str, Probe]) -> None:
    missing = []
    for capability, probe in probes.items():
        try:
            probe(session)
        except Exception as error:
            with translate_connection_errors(url):
                _ = session.version  # an outage is not a missing capability
            condition = error.getCondition() if isinstance(error, PySparkException) else None
            missing.append(f"{capability} ({condition or type(error).__name__})")
    if missing:
        raise SetupError(
            f"The Spark Connect server does not provide {', '.join(missing)}; "
            "see docs/cluster.md for what a server must allow."
        )


def _apply_settings(session: SparkSession, conf: Mapping[str, str]) -> None:
    for key, value in conf.items():
        if key.startswith("spark.hadoop.parquet."):
            session.conf.set(key.removeprefix("spark.hadoop."), value)
        elif session.conf.isModifiable(key) or key.startswith("spark.databricks.delta."):
            session.conf.set(key, value)
    session.conf.set(tasks.CORE_COUNT_KEY, 1)  # a key that Spark does not define; `configure_query` sets its value


def _probe_delta(session: SparkSession) -> None:
    """Only Delta's parser accepts this statement. Its analysis then fails, because the table does not exist."""
    try:
        session.sql(f"describe history {PROBE_NAME} limit 1")
    except AnalysisException as error:
        if isinstance(error, ParseException):
            raise


def _probe_session_cloning(session: SparkSession) -> None:
    clone = session.cloneSession()  # type: ignore[attr-defined]
    clone.client.release_session()
    clone.client.close()


def _probe_schema_creation(session: SparkSession) -> None:
    session.sql(f"create schema {PROBE_NAME}")
    session.sql(f"drop schema {PROBE_NAME}")


def _probe_global_views(session: SparkSession) -> None:
    session.range(1).createOrReplaceGlobalTempView(PROBE_NAME)
    session.catalog.dropGlobalTempView(PROBE_NAME)


def _probe_persist(session: SparkSession) -> None:
    # Sessions share the cache, which is keyed by plan, so the plan is one that no other client has.
    session.sql(f"select '{PROBE_NAME}'").persist().unpersist()


def _probe_python_udfs(session: SparkSession) -> None:
    session.range(1, numPartitions=1).mapInArrow(lambda batches: batches, "id long").collect()


PROBES: dict[str, Probe] = {
    "cloneSession": _probe_session_cloning,
    "CREATE SCHEMA": _probe_schema_creation,
    "global temporary views": _probe_global_views,
    "DataFrame.persist": _probe_persist,
    f"Arrow UDFs on Python {sysconfig.get_python_version()}": _probe_python_udfs,
}
