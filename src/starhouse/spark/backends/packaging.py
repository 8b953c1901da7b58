"""Package starhouse's code for executors on which it is not installed."""

import shutil
from importlib.resources import files
from pathlib import Path

PACKAGE_NAMES = ("starhouse", "starhouse_udfs")


def archive_packages(output_directory: Path) -> list[str]:
    """Write one zip file for each of the two packages to `output_directory`, and return their paths."""
    packages = (Path(str(files(name))) for name in PACKAGE_NAMES)
    return [
        shutil.make_archive(str(output_directory / package.name), "zip", package.parent, package.name)
        for package in packages
    ]
