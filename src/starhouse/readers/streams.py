"""Open a file as a byte stream, with decompression and transcoding."""

import bz2
import io
import lzma
from collections.abc import Callable
from compression import zstd
from pathlib import Path
from typing import Any, cast

import pyarrow as pa
from isal import igzip, isal_zlib

from starhouse.readers import limits
from starhouse.readers.input_storage import InputPath
from starhouse_udfs.errors import InputError

_OPENERS_BY_MAGIC: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": igzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
# isal's type stub declares its error class as an instance.
DECOMPRESSION_ERRORS: tuple[Any, ...] = (OSError, EOFError, isal_zlib.error, lzma.LZMAError, zstd.ZstdError)


class _SizeLimitedStream(io.BufferedIOBase):
    """A decompressing stream that raises InputError when its output exceeds the decompression limit."""

    def __init__(self, stream: Any, compressed_bytes: int) -> None:
        self._stream = stream
        self._compressed_bytes = compressed_bytes
        self._decompressed_bytes = 0

    def read(self, size: int | None = -1) -> bytes:
        data = self._stream.read(size)
        self._decompressed_bytes += len(data)
        limits.check_decompressed_size(self._decompressed_bytes, self._compressed_bytes)
        return data

    def readable(self) -> bool:
        return True

    def peek(self, size: int = 1) -> bytes:
        return self._stream.peek(size)

    def readline(self, size: int | None = -1) -> bytes:
        return self._stream.readline(size)

    def close(self) -> None:
        self._stream.close()
        super().close()


def transcode_to_utf8(stream: io.BufferedReader, encoding: str) -> io.BufferedReader:
    """Return a stream of the text in `stream`, converted from `encoding` to UTF-8."""
    return io.BufferedReader(pa.transcoding_input_stream(pa.PythonFile(stream, "r"), encoding, "utf-8"))


def decode_utf8(block: bytes, first_line: int) -> str:
    """Decode `block`, which starts at line number `first_line`. Raise InputError with the line of an invalid byte."""
    try:
        return block.decode()
    except UnicodeDecodeError as error:
        line_number = first_line + block.count(b"\n", 0, error.start)
        raise InputError(
            f"line {line_number} is not UTF-8 text; "
            "name the file's encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None


def read_all_bytes(stream: io.BufferedReader, max_bytes: int, format_name: str) -> bytes:
    """Return the rest of `stream`. Raise InputError if it exceeds `max_bytes`, the limit for `format_name`."""
    data = stream.read(max_bytes + 1)
    limits.check_in_memory_size(len(data), max_bytes, format_name)
    return data


def open_stream(path: Path) -> io.BufferedReader:
    """Open `path` for reading, and decompress it if its magic bytes are those of gzip, bzip2, xz or zstd."""
    with path.open("rb") as file:
        opener = _find_opener(file)
    if opener:
        return cast(io.BufferedReader, _SizeLimitedStream(opener(path, "rb"), path.stat().st_size))
    return path.open("rb")


def read_head(path: InputPath, byte_count: int) -> bytes:
    """Return the first `byte_count` bytes of the decompressed content."""
    with path.open("rb") as file:
        if opener := _find_opener(file):
            with opener(file, "rb") as stream:
                return stream.read(byte_count)
        return file.read(byte_count)


def _find_opener(file: io.BufferedReader) -> Callable[..., Any] | None:
    return next((opener for magic, opener in _OPENERS_BY_MAGIC.items() if file.peek(8).startswith(magic)), None)
