"""AWS settings, resolved by botocore as the AWS CLI resolves them, and converted for each S3 client library."""

import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from typing import Any

from starhouse_udfs.errors import ServiceError, ServiceUnavailableError, SetupError, StarhouseError

# A request is retried for this long, so that a build survives a short outage.
RETRY_TIMEOUT = timedelta(seconds=45)
# The longest delay between two attempts.
MAX_BACKOFF = timedelta(seconds=1)
# This exceeds the number of attempts that fit in RETRY_TIMEOUT, so the timeout is the effective limit.
MAX_RETRIES = 200
# The timeout of one request, which must cover a whole download.
REQUEST_TIMEOUT = timedelta(minutes=30)
# botocore blocks to refresh temporary credentials that expire sooner than this.
MIN_CREDENTIAL_LIFETIME = timedelta(minutes=1)
# S3's size limit for one CopyObject request.
MAX_COPY_OBJECT_BYTES = 5 * 10**9
# The size of one UploadPartCopy request. An upload has at most 10,000 parts.
COPY_PART_BYTES = 1 << 30
# The public endpoints, which each client derives from the bucket's region. Any other is passed on unchanged.
DEFAULT_ENDPOINT = re.compile(r"https://s3(\.[a-z0-9-]+)?\.amazonaws\.com/?")
CREDENTIAL_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


class _SharedSession:
    """The botocore session that all clients use, and the credentials that it has issued."""

    def __init__(self) -> None:
        self.lock = threading.Lock()  # A botocore session is not thread-safe, though its clients are.
        self.issued_credentials: set[str] = set()  # for `redact_credentials`

    @cached_property
    def botocore_session(self) -> Any:
        from botocore.session import Session

        session = Session()
        # botocore reads only AWS_DEFAULT_REGION, whereas the AWS CLI and the other SDKs prefer AWS_REGION.
        if region := os.environ.get("AWS_REGION"):
            session.set_config_variable("region", region)
        return session


@dataclass(frozen=True)
class Account:
    """The region, endpoint and credentials for requests to one bucket."""

    region: str
    endpoint: str | None  # None for Amazon's public endpoint in `region`
    credentials: Any  # None for unsigned requests, which a public bucket accepts

    def get_store_options(self) -> dict[str, str]:
        """Return the settings under the keys of Rust's object_store, which both obstore and deltalake use."""
        options = {"aws_region": self.region, "aws_skip_signature": str(not self.credentials).lower()}
        return options | ({"aws_endpoint": self.endpoint} if self.endpoint else {})

    def get_credentials(self) -> dict[str, Any]:
        """Return the current credentials in obstore's form, refreshing them if they are about to expire."""
        if not self.credentials:
            return {}
        with _translate_credential_errors():
            keys = self.credentials.get_frozen_credentials()
        _get_session().issued_credentials.update(filter(None, keys[:3]))
        credentials = {"access_key_id": keys.access_key, "secret_access_key": keys.secret_key, "token": keys.token}
        return credentials | {"expires_at": datetime.now(UTC) + MIN_CREDENTIAL_LIFETIME}


@cache
def _get_session() -> _SharedSession:
    return _SharedSession()


@cache
def get_client(region: str | None = None) -> Any:
    """Return botocore's S3 client for `region`, by default the configured one. `send_request` adds the retries."""
    from botocore import UNSIGNED
    from botocore.config import Config

    with _get_session().lock, _translate_credential_errors():
        session = _get_session().botocore_session
        signature_version = None if session.get_credentials() else UNSIGNED
        config = Config(signature_version=signature_version, retries={"total_max_attempts": 1})
        return session.create_client("s3", region_name=region, config=config)


@cache
def get_account(bucket: str | None = None) -> Account:
    """Return the settings for requests to `bucket`. Without one, the region is the configured one."""
    meta = get_client(_find_region(bucket) if bucket else None).meta
    endpoint = None if DEFAULT_ENDPOINT.fullmatch(meta.endpoint_url) else meta.endpoint_url
    credentials = _get_session().botocore_session.get_credentials()
    return Account(meta.region_name.replace("aws-global", "us-east-1"), endpoint, credentials)


def _find_region(bucket: str) -> str | None:
    """Return the region of `bucket`, or None if the server reports none.

    Amazon's S3 includes it in a HeadBucket response from any region, even if it denies access.
    """
    get_account().get_credentials()  # This raises SetupError for expired credentials, before they sign a request.
    response = _send_with_retries(get_client(), "head_bucket", Bucket=bucket)
    return response["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region") or None


@cache
def get_store(bucket: str) -> Any:
    """Return obstore's S3Store for `bucket`, which retries requests and refreshes its credentials."""
    from obstore.store import S3Store

    account = get_account(bucket)
    settings: Any = account.get_store_options()
    return S3Store(
        bucket,
        config=settings,
        client_options={"allow_http": True, "timeout": REQUEST_TIMEOUT},
        retry_config={
            "max_retries": MAX_RETRIES,
            "retry_timeout": RETRY_TIMEOUT,
            "backoff": {"max_backoff": MAX_BACKOFF},
        },
        credential_provider=account.get_credentials if account.credentials else None,  # type: ignore[arg-type]
    )


def get_delta_options(bucket: str | None = None) -> dict[str, str]:
    """Return deltalake's `storage_options` for `bucket`. A DeltaTable never refreshes the credentials in them."""
    account = get_account(bucket)
    return account.get_store_options() | {
        "allow_http": "true",
        "max_retries": str(MAX_RETRIES),
        "retry_timeout": f"{RETRY_TIMEOUT.seconds}s",
        "backoff_config.max_backoff": f"{MAX_BACKOFF.seconds}s",
        **{f"aws_{name}": value for name, value in account.get_credentials().items() if isinstance(value, str)},
    }


def get_hadoop_options() -> dict[str, str]:
    """Return the Hadoop options for S3A, which resolves credentials by itself and follows region redirects."""
    options = {"fs.s3a.endpoint.region": get_account().region, "fs.s3a.cross.region.access.enabled": "true"}
    if endpoint := get_account().endpoint:
        options |= {"fs.s3a.endpoint": endpoint, "fs.s3a.path.style.access": "true"}
    return options


def get_worker_environment() -> dict[str, str]:
    """Return the AWS environment variables for Python workers on other machines.

    Credentials are included only if they come from environment variables, because those of a role would expire.
    """
    variables = {name: os.environ.get(name) for name in (*CREDENTIAL_VARIABLES, "AWS_EC2_METADATA_DISABLED")}
    variables |= {"AWS_REGION": get_account().region, "AWS_ENDPOINT_URL": get_account().endpoint}
    return {name: value for name, value in variables.items() if value}


def redact_credentials(text: str) -> str:
    """Return `text` with each AWS key or token replaced by asterisks. A server's error response may quote one."""
    for secret in filter(None, {*_get_session().issued_credentials, *map(os.environ.get, CREDENTIAL_VARIABLES)}):
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
    return text


def send_request(bucket: str, key: str, operation: str, **parameters: Any) -> dict[str, Any]:
    """Call a botocore `operation` that obstore lacks on one object, and return the response."""
    response = _send_with_retries(
        get_client(get_account(bucket).region), operation, Bucket=bucket, Key=key, **parameters
    )
    if "Error" in response:
        raise make_rejection_error(f"s3://{bucket}/{key}", response["Error"]["Code"])
    return response


def copy_in_parts(bucket: str, source_key: str, target_key: str, byte_count: int) -> None:
    """Copy an object of any size on the server. The target appears only when it is complete."""
    upload_id = send_request(bucket, target_key, "create_multipart_upload")["UploadId"]
    try:
        parts = []
        for part_number, offset in enumerate(range(0, byte_count, COPY_PART_BYTES), start=1):
            response = send_request(
                bucket,
                target_key,
                "upload_part_copy",
                UploadId=upload_id,
                PartNumber=part_number,
                CopySource={"Bucket": bucket, "Key": source_key},
                CopySourceRange=f"bytes={offset}-{min(offset + COPY_PART_BYTES, byte_count) - 1}",
            )
            parts.append({"PartNumber": part_number, "ETag": response["CopyPartResult"]["ETag"]})
        send_request(
            bucket, target_key, "complete_multipart_upload", UploadId=upload_id, MultipartUpload={"Parts": parts}
        )
    except BaseException:
        with suppress(StarhouseError):  # S3 stores and bills the parts until the upload is aborted.
            send_request(bucket, target_key, "abort_multipart_upload", UploadId=upload_id)
        raise


def make_rejection_error(url: str, reason: str) -> ServiceError:
    """Return the error for a request for `url` that S3 rejected with the status or code `reason`."""
    return ServiceError(f"S3 refused a request for {url} ({reason}); check the AWS credentials and their permissions.")


def make_outage_error(url: str) -> ServiceUnavailableError:
    """Return the retryable error for a request for `url` that failed until RETRY_TIMEOUT."""
    return ServiceUnavailableError(
        f"S3 cannot be reached for {url}, and earlier results are untouched; check AWS_ENDPOINT_URL, and run again."
    )


def _send_with_retries(s3_client: Any, operation: str, **parameters: Any) -> dict[str, Any]:
    """Return the first response, success or error, that is not transient. botocore's retries have no time limit."""
    from botocore import exceptions

    deadline = time.monotonic() + RETRY_TIMEOUT.total_seconds()
    while True:
        try:
            return getattr(s3_client, operation)(**parameters)
        except exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if 300 <= status < 500 and status not in (408, 429):
                return error.response
        except exceptions.ConnectionError, exceptions.HTTPClientError:
            pass
        if time.monotonic() > deadline:
            raise make_outage_error(f"s3://{parameters['Bucket']}")
        time.sleep(MAX_BACKOFF.total_seconds())


@contextmanager
def _translate_credential_errors() -> Iterator[None]:
    from botocore import exceptions

    try:
        yield
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise ServiceUnavailableError(
            f"The service that issues the AWS credentials cannot be reached ({type(error).__name__}); run again."
        ) from None
    except (exceptions.BotoCoreError, exceptions.ClientError) as error:
        raise SetupError(f"The AWS credentials cannot be loaded: {' '.join(str(error).split())}") from None
