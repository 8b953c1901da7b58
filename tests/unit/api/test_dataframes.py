"""Loading a table that is in memory."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from astropy import units as u
from astropy.table import MaskedColumn, QTable, Table
from deltalake import DeltaTable

from starhouse import ingestion
from starhouse.api import dataframes
from starhouse.storage import delta
from starhouse.storage.warehouse import Warehouse

IDS = [2**62 + 1, 2**62 + 3]
STARS = {"source_id": IDS, "ra": [1.0, 2.0], "dec": [3.0, 4.0], "pmra": [5.0, 6.0], "pmdec": [7.0, 8.0]}
PARALLAX = {"parallax": [2.0, None]}


@pytest.mark.parametrize(
    "table",
    [
        Table(STARS | {"parallax": MaskedColumn([0.002, 9.0], mask=[False, True], unit="arcsec")}),
        QTable(STARS | {"parallax": [0.002, np.nan] * u.arcsec, "note": np.array(["a", "b"], object)}),
        pd.DataFrame(STARS | PARALLAX).set_index("source_id"),
        pl.DataFrame(STARS | PARALLAX | {"note": ["a", "b"]}),
        pa.table(STARS | PARALLAX),
    ],
    ids=lambda table: type(table).__module__,
)
def test_an_in_memory_table_keeps_its_ids_units_and_nulls(table, tmp_path):
    warehouse = Warehouse.from_location(tmp_path)
    with dataframes.write_table_to_parquet(table, warehouse) as file:
        ingestion.ingest_files(None, warehouse, [file], "d")
    loaded_rows = DeltaTable(warehouse.get_table_path("raw", "d")).to_pyarrow_table()
    assert (loaded_rows["source_id"].to_pylist(), loaded_rows["parallax"].to_pylist()) == (
        IDS,
        [pytest.approx(2), None],
    )
    assert not file.exists()


def load_table(table, warehouse):
    """Load `table` into the dataset `d` as `starhouse.run` does, and return the path of its temporary file."""
    with dataframes.write_table_to_parquet(table, warehouse) as file:
        ingestion.ingest_files(None, warehouse, [file], "d", exact=True)
    return file


def get_dataset_version(warehouse):
    return delta.get_version(warehouse.get_table_path("raw", "d"))


def test_only_a_changed_table_is_reloaded(tmp_path):
    warehouse = Warehouse.from_location(tmp_path)
    versions = []
    for parallax in (2.0, 2.0, 3.0):
        load_table(pa.table(STARS | {"parallax": [parallax, None]}), warehouse)
        versions.append(get_dataset_version(warehouse))
    assert versions == [0, 0, 1]
    assert list(tmp_path.glob(".starhouse-*")) == []


@pytest.mark.parametrize("collision", ["name_in_root", "file_path", "directory_path"])
def test_an_external_file_at_a_temporary_path_is_kept(collision, tmp_path):
    warehouse, table = Warehouse.from_location(tmp_path), pa.table(STARS | PARALLAX)
    with dataframes.write_table_to_parquet(table, warehouse) as file:
        paths = {"name_in_root": tmp_path / file.name, "file_path": file, "directory_path": file.parent}
    external_file = paths[collision]
    external_file.parent.mkdir(exist_ok=True)
    external_file.write_text("a user's data")
    for _ in range(2):
        assert load_table(table, warehouse).name == file.name  # the study's default name
        assert external_file.read_text() == "a user's data"
        assert get_dataset_version(warehouse) == 0
