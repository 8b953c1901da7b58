"""A path on S3, with the subset of the `pathlib.Path` interface that the warehouse uses.

S3 has only keys: a directory exists if it is a prefix of some key, and there is no atomic rename.
"""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from starhouse.storage import aws
from starhouse.storage.process_lock import PROCESS_LOCK
from starhouse_udfs.errors import NotFoundError, StarhouseError

# The buffer size of a streamed download or upload.
BUFFER_BYTES = 8 << 20
# The number of parts that one upload sends concurrently.
MAX_CONCURRENT_PARTS = 4
# A character that makes a path component a glob pattern.
WILDCARD = re.compile(r"[*?[]")


class ObjectMetadata(NamedTuple):
    """An object's size in bytes, modification time (truncated to seconds) and ETag."""

    st_size: int
    st_mtime_ns: int
    e_tag: str


@dataclass(frozen=True, order=True)
class ObjectPath:
    """An object or a key prefix in a bucket. Methods without a docstring behave like those of `pathlib.Path`."""

    bucket: str
    key: PurePosixPath
    # Set on an object that a listing returned, which saves a HEAD request for each such object.
    listing_metadata: ObjectMetadata | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return "/".join([f"s3://{self.bucket}", *self.key.parts])

    def __truediv__(self, name: str | PurePosixPath) -> ObjectPath:
        return ObjectPath(self.bucket, self.key / name)

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def stem(self) -> str:
        return self.key.stem

    @property
    def parent(self) -> ObjectPath:
        return ObjectPath(self.bucket, self.key.parent)

    @property
    def parents(self) -> list[ObjectPath]:
        return [ObjectPath(self.bucket, key) for key in self.key.parents]

    def with_name(self, name: str) -> ObjectPath:
        return self.parent / name

    def relative_to(self, other: Any) -> PurePosixPath:
        return self.key.relative_to(other.key)

    def is_relative_to(self, other: Any) -> bool:
        return other == self or other in self.parents

    def resolve(self) -> ObjectPath:
        return self

    def stat(self) -> ObjectMetadata:
        with self.open_store() as store:
            return self.listing_metadata or _parse_metadata(store.head(self._key))

    def is_file(self) -> bool:
        with suppress(FileNotFoundError):
            return bool(self.name and self.stat())
        return False

    def is_dir(self) -> bool:
        with self.open_store() as store:
            return not self.listing_metadata and bool(next(store.list(self._key, chunk_size=1), None))

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def iterdir(self) -> list[ObjectPath]:
        with self.open_store() as store:
            listing = store.list_with_delimiter(self._key)
        directories = [ObjectPath(self.bucket, PurePosixPath(key)) for key in listing["common_prefixes"]]
        return sorted(directories + [file for file in self._parse_listing(listing["objects"]) if file != self])

    def list_files(self) -> list[ObjectPath]:
        """Return all objects below this directory, except directory markers.

        Spark and the S3 console write a marker as an empty object whose key ends in a slash. obstore's listing drops
        that slash, so each empty object needs a HEAD request.
        """
        return [file for file in self._list_objects() if file.stat().st_size or (file.parent / file.name).is_file()]

    def delete_markers(self) -> None:
        """Delete the markers below a directory that has no files. obstore cannot address a key that ends in a slash."""
        self.check_lease()
        for marker in self._list_objects():
            aws.send_request(self.bucket, f"{marker._key}/", "delete_object")

    def rglob(self, pattern: str) -> list[ObjectPath]:
        files = self.list_files()
        directories = {parent for file in files for parent in file.parents} - {self, *self.parents}
        return sorted(path for path in (*files, *directories) if fnmatchcase(path.name, pattern))

    def glob(self, pattern: str) -> list[ObjectPath]:
        component, _, remainder = pattern.partition("/")
        if component == "**":
            descendants = [path for path in self.rglob("*") if not (remainder and path.listing_metadata)]
            matches = [self, *descendants] if remainder else descendants
        elif WILDCARD.search(component):
            matches = [path for path in self.iterdir() if fnmatchcase(path.name, component)]
        else:
            matches = [self / component] if remainder or (self / component).exists() else []
        if not remainder:
            return matches
        return [path for match in matches if not match.listing_metadata for path in match.glob(remainder)]

    def read_bytes(self) -> bytes:
        with self.open_store() as store:
            return bytes(store.get(self._key).bytes())

    def read_text(self, encoding: str = "utf-8") -> str:
        return self.read_bytes().decode(encoding)

    def write_bytes(self, content: bytes) -> None:
        with self._open_fenced_store() as store:
            store.put(self._key, content)

    def open(self, mode: str) -> Any:
        """Open a stream in `mode` "rb" or "wb". A written object becomes visible when the stream is closed."""
        return _ObjectWriter(self) if mode == "wb" else io.BufferedReader(_ObjectReader(self))

    def copy_to(self, target: ObjectPath) -> None:
        """Copy this object on the server to `target`, which must be in the same bucket."""
        byte_count = self.stat().st_size
        with target._open_fenced_store() as store:
            if byte_count > aws.MAX_COPY_OBJECT_BYTES:
                aws.copy_in_parts(self.bucket, self._key, target._key, byte_count)
            else:
                store.copy(self._key, target._key)

    def replace(self, target: Any) -> ObjectPath:
        """Copy this object to `target`, then delete it. The two steps are not atomic."""
        self.copy_to(target)
        self.unlink()
        return target

    def unlink(self, missing_ok: bool = True) -> None:
        self.delete_objects([self])

    def delete_objects(self, files: Sequence[ObjectPath]) -> None:
        """Delete `files`, which must be at or below this path, with up to 1,000 keys per request."""
        with self._open_fenced_store() as store, suppress(FileNotFoundError):
            store.delete([file._key for file in files])

    def mkdir(self, parents: bool = False, exist_ok: bool = False) -> None:
        """Do nothing: writing an object creates its directories."""

    def rmdir(self) -> None:
        """Do nothing: deleting the last object removes its directory."""

    def check_lease(self) -> None:
        """Raise LeaseLostError if this path is in a warehouse whose lease this process acquired and then lost."""
        for root, lock in PROCESS_LOCK.get_held_locks().items():
            if self.is_relative_to(root):
                lock.check_held()

    @contextmanager
    def _open_fenced_store(self) -> Iterator[Any]:
        """Check the lease, then yield the store. Every write and deletion is fenced by this check."""
        self.check_lease()
        with self.open_store() as store:
            yield store

    @contextmanager
    def open_store(self) -> Iterator[Any]:
        """Yield the bucket's S3Store, and translate its errors, whose messages can quote credentials."""
        from obstore import exceptions

        try:
            yield aws.get_store(self.bucket)
        except exceptions.PreconditionError, exceptions.AlreadyExistsError:
            raise FileExistsError(str(self)) from None
        except (exceptions.BaseError, OSError) as error:  # obstore's readers and writers raise OSError.
            if "NoSuchBucket" in str(error):
                raise NotFoundError(f"There is no bucket {self.bucket}; create it, or check its name.") from None
            if isinstance(error, FileNotFoundError):
                raise FileNotFoundError(2, "No such object", str(self)) from None
            raise _classify_error(self, str(error)) from None

    @property
    def _key(self) -> str:
        return "/".join(self.key.parts)

    def _list_objects(self) -> list[ObjectPath]:
        with self.open_store() as store:
            return self._parse_listing(store.list(self._key).collect())

    def _parse_listing(self, listing: Sequence[Any]) -> list[ObjectPath]:
        return [
            ObjectPath(self.bucket, PurePosixPath(metadata["path"]), _parse_metadata(metadata)) for metadata in listing
        ]


def _parse_metadata(metadata: Any) -> ObjectMetadata:
    return ObjectMetadata(metadata["size"], int(metadata["last_modified"].timestamp()) * 10**9, metadata["e_tag"] or "")


def _classify_error(path: ObjectPath, message: str) -> StarhouseError:
    """Return the exception for obstore's error `message`, which is the only place that has the HTTP status."""
    aws.get_account(path.bucket).get_credentials()  # This raises if the cause is a failed credential refresh.
    if rejection := re.search(r"status code: (4(?!08|29)\d\d [\w ]+)|Received redirect", message):
        return aws.make_rejection_error(str(path), rejection[1] or "the endpoint is not in the bucket's region")
    return aws.make_outage_error(str(path))


class _ObjectReader(io.RawIOBase):
    def __init__(self, path: ObjectPath) -> None:
        import obstore

        self._path = path
        with path.open_store() as store:
            self._file = obstore.open_reader(store, path._key, buffer_size=BUFFER_BYTES)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()

    def readinto(self, buffer: Any) -> int:
        with self._path.open_store():
            content = self._file.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)


class _ObjectWriter(io.RawIOBase):
    def __init__(self, path: ObjectPath) -> None:
        import obstore

        self._path = path
        with path._open_fenced_store() as store:
            self._file = obstore.open_writer(
                store, path._key, buffer_size=BUFFER_BYTES, max_concurrency=MAX_CONCURRENT_PARTS
            )

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        with self._path.open_store():
            return self._file.write(content)

    def close(self) -> None:
        if not self.closed:
            super().close()
            with self._path.open_store():
                self._file.close()
