"""Fixtures that route the AWS clients through `S3Proxy`. Assign them in a test module to use them."""

import hashlib
import json
import threading
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from starhouse.storage import aws
from starhouse.storage.locations import parse_location
from tests.support.s3_proxy import S3Proxy


def clear_client_caches():
    """Make the next request resolve the AWS settings again."""
    for function in (aws._get_session, aws.get_client, aws.get_account, aws.get_store):
        function.cache_clear()


@pytest.fixture(autouse=True)
def isolated_settings(monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("AWS_LOGIN_CACHE_DIRECTORY", str(tmp_path))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    clear_client_caches()
    yield
    clear_client_caches()


@pytest.fixture
def proxy(s3_server, monkeypatch):
    with S3Proxy(s3_server.environment) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        monkeypatch.setattr(aws, "RETRY_TIMEOUT", timedelta(seconds=1))
        yield server
        server.shutdown()


@pytest.fixture
def other_region_bucket(proxy):
    """A new bucket outside the configured region."""
    bucket = uuid.uuid4().hex
    proxy.create_client("s3").create_bucket(Bucket=bucket)
    proxy.bucket_regions[bucket] = "eu-west-1"
    return parse_location(f"s3://{bucket}")


@pytest.fixture
def login_profile_factory(proxy, monkeypatch, tmp_path):
    """A function that replaces the keys with an `aws login` profile whose cached credentials last for `lifetime`."""

    def write_profile(lifetime):
        proxy.rotate_credentials()
        session_name = "arn:aws:iam::000000000000:user/tests"
        private_key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        expires_at = f"{datetime.now(UTC) + lifetime:%Y-%m-%dT%H:%M:%SZ}"
        token = {
            "accessToken": proxy.credentials | {"accountId": "000000000000", "expiresAt": expires_at},
            "tokenType": "aws_sigv4",
            "clientId": "tests",
            "refreshToken": "refresh-token",
            "idToken": "id-token",
            "dpopKey": private_key.decode(),
        }
        (tmp_path / f"{hashlib.sha256(session_name.encode()).hexdigest()}.json").write_text(json.dumps(token))
        (tmp_path / "config").write_text(f"[default]\nlogin_session = {session_name}\nregion = us-east-1\n")
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
        clear_client_caches()

    return write_profile
