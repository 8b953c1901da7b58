"""Parsing of a location that a user gives: a local path, or s3://BUCKET/KEY."""

import os
import re
from pathlib import Path, PurePosixPath

from starhouse.storage.object_path import ObjectPath
from starhouse_udfs.errors import ConfigurationError

Location = Path | ObjectPath
# The groups are the scheme, the second slash and the remainder. The second slash is optional because `Path` removes it.
URL_PATTERN = re.compile(r"([A-Za-z][\w+.-]+):/(/?)(.*)", re.DOTALL)
S3_SCHEMES = ("s3", "s3a")
# These are recognized as URL schemes even with one slash, so that such a URL never becomes a local directory.
UNSUPPORTED_SCHEMES = ("gs", "abfss", "hdfs", "https")


def parse_location(location: str | os.PathLike[str] | Location) -> Location:
    """Return `location` as a Path or an ObjectPath. Raise ConfigurationError for an unsupported or malformed URL."""
    url = URL_PATTERN.fullmatch(string := str(location))
    if not url or not (url[2] or url[1].lower() in (*S3_SCHEMES, *UNSUPPORTED_SCHEMES)):
        return Path(string).expanduser()
    bucket, _, key = url[3].partition("/")
    if url[1].lower() not in S3_SCHEMES:
        raise ConfigurationError(f"{url[1]}:// is not supported; use a local path or s3://BUCKET/PREFIX.")
    # The message omits the URL, which may contain credentials.
    if not re.fullmatch(r"[\w.-]+", bucket) or ".." in key.split("/"):
        raise ConfigurationError(
            "An S3 location must have the form s3://BUCKET/PREFIX; set the credentials and endpoint in AWS_ variables."
        )
    return ObjectPath(bucket, PurePosixPath(key.lstrip("/")))


def to_spark_uri(location: Location) -> str:
    """Return `location` as a string for Spark. Hadoop's S3 connector always handles s3a://, but not always s3://."""
    return re.sub("^s3://", "s3a://", str(location))


def require_local_path(location: str) -> Path:
    """Return `location` as a local path. Raise ConfigurationError if it is a URL."""
    if isinstance(path := parse_location(location), ObjectPath):
        raise ConfigurationError(f"{path} is not on this machine; write to a local path, then upload the result.")
    return path
