"""The `starhouse` command line."""

from starhouse.cli.entry_point import main

__all__ = ["main"]
