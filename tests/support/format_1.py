"""The archive tests/support/format_1.tar.gz, written by release 0.2.0. Never regenerate it.

It is a warehouse with 60 simulated rows in three clusters, one malformed row, and the study `points`.
"""

import shutil
from pathlib import Path

from starhouse.ingestion.metadata_views import read_metadata_tables
from starhouse.storage.warehouse import Warehouse


def extract_warehouse(directory):
    shutil.unpack_archive(Path(__file__).parents[1] / "support/format_1.tar.gz", directory, filter="data")
    return Warehouse.from_location(directory)


def read_rejected_rows(warehouse):
    return read_metadata_tables(warehouse)["malformed_rows"]["text"].to_pylist()
