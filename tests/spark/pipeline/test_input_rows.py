"""Loading the rows of `input_query` or `input_model`: the dataset changes if and only if they do."""

import pytest

from starhouse import settings
from starhouse.pipeline import inputs
from starhouse.pipeline.context import RunContext
from starhouse.storage import delta
from starhouse.storage.warehouse import RAW_SCHEMA, Warehouse
from starhouse_udfs.errors import StarhouseError

QUERY = "select id, timestamp_micros({micros}) as at from range({bounds})"


def test_rows_are_reloaded_only_if_their_values_or_significant_order_change(spark, tmp_path):
    warehouse = Warehouse.from_location(tmp_path / "ware[house]")

    def load_and_get_version(bounds, micros="id", **overrides):
        values = settings.defaults() | {"study": "s", "dataset": "s__input"} | overrides
        with warehouse.acquire_write_lock():
            inputs.load_rows(RunContext(warehouse), spark.sql(QUERY.format(micros=micros, bounds=bounds)), values)
        return delta.get_version(warehouse.get_table_path(RAW_SCHEMA, "s__input"))

    assert load_and_get_version("0, 9, 1, 1") == 0
    assert load_and_get_version("0, 9, 1, 3") == 0  # the same sequence, in three files
    assert load_and_get_version("8, -1, -1, 1") == 1  # row numbers are the ids
    assert load_and_get_version("8, -1, -1, 1", micros="if(id = 4, 5, id)") == 2
    with pytest.raises(StarhouseError, match="no column spend"):
        load_and_get_version("8, -1, -1, 1", micros="if(id = 4, 5, id)", features=["spend"])
