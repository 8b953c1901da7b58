"""Identify the content of an input file or Delta table, so that an unchanged input is not read again."""

import hashlib
import json
import zlib
from dataclasses import dataclass

from starhouse.ingestion.input_storage import open_delta_table
from starhouse.readers.directories import parse_partitions
from starhouse.readers.formats.registry import translate_decoding_errors
from starhouse.readers.table_reader import prefix_errors
from starhouse.storage.delta import list_active_files
from starhouse.storage.locations import parse_location
from starhouse.storage.object_path import ObjectPath
from starhouse_udfs.errors import InputError


@dataclass(frozen=True)
class Fingerprint:
    """The identity of an input's content."""

    path: str
    sha256: str
    # The size in bytes, then modification times or an ETag checksum. While it is unchanged, the file is not hashed
    # again.
    version_token: list[int]


def get_version_token(path: str) -> list[int]:
    """Return the `Fingerprint.version_token` of the file or Delta table at `path`."""
    if (file := parse_location(path)).is_dir():
        return _compute_delta_fingerprint(path).version_token
    if isinstance(file, ObjectPath):
        size, modified_time, e_tag = file.stat()
        return [size, modified_time, zlib.crc32(e_tag.encode())]
    status = file.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _compute_delta_fingerprint(path: str) -> Fingerprint:
    """Return a fingerprint of the table's id and version, with the total size of its active files."""
    with prefix_errors(path), translate_decoding_errors(parse_location(path)):
        table = open_delta_table(parse_location(path))
        size = sum(list_active_files(table).values())
        identity = json.dumps([table.metadata().id, table.version()])
    digest = hashlib.sha256(identity.encode())
    return Fingerprint(path, digest.hexdigest(), [size, int.from_bytes(digest.digest()[:6])])


def compute_fingerprint(path: str) -> Fingerprint:
    """Hash the file or Delta table at `path`. Raise InputError if it cannot be read."""
    if parse_location(path).is_dir():
        return _compute_delta_fingerprint(path)
    try:
        version_token = get_version_token(path)
        with parse_location(path).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        # Equal files in different partitions hold different rows.
        if partitions := parse_partitions(path):
            digest.update(json.dumps(partitions).encode())
        return Fingerprint(path, digest.hexdigest(), version_token)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
