"""The check that rejects tables from earlier releases."""

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from starhouse.config.project import read_column_descriptions
from starhouse.report.required_columns import REQUIRED_COLUMNS, check_required_columns
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.errors import StorageError


@pytest.mark.parametrize("table", REQUIRED_COLUMNS)
def test_table_without_a_required_column_asks_for_a_rebuild(tmp_path, table):
    warehouse, missing_column = Warehouse(tmp_path), REQUIRED_COLUMNS[table][-1]
    rows = pa.table({name: [1] for name in read_column_descriptions()[table]})
    write_deltalake(warehouse.get_table_path("current", table), rows)
    write_deltalake(warehouse.get_table_path("old", table), rows.drop_columns(missing_column))
    check_required_columns(warehouse, "current")
    with pytest.raises(StorageError, match=rf"old\.{table} has no column {missing_column},.*run --study old"):
        check_required_columns(warehouse, "old")
