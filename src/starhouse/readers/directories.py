"""Find the data files and Delta tables in a directory."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from starhouse.readers.file_types import SkipReason, get_skip_reason, has_data_suffix
from starhouse.readers.input_storage import InputPath
from starhouse_udfs.errors import InputError


def is_delta_table(path: InputPath) -> bool:
    """Return whether `path` has a Delta transaction log."""
    return (path / "_delta_log").is_dir()


def parse_partitions(path: object) -> dict[str, str | None]:
    """Return the values of the `name=value` directories directly above `path`, by name, as Hive writes them."""
    directories = takewhile(lambda name: name.find("=") > 0, reversed(PurePosixPath(str(path)).parent.parts))
    values = {unquote(name): unquote(value) for name, value in (directory.split("=", 1) for directory in directories)}
    return {name: None if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in values.items()}


def find_tables(
    directory: Any, warehouse: InputPath | None = None, map_function: Callable[..., Iterable[Any]] = map
) -> tuple[list[Any], list[str]]:
    """Return the data files and Delta tables below `directory`, and a line of skipped paths for each reason.

    `warehouse` is skipped. `map_function` applies a function to each file, and may do so concurrently.
    """
    paths = sorted(directory.rglob("*"))
    catalogue_directory = _find_primary_catalogue(directory)
    # In addition to its partitions, a HATS catalogue has sky maps, a thumbnail and a partition list.
    is_hats = any("/Norder=" in str(path) for path in paths) and any(
        (catalogue_directory / name).is_file() for name in ("hats.properties", "properties", "catalog_info.json")
    )
    # A Delta table's directory holds the files of its old versions too.
    delta_tables = {path.parent for path in paths if path.name == "_delta_log"}
    reasons: dict[Any, SkipReason | None] = {}
    data_candidates = []
    for path in paths:
        if not reasons.keys().isdisjoint(path.parents):
            continue
        if path.is_file():
            is_partition = path.is_relative_to(catalogue_directory) and "/Norder=" in str(path)
            if is_hats and not is_partition:
                reasons[path] = SkipReason.HATS
            else:
                data_candidates.append(path)
        elif reason := _get_directory_skip_reason(path, warehouse):
            reasons[path] = reason
        elif path in delta_tables:
            reasons[path] = None
    reasons |= zip(data_candidates, map_function(get_skip_reason, data_candidates), strict=True)

    data_reason = None if None in reasons.values() else SkipReason.SECONDARY
    tables, skipped = [], defaultdict(list)
    for path in sorted(reasons):
        if reasons[path] is data_reason:
            tables.append(path)
        else:
            skipped[reasons[path]].append(str(path.relative_to(directory)))
    return tables, [f"{', '.join(names)} ({reason})" for reason, names in skipped.items()]


def _get_directory_skip_reason(path: InputPath, warehouse: InputPath | None) -> SkipReason | None:
    """Return why `path`, which is not a regular file, is skipped, or None if it is a directory to descend into."""
    if path == warehouse:
        return SkipReason.WAREHOUSE
    if path.name.startswith((".", "_")):
        return SkipReason.HIDDEN
    if not isinstance(path, Path):
        return None
    if not path.is_dir():
        if has_data_suffix(path.name):
            raise InputError(f"{path} is a pipe, a device or a broken link; save the table to a file first.")
        return SkipReason.NOT_TABLE
    if path.is_symlink():
        return SkipReason.LINK
    # `rglob` silently skips a directory that it cannot list.
    return None if os.access(path, os.R_OK | os.X_OK) else SkipReason.UNREADABLE


def _find_primary_catalogue(directory: InputPath) -> InputPath:
    """Return the main catalogue of a HATS collection, or else `directory`.

    The margins and indexes of a collection duplicate the main catalogue's rows.
    """
    properties = directory / "collection.properties"
    if properties.is_file() and (match := re.search(r"^hats_primary_table_url *= *(.+)", properties.read_text(), re.M)):
        return directory / Path(match[1].strip()).name
    return directory
