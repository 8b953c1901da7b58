"""A cache of the fingerprints of starhouse's own tests that have passed on a study's present tables."""

import json
from collections.abc import Iterable

from dbt_common.clients.agate_helper import table_from_data

from starhouse.storage import files
from starhouse.storage.locations import Location

CACHE_FILE = "passed-tests.json"
# The result of dbt's query for a test when no row fails.
_PASSING_ROW = {"failures": 0, "should_warn": False, "should_error": False}
NO_FAILURES = table_from_data([_PASSING_ROW], list(_PASSING_ROW))


def read_fingerprints(work_directory: Location) -> list[str]:
    return json.loads((work_directory / CACHE_FILE).read_text()) if (work_directory / CACHE_FILE).is_file() else []


def write_fingerprints(work_directory: Location, fingerprints: Iterable[str]) -> None:
    files.write_text(work_directory / CACHE_FILE, json.dumps(sorted(fingerprints)))
