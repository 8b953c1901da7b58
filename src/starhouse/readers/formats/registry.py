"""Select a file's reader from its content, since the names of downloaded files are unreliable."""

import io
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from starhouse.readers import service_responses
from starhouse.readers.formats import delta, masks
from starhouse.readers.input_storage import InputPath, InputStorage
from starhouse.readers.lazy_import import import_module
from starhouse.readers.options import DEFAULT_OPTIONS, ReadOptions
from starhouse.readers.source import Chunk, Source
from starhouse.readers.streams import open_stream, transcode_to_utf8
from starhouse_udfs.errors import InputError, StarhouseError

# The start that each format's specification requires. None of them is also the start of a row of column names.
_READERS_BY_SIGNATURE = {
    rb"PAR1[\x00-\x1f]": "parquet",
    rb"SIMPLE  = ": "fits",
    rb"PK\x03\x04": "workbook",
    rb"\x89HDF": "hdf5",
    rb"<\?xml|<!--|<(!DOCTYPE +|[\w.-]+:)?VOTABLE": "votable",
    rb'\{\s*["}]|\[\s*[\[{\]]': "json_tables",
}
# The readers that require a seekable stream.
_RANDOM_ACCESS_READERS = ("parquet", "workbook", "hdf5")
# These control characters do not occur in text, unless it is UTF-16 or UTF-32.
_BINARY_CONTENT = re.compile(rb"[^\n]*\0|(?s:.*)[\x02-\x08\x0e-\x19]|%PDF-")
# The content that a failed download or a copy from a document leaves in a text file, with its cause and remedy.
_INVALID_TEXT = {
    rb"(?i:<!DOCTYPE +html|<html|<table[ >]|<head>|<body)": "a web page, probably from a failed download; "
    "download the table again, as CSV, FITS or VOTable",
    rb"(%.*\n)*\s*\\(begin|documentclass)\b": "a LaTeX table; save it as CSV",
    rb"version https://git-lfs": "only a Git LFS pointer; fetch the file itself with `git lfs pull`",
    rb'((#|//|```).*\n+){1,10}(\[\s*)?\{\s*"': "JSON below a comment or a code fence; remove those lines",
}


@contextmanager
def open_source(
    path: Path, options: ReadOptions = DEFAULT_OPTIONS, storage: InputStorage | None = None
) -> Iterator[Source]:
    """Yield the table at `path`, and close the file on exit.

    `storage` is required to read a Delta table. Raise InputError if the format is unsupported or the file is corrupt.
    """

    def read_chunks(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        with translate_decoding_errors(path):
            yield from chunks
        warning = service_responses.TRUNCATION_WARNING
        if service_responses.is_truncated(source.comments) and warning not in source.warnings:
            source.warnings.append(warning)

    with ExitStack() as stack:
        with translate_decoding_errors(path):
            if storage and path.is_dir():
                source = delta.read_source(storage.open_delta_table(path))
            else:
                source = _read_file(path, stack.enter_context(open_stream(path)), options)
            masks.apply_mask_columns(source)
        source.chunks = read_chunks(source.chunks)
        yield source


def select_reader(head: bytes) -> str:
    """Return the name of the module that reads a file that starts with `head`."""
    head = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    return next((name for signature, name in _READERS_BY_SIGNATURE.items() if re.match(signature, head)), "text")


def _read_file(path: Path, stream: io.BufferedReader, options: ReadOptions) -> Source:
    # The other formats declare their encoding.
    if options.encoding and select_reader(stream.peek(512)) in ("text", "json_tables"):
        stream = transcode_to_utf8(stream, options.encoding)
    reader = select_reader(head := stream.peek(512)[:512])
    if not (head := head.removeprefix(b"\xef\xbb\xbf").lstrip()):
        raise InputError("the file is empty; export or download it again")
    if reader == "text" and _BINARY_CONTENT.match(head):
        raise InputError(
            "the file is not UTF-8 text, nor in a supported format; if it is text, name its encoding, as in "
            "--encoding utf-16, or else unpack it or save it as CSV, .xlsx, Parquet, FITS or VOTable"
        )
    for pattern, message in _INVALID_TEXT.items():
        if re.match(pattern, head):
            raise InputError(f"the file is {message}")
    if reader in _RANDOM_ACCESS_READERS and not stream.seekable():
        raise InputError(
            "Parquet, HDF5, workbooks and zip archives cannot be read from a compressed file; decompress it"
        )
    module = import_module(f"{__package__}.{reader}")
    return module.read_source(path, stream, *[options] * (reader in ("text", "workbook")))


@contextmanager
def translate_decoding_errors(path: InputPath) -> Iterator[None]:
    """Convert a library's exception to InputError, since decoders raise arbitrary types for a corrupt file."""
    try:
        yield
    except StarhouseError, ImportError, MemoryError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"the file is corrupt or not {getattr(error, 'encoding', '')} text; check --encoding"
        ) from None
    except Exception as error:
        # deltalake accesses S3 itself and raises untyped errors. During an outage, this request raises a RetryableError
        # instead.
        path.is_dir()
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"the file is truncated or corrupt ({cause}); download or export it again") from error
