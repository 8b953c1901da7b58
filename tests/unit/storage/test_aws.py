"""Endpoints, regions, credentials, outages and large objects. Every request goes to a server on loopback."""

import random
import time
from datetime import timedelta

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from starhouse import cli
from starhouse.ingestion import parts
from starhouse.storage import aws, delta, files
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.errors import ServiceUnavailableError, SetupError
from tests.support import aws_fixtures
from tests.support.aws_fixtures import clear_client_caches

PRIVATE_LINK_ENDPOINT = "https://bucket.vpce-0123456789abcdef0-abcdefgh.s3.us-east-1.vpce.amazonaws.com"
# S3's minimum size for all but the last part of an upload.
MIN_PART_BYTES = 5 << 20

isolated_settings = aws_fixtures.isolated_settings
proxy = aws_fixtures.proxy
other_region_bucket = aws_fixtures.other_region_bucket
login_profile_factory = aws_fixtures.login_profile_factory


def load_dataset(source, warehouse_root):
    """Run `starhouse load`, which starts no JVM, and return its exit code."""
    return cli.main(["load", str(source), "--dataset", "d", "--warehouse", str(warehouse_root)])


def read_dataset(warehouse_root):
    table = delta.open_table(Warehouse.from_location(warehouse_root).get_table_path("raw", "d"))
    return sorted(delta.scan_table(table).read_all()["x"].to_pylist())


@pytest.mark.parametrize(
    ("configured_endpoint", "expected_endpoint"),
    [
        (PRIVATE_LINK_ENDPOINT, PRIVATE_LINK_ENDPOINT),
        ("https://s3-fips.us-east-1.amazonaws.com", "https://s3-fips.us-east-1.amazonaws.com"),
        ("https://s3.us-east-1.amazonaws.com", None),
        ("", None),
    ],
)
def test_every_client_gets_a_non_default_endpoint(monkeypatch, configured_endpoint, expected_endpoint):
    """This only computes settings: without a bucket, no request is sent."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", configured_endpoint)
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "a-key-for-tests")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-secret-for-tests")
    assert aws.get_account().get_store_options().get("aws_endpoint") == expected_endpoint
    assert aws.get_delta_options().get("aws_endpoint") == expected_endpoint
    assert aws.get_hadoop_options().get("fs.s3a.endpoint") == expected_endpoint
    assert aws.get_worker_environment().get("AWS_ENDPOINT_URL") == expected_endpoint


def test_a_file_loads_from_a_bucket_in_another_region(s3, other_region_bucket):
    files.write_text(other_region_bucket / "a.csv", "x\n1\n2\n")
    assert load_dataset(other_region_bucket / "a.csv", s3) == 0
    assert read_dataset(s3) == [1, 2]
    assert aws.get_delta_options(other_region_bucket.bucket)["aws_region"] == "eu-west-1"


def test_a_login_profile_with_expired_credentials_refreshes_them_and_loads(s3, login_profile_factory):
    files.write_text(s3 / "a.csv", "x\n1\n2\n")
    login_profile_factory(timedelta(minutes=-1))
    assert load_dataset(s3 / "a.csv", s3 / "w") == 0
    assert read_dataset(s3 / "w") == [1, 2]


def test_an_expired_login_session_exits_1_and_names_the_remedy(s3, proxy, login_profile_factory, capsys):
    login_profile_factory(timedelta(minutes=-1))
    proxy.is_login_expired = True
    assert load_dataset(s3 / "a.csv", s3 / "w") == 1
    assert "aws login" in capsys.readouterr().err


def test_a_login_session_that_expires_between_requests_is_not_reported_as_an_outage(s3, proxy, login_profile_factory):
    login_profile_factory(timedelta(minutes=-1))
    aws.get_store(s3.bucket)
    proxy.is_login_expired = True
    with pytest.raises(SetupError, match="aws login"):
        (s3 / "a.csv").read_bytes()


@pytest.mark.parametrize("failing_request", ["HEAD /tests", "HEAD /tests/{key}", "GET /tests/{key}"])
def test_an_outage_while_reading_an_input_exits_75_and_keeps_the_dataset(s3, proxy, tmp_path, capsys, failing_request):
    files.write_text(s3 / "a.csv", "x\n1\n")
    files.write_text(s3 / "b.csv", "x\n2\n")
    assert load_dataset(s3 / "a.csv", tmp_path / "w") == 0
    clear_client_caches()
    proxy.is_failing = lambda method, path: f"{method} {path}" == failing_request.format(key=s3.key / "b.csv")
    assert load_dataset(s3 / "b.csv", tmp_path / "w") == 75
    assert "S3 cannot be reached" in capsys.readouterr().err
    assert read_dataset(tmp_path / "w") == [1]
    proxy.is_failing = lambda method, path: False
    assert load_dataset(s3 / "b.csv", tmp_path / "w") == 0
    assert read_dataset(tmp_path / "w") == [1, 2]


def test_an_outage_during_an_upload_is_retryable(s3, proxy):
    proxy.is_failing = lambda method, path: method == "PUT"
    with pytest.raises(ServiceUnavailableError), (s3 / "a").open("wb") as file:
        file.write(b"content")
    assert not (s3 / "a").exists()


@pytest.fixture
def small_copy_limit(proxy, monkeypatch):
    proxy.max_copy_bytes = MIN_PART_BYTES
    monkeypatch.setattr(aws, "MAX_COPY_OBJECT_BYTES", MIN_PART_BYTES)
    monkeypatch.setattr(aws, "COPY_PART_BYTES", MIN_PART_BYTES)


@pytest.mark.parametrize("byte_count", [0, MIN_PART_BYTES, MIN_PART_BYTES + 1, 2 * MIN_PART_BYTES])
def test_objects_on_both_sides_of_the_copy_limit_are_copied_exactly(s3, small_copy_limit, byte_count):
    content = random.Random(0).randbytes(byte_count)
    (s3 / "source").write_bytes(content)
    files.copy_files([(s3 / "source", s3 / "target #1")])
    assert (s3 / "target #1").read_bytes() == content


def test_a_failed_multipart_copy_leaves_no_target_and_no_parts(s3, proxy, small_copy_limit):
    (s3 / "source").write_bytes(bytes(MIN_PART_BYTES + 1))
    proxy.is_failing = lambda method, path: "partNumber=2" in path
    with pytest.raises(ServiceUnavailableError):
        files.copy_files([(s3 / "source", s3 / "target")])
    assert not (s3 / "target").exists()
    assert "Uploads" not in aws.get_client().list_multipart_uploads(Bucket=s3.bucket, Prefix=f"{s3.key}/target")


def test_a_warehouse_in_another_region_is_written_and_read(s3, other_region_bucket):
    files.write_text(s3 / "a.csv", "x\n1\n2\n")
    assert load_dataset(s3 / "a.csv", other_region_bucket / "w") == 0
    assert read_dataset(other_region_bucket / "w") == [1, 2]


@pytest.mark.parametrize("is_compacted", [False, True])
@pytest.mark.parametrize(
    ("changed_file", "content", "expected_values"),
    [("c.csv", "x\n3\n", [1, 2, 3]), ("b.csv", "x\n3\n", [1, 3]), ("c.csv", "x,y\n3,4\n", [1, 2, 3])],
)
def test_a_load_commits_after_its_first_credentials_expire(
    s3, proxy, login_profile_factory, tmp_path, monkeypatch, is_compacted, changed_file, content, expected_values
):
    inputs = tmp_path / "inputs"
    files.write_text(inputs / "a.csv", "x\n1\n")
    files.write_text(inputs / "b.csv", "x\n2\n")
    assert load_dataset(inputs, s3) == 0
    if is_compacted:
        delta.open_table(Warehouse.from_location(s3).get_table_path("raw", "d")).optimize.compact()
    files.write_text(inputs / changed_file, content)
    login_profile_factory(timedelta(minutes=-1))
    convert_file = parts.convert_file

    def convert_and_expire_credentials(*args, **kwargs):
        loaded_file = convert_file(*args, **kwargs)
        proxy.rotate_credentials()
        time.sleep(0.3)  # obstore reuses credentials for 0.1 s.
        return loaded_file

    monkeypatch.setattr(parts, "convert_file", convert_and_expire_credentials)
    assert load_dataset(inputs, s3) == 0
    assert read_dataset(s3) == expected_values


@pytest.mark.parametrize("input_name", ["a.csv", "table"])
def test_an_outage_that_starts_during_conversion_exits_75(s3, proxy, tmp_path, monkeypatch, capsys, input_name):
    files.write_text(s3 / "a.csv", "x\n1\n")
    write_deltalake(str(s3 / "table"), pa.table({"x": [1]}), storage_options=aws.get_delta_options(s3.bucket))
    file_table = parts.FileTable

    def open_file_and_start_outage(*args, **kwargs):
        proxy.is_failing = lambda method, path: method == "GET"
        return file_table(*args, **kwargs)

    monkeypatch.setattr(parts, "FileTable", open_file_and_start_outage)
    assert load_dataset(s3 / input_name, tmp_path / "w") == 75
    assert "S3 cannot be reached" in capsys.readouterr().err
    assert not list((tmp_path / "w").rglob("*.parquet"))


def test_a_missing_bucket_is_named_in_the_error(s3, tmp_path, capsys):
    files.write_text(tmp_path / "a.csv", "x\n1\n")
    assert load_dataset(tmp_path / "a.csv", "s3://absent/w") == 1
    assert "There is no bucket absent" in capsys.readouterr().err


def test_a_rejected_access_key_exits_1_and_is_not_printed(s3, tmp_path, monkeypatch, capsys):
    files.write_text(tmp_path / "a.csv", "x\n1\n")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "someone-else")
    assert load_dataset(tmp_path / "a.csv", s3) == 1
    stderr = capsys.readouterr().err
    assert "403 Forbidden" in stderr and "someone-else" not in stderr
