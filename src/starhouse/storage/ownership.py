"""Distinguish the files that starhouse wrote (managed) from all others (external), and delete only the former.

Each check here inspects the files themselves, so it also applies to a warehouse of any earlier format. The checks that
need the ledger are in `starhouse.pipeline.ownership`.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from starhouse.storage import delta, files
from starhouse.storage.locations import Location
from starhouse_udfs.errors import NameCollisionError

# The prefix of the `userMetadata` of each commit that writes a study's table.
FINGERPRINT_PREFIX = "starhouse fingerprint "
# The subdirectory of a dataset that holds its manifest and its malformed rows.
RECORDS_DIRECTORY = "_starhouse"
# The subdirectory of a dataset that one load writes. Group 1 is the version that the load commits. Earlier releases
# renamed it to `.<name>.removed` before deleting it.
LOAD_DIRECTORY = re.compile(r"\.?load-(\d+)-[0-9a-f]{12}(\.removed)?")
# Subdirectories of a table: a load, the records, change data, a partition, or a random prefix of column mapping.
TABLE_SUBDIRECTORY = re.compile(rf"{LOAD_DIRECTORY.pattern}|{RECORDS_DIRECTORY}|_change_data|[^=]+=.*|[A-Za-z0-9]{{2}}")
# A regular expression for a UUID, with or without hyphens.
UUID = r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
# Spark, delta-rs and the loader put a UUID in the name of each data file. Hadoop adds a hidden checksum file.
DATA_FILE = re.compile(rf"\.?(part-|cdc-|_malformed-|deletion_vector_)(\d+-)?{UUID}[-.\w]*\.(parquet|bin)(\.crc)?")
# A manifest or a directory marker, with its parent's name. Earlier releases wrote a manifest to `.partial` first.
METADATA_FILE = re.compile(
    rf"{RECORDS_DIRECTORY}/(next-)?manifest\.(json|partial)|{LOAD_DIRECTORY.pattern}/{files.DIRECTORY_MARKER}"
)
# The HTML file in a report's directory.
REPORT_PAGE = "report.html"
# The subdirectory of a report that holds its PDF figures.
REPORT_FIGURES = "figures"
# Markup that every release writes in the report's page.
REPORT_SIGNATURE = b'<p class="brand">starhouse report</p>'
# An empty file in `.work/<study>`, written before anything else that starhouse later deletes there.
WORK_MARKER = ".starhouse"


def make_collision_error(path: Location, expected: str) -> NameCollisionError:
    """Return the error for an external entry at `path`, where starhouse expects what `expected` describes."""
    return NameCollisionError(f"{path} exists and is not {expected}; move it, or use another name or warehouse.")


def is_symlink(path: Location) -> bool:
    """Return whether `path` is a symlink, which no path on S3 is."""
    return isinstance(path, Path) and path.is_symlink()


def is_present(path: Location) -> bool:
    """Return whether `path` exists or is a broken symlink."""
    return is_symlink(path) or path.exists()


def is_directory_entry(entry: Location) -> bool:
    """Return whether an entry of a directory listing is a directory and not a symlink. This sends no S3 request."""
    return entry.is_dir() and not entry.is_symlink() if isinstance(entry, Path) else not entry.listing_metadata


def list_entries(directory: Location) -> list[Location]:
    """Return the sorted entries, hidden ones included, or none if `directory` is missing or is a file.

    Temporary paths are omitted: they are managed, hold nothing of value, and are deleted by the next writer.
    """
    entries: list[Location] = [*directory.glob("*")]
    return sorted((entry for entry in entries if not files.is_temporary_path(entry)), key=str)


def check_directories(*paths: Location) -> None:
    """Raise NameCollisionError if one of `paths` is a file or a broken symlink."""
    for path in paths:
        if path.is_file() or (is_symlink(path) and not path.is_dir()):
            raise make_collision_error(path, "a directory")


def remove_empty_directories(directories: Iterable[Location]) -> None:
    """Delete each of `directories` that is empty, in the given order."""
    for directory in directories:
        with suppress(OSError):
            directory.rmdir()


def classify_table_entries(directory: Location) -> tuple[list[Location], list[Location]]:
    """Return the entries below a table's directory that belong to the Delta table, and the external ones.

    The log counts as one entry, and so does a subdirectory that is external as a whole. No symlink is followed.
    """
    managed: list[Location] = []
    external: list[Location] = []
    for entry in list_entries(directory):
        if not is_directory_entry(entry):
            has_managed_name = DATA_FILE.fullmatch(entry.name) or METADATA_FILE.fullmatch(
                f"{directory.name}/{entry.name}"
            )
            (managed if has_managed_name and not is_symlink(entry) else external).append(entry)
        elif entry.name == files.DELTA_LOG:
            managed.append(entry)
        elif TABLE_SUBDIRECTORY.fullmatch(entry.name) and not (entry / files.DELTA_LOG).exists():
            nested_managed, nested_external = classify_table_entries(entry)
            managed += nested_managed
            external += nested_external
        else:
            external.append(entry)
    return managed, external


def find_external_entries(table_directory: Location) -> list[Location]:
    """Return the entries below `table_directory` that are not part of the Delta table."""
    return classify_table_entries(table_directory)[1]


def remove_table(directory: Location) -> None:
    """Delete the table in `directory`, starting with its log, and keep the external entries."""
    managed, external = classify_table_entries(directory)
    if not external:
        files.remove_path(directory)
        return
    files.remove_path(directory / files.DELTA_LOG)
    files.map_concurrently(lambda file: file.unlink(), [entry for entry in managed if entry.name != files.DELTA_LOG])
    parents = {parent for entry in managed for parent in entry.parents if directory in parent.parents}
    remove_empty_directories(sorted(parents, key=str, reverse=True))


def find_unused_files(directory: Location, include_unlogged: bool) -> list[Location]:
    """Return the managed files among the results of `delta.list_unreferenced_files`."""
    managed = set(classify_table_entries(directory)[0])
    return [file for file in delta.list_unreferenced_files(directory, include_unlogged) if file in managed]


def get_fingerprint(commit: dict[str, str]) -> str | None:
    """Return the fingerprint in a Delta commit's `commitInfo`, or None if no build of a study made the commit."""
    metadata = commit.get("userMetadata") or ""
    return metadata.removeprefix(FINGERPRINT_PREFIX) if metadata.startswith(FINGERPRINT_PREFIX) else None


def is_marked_work_directory(directory: Location) -> bool:
    """Return whether `directory` has the marker, or a table staged by an earlier release, which wrote no marker."""
    if (directory / WORK_MARKER).is_file():
        return True
    return any(get_fingerprint(delta.find_last_data_commit(table)) for table in list_entries(directory / "draft"))


def mark_work_directory(directory: Location) -> None:
    """Create `directory` if it is missing, and write the marker that identifies it as managed."""
    if not (directory / WORK_MARKER).is_file():
        directory.mkdir(parents=True, exist_ok=True)
        (directory / WORK_MARKER).write_bytes(b"")


def is_report_file(file: Location) -> bool:
    """Return whether `file` is a report's page or figure. A figure's title is its name, so a renamed copy is not."""
    if file.name == REPORT_PAGE:
        signatures = [REPORT_SIGNATURE]
    elif file.name.endswith(".pdf"):
        signatures = [b"/Creator (starhouse)", f"/Title ({file.stem})".encode(errors="replace")]
    else:
        return False
    if is_symlink(file) or not file.is_file():
        return False
    content = file.read_bytes()
    return all(signature in content for signature in signatures)


def check_report(directory: Location, figure_names: Iterable[str] = ()) -> None:
    """Raise NameCollisionError if writing the page and these figures would replace an external file."""
    check_directories(directory.parent, directory, directory / REPORT_FIGURES)
    for file in (directory / REPORT_PAGE, *(directory / REPORT_FIGURES / name for name in figure_names)):
        if is_present(file) and not is_report_file(file):
            raise make_collision_error(file, "part of a report that starhouse wrote")


def remove_report(directory: Location) -> list[Location]:
    """Delete the page and the figures in a report's directory, and return their paths."""
    candidates = [directory / REPORT_PAGE, *directory.glob(f"{REPORT_FIGURES}/*.pdf")]
    is_managed = files.map_concurrently(is_report_file, candidates)
    managed = [file for file, flag in zip(candidates, is_managed, strict=True) if flag]
    for file in managed:
        file.unlink()
    if managed:
        remove_empty_directories([directory / REPORT_FIGURES, directory])
    return managed
