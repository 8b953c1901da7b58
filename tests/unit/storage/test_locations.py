"""Unsupported URLs are rejected, and never become local directories."""

import pytest

from starhouse import cli
from starhouse.storage.locations import parse_location


@pytest.fixture
def working_directory(s3_server, tmp_path, monkeypatch):
    """An empty current directory. `s3_server` keeps any request on loopback, should a URL be accepted by mistake."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("url", ["gs://b/w", "abfss://c@a/w", "hdfs:///w", "s3://key:hunter2@b/w", "s3://b/w*"])
def test_an_unsupported_warehouse_url_exits_1_without_printing_credentials(url, working_directory, capsys):
    assert cli.main(["run", "--warehouse", url]) == 1
    assert "hunter2" not in capsys.readouterr().err and not list(working_directory.iterdir())


@pytest.mark.parametrize("command", ["simulate s3://b/sky", "init s3://b/project", "export a.b s3://b/a.csv"])
def test_a_command_with_local_output_rejects_an_s3_url(command, working_directory, capsys):
    assert cli.main(command.split()) == 1
    assert "is not on this machine" in capsys.readouterr().err and not list(working_directory.iterdir())


def test_an_s3a_url_is_normalized_to_s3():
    assert str(parse_location("s3a://b/x/")) == "s3://b/x"
