"""Status messages for the user. They go to stderr, so that stdout holds only results."""

import os
import sys


def is_debug_enabled() -> bool:
    """Return whether STARHOUSE_DEBUG asks for tracebacks and for the logs of Spark and dbt."""
    return bool(os.environ.get("STARHOUSE_DEBUG"))


def print_status(message: str) -> None:
    """Print `message` to stderr without buffering."""
    print(message, file=sys.stderr, flush=True)
