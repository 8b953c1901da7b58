"""Read the tables of a warehouse of format 2, without Spark."""

import pytest

from starhouse import ingestion
from starhouse.pipeline import run_log
from starhouse.storage.warehouse import Warehouse
from tests.support.format_2 import STUDY, extract_archive


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse.from_location(extract_archive(tmp_path) / "warehouse")


def test_every_table_opens_at_the_version_in_the_ledger(warehouse):
    run = run_log.read_last_run(warehouse, STUDY)
    tables = {name: warehouse.open_published_table(STUDY, name) for name in warehouse.list_tables(STUDY)}
    assert run.format_version == 2
    assert {name: table.version() for name, table in tables.items()} == run.table_versions
    row_counts = {name: len(table.to_pyarrow_table()) for name, table in tables.items()}
    assert row_counts["clustered_rows"] == ingestion.read_manifest(warehouse, STUDY).rows == 240
