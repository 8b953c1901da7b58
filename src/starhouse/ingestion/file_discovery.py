"""Expand the user's paths, directories and globs to a list of input files."""

import glob
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from starhouse.console import print_status
from starhouse.readers import directories
from starhouse.readers.formats import vizier_readme
from starhouse.storage import files
from starhouse.storage.locations import Location, parse_location
from starhouse.storage.object_path import ObjectPath
from starhouse_udfs.errors import InputError, NotFoundError


def find_files(paths: Iterable[str | Path], warehouse: Location) -> list[str]:
    """Return the distinct absolute paths that `paths` expand to, skipping the directory `warehouse`.

    An existing path is never treated as a glob. Raise NotFoundError if a path matches nothing.
    """
    input_paths = [
        file
        for expanded_paths in files.map_concurrently(lambda pattern: _expand_path(pattern, warehouse), paths)
        for file in expanded_paths
    ]
    # A glob over VizieR's files also matches the ReadMe that describes them.
    data_directories = {file.parent for file in input_paths if file.name not in vizier_readme.README_NAMES}
    readmes = [
        file for file in input_paths if file.name in vizier_readme.README_NAMES and file.parent in data_directories
    ]
    for file in readmes:
        print_status(f"Skipped {file}, which describes the files in its directory.")
    input_paths = [file for file in input_paths if file not in readmes]
    # A symlink's name is kept, since download caches link to files that are named by their hash.
    return list(dict.fromkeys(str(file.parent.resolve() / file.name) for file in input_paths))


def _expand_path(pattern: str | Path, warehouse: Location) -> list[Location]:
    matches = [path] if (path := parse_location(pattern)).exists() else _expand_glob(path)
    if not matches:
        raise NotFoundError(f"{pattern} does not exist or matches no file; check the path.")
    input_paths: list[Location] = []
    for match in matches:
        if match.is_file():
            input_paths.append(match)
        elif match.is_dir():
            input_paths += _list_directory_tables(match.resolve(), warehouse)
        else:
            raise InputError(f"{match} is a pipe, a device or a broken link; save the table to a file first.")
    return input_paths


def _expand_glob(pattern: Location) -> list[Location]:
    if isinstance(pattern, Path):
        return [*sorted(map(Path, glob.glob(str(pattern), recursive=True)))]  # noqa: PTH207
    matches = ObjectPath(pattern.bucket, PurePosixPath()).glob(str(pattern.key))
    # As in a shell, a wildcard does not match a leading dot.
    return [path for path in matches if pattern.name.startswith(".") or not path.name.startswith(".")]


def _list_directory_tables(directory: Location, warehouse: Location) -> list[Location]:
    if directories.is_delta_table(directory):
        return [directory]
    tables, skipped = directories.find_tables(directory, warehouse, files.map_concurrently)
    for line in skipped:
        print_status(f"Skipped in {directory}: {line}.")
    if not tables:
        raise InputError(
            f"{directory} holds no table, such as a .csv or .fits file; check the path, or name the files."
        )
    return tables
