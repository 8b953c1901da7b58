"""The checks on connecting to Spark Connect, against a mock session. The S3 studies run them on a real server."""

import os
import subprocess
import sys
from operator import attrgetter
from unittest.mock import MagicMock, PropertyMock

import pytest
from pyspark.errors import AnalysisException, ParseException

from starhouse.spark.backends import connect
from starhouse.spark.machine import MachineResources
from starhouse.spark.options import StartOptions
from starhouse_udfs.errors import ServiceUnavailableError, SetupError
from tests.support import servers

ADDRESS = "sc://127.0.0.1:1/;token=secret-token"


@pytest.fixture
def session(monkeypatch):
    session_class = MagicMock()
    monkeypatch.setattr(connect, "SparkSession", session_class)
    monkeypatch.setattr(connect, "archive_packages", lambda directory: ["code.zip"])
    monkeypatch.setenv("STARHOUSE_MASTER", ADDRESS)
    session = session_class.builder.remote.return_value.create.return_value
    session.version = "4.3.0"
    return session


def start_backend():
    backend = connect.ConnectBackend()
    backend.start_session(StartOptions(MachineResources.from_settings({"cores": 2})), scratch_directory=None)
    return backend


@pytest.mark.parametrize(
    ("rejected_method", "expected_capability"),
    [
        ("conf.set", "session settings"),
        ("addArtifacts", "artifact uploads"),
        ("cloneSession", "cloneSession"),
        ("range.return_value.createOrReplaceGlobalTempView", "global temporary views"),
        ("sql.return_value.persist", "DataFrame.persist"),
        ("range.return_value.mapInArrow", "Arrow UDFs on Python {}.{}".format(*sys.version_info)),
    ],
)
def test_a_rejected_call_names_only_its_capability(session, rejected_method, expected_capability):
    attrgetter(rejected_method)(session).side_effect = RuntimeError(ADDRESS)
    with pytest.raises(SetupError) as raised:
        start_backend()
    assert f"does not provide {expected_capability} (RuntimeError);" in str(raised.value)
    assert "secret-token" not in str(raised.value)
    session.stop.assert_called_once()


def test_several_missing_capabilities_are_named_together(session):
    session.sql.side_effect = AnalysisException("not supported")
    with pytest.raises(SetupError, match=r"provide CREATE SCHEMA \(\w+\), DataFrame.persist \(\w+\);"):
        start_backend()


def test_a_server_that_cannot_parse_delta_sql_is_rejected(session):
    session.sql.side_effect = ParseException("syntax error")
    with pytest.raises(SetupError, match="provide Delta Lake"):
        start_backend()


def test_an_older_spark_is_rejected(session):
    session.version = "4.1.2"
    with pytest.raises(SetupError, match=r"runs Spark 4\.1\.2; starhouse requires 4\.3"):
        start_backend()


def test_an_outage_during_the_checks_is_retryable(session):
    type(session).version = PropertyMock(side_effect=["4.3.0", ConnectionError])
    session.cloneSession.side_effect = ConnectionError
    with pytest.raises(ServiceUnavailableError):
        start_backend()


def test_a_later_session_is_configured_without_probes(session):
    backend = start_backend()
    session.reset_mock()
    assert backend.create_thread_session() is session
    session.conf.set.assert_any_call("spark.sql.ansi.enabled", "true")
    session.addArtifacts.assert_called_once_with("code.zip", pyfile=True)
    session.sql.assert_not_called()


def test_an_unreachable_server_exits_75_without_printing_the_token(tmp_path):
    program = (
        "from starhouse import cli; from starhouse.spark.backends import connect; connect.MAX_RETRIES = 0; "
        "raise SystemExit(cli.main(['run']))"
    )
    host = f"127.0.0.1:{servers.find_free_port()}"
    environment = os.environ | {"STARHOUSE_MASTER": f"sc://{host}/;token=secret-token"}
    result = subprocess.run(
        [sys.executable, "-c", program], env=environment, cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 75, result.stderr
    assert f"Spark Connect cannot be reached at {host}" in result.stderr
    assert "secret-token" not in result.stderr
