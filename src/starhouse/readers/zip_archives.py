"""Extract the tables of a zip archive."""

import hashlib
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from starhouse.readers import limits
from starhouse.readers.directories import find_tables, parse_partitions
from starhouse.readers.input_storage import InputPath
from starhouse_udfs.errors import InputError

# Member names that identify a zip file as an office document, with a description for the error message.
_DOCUMENT_TYPES = {
    "mimetype": "an OpenDocument file",
    "[Content_Types].xml": "an Office file other than an .xlsx workbook",
}


@contextmanager
def extract_tables(path: InputPath, warnings: list[str]) -> Iterator[dict[str, Any]]:
    """Yield the distinct tables of a zip archive, as temporary paths by member name.

    Skipped members are appended to `warnings`. If `path` is not a zip archive, yield `{"": path}`.
    """
    if not (isinstance(path, Path) and _is_archive(path)):
        yield {"": path}
        return
    with tempfile.TemporaryDirectory(prefix="starhouse-") as temporary_directory:
        _extract_members(path, directory := Path(temporary_directory))
        tables, skipped = find_tables(directory)
        warnings += [f"skipped {line}" for line in skipped]
        if not tables:
            raise InputError("; ".join(["this zip archive holds no table", *warnings]))
        tables_by_digest: dict[tuple[object, ...], Path] = {}
        for table in tables:
            if table.is_dir() or _is_archive(table):
                raise InputError(f"member {table.name} is a nested archive or a Delta table; unpack it first")
            with table.open("rb") as file:
                digest = (hashlib.file_digest(file, "sha256").digest(), *parse_partitions(table).items())
            if (original := tables_by_digest.setdefault(digest, table)) != table:
                warnings.append(f"member {table.name} is a copy of {original.name}, so it was skipped")
        yield {str(table.relative_to(directory)): table for table in tables_by_digest.values()}


def _is_archive(path: Path) -> bool:
    if path.is_dir():
        return False
    with path.open("rb") as file:
        if file.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
            return False
    with _translate_zip_errors(), zipfile.ZipFile(path) as archive:
        return "xl/workbook.xml" not in archive.namelist()


def _extract_members(path: Path, directory: Path) -> None:
    with _translate_zip_errors(), zipfile.ZipFile(path) as archive:
        if document_type := next(filter(None, map(_DOCUMENT_TYPES.get, archive.namelist())), None):
            raise InputError(f"the file is {document_type}; save the table as .xlsx or CSV")
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise InputError("this zip archive is encrypted; unpack it first")
        limits.check_decompressed_size(sum(member.file_size for member in archive.infolist()), path.stat().st_size)
        extracted_paths = set()
        for member in archive.infolist():
            if (extracted_path := archive.extract(member, directory)) in extracted_paths and not member.is_dir():
                raise InputError(f"this zip archive has two members named {member.filename}; unpack and rename them")
            extracted_paths.add(extracted_path)


@contextmanager
def _translate_zip_errors() -> Iterator[None]:
    try:
        yield
    except NotImplementedError:
        raise InputError("this zip archive uses an unsupported compression method; unpack it first") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise InputError(f"the file is truncated or corrupt ({error}); download or export it again") from None
