"""Validate a command's output path before any slow work starts."""

import os
from pathlib import Path

from starhouse_udfs.errors import ConfigurationError, NameCollisionError, StorageError


def validate_output_path(path: Path, overwrite: bool) -> None:
    """Raise an error unless a file can be written at `path`. An existing file requires `overwrite`."""
    if path.is_dir():
        raise ConfigurationError(f"The output path {path} is a directory; give the path of a file.")
    if path.exists() and not overwrite:
        raise NameCollisionError(f"{path} exists; choose another name, or add --overwrite.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise StorageError(f"The directory {path.parent} does not exist or cannot be written; choose another.")
