"""A random table is written in each format, loaded, exported, and read back by a library that is not ours."""

import csv
from datetime import datetime
from decimal import Decimal

import pyarrow.parquet as pq
import pytest
from astropy.table import Table
from deltalake import DeltaTable

from starhouse.writers.export import get_writer
from starhouse.writers.rows import Rows
from tests.support import random_tables

pytestmark = pytest.mark.filterwarnings("ignore")


def parse_cell(column_name, cell):
    """Return `cell` as a number or a time, if its column has that type and the export format holds it as a string."""
    parse = {"price": Decimal, "time": datetime.fromisoformat}.get(column_name)
    return parse(cell) if parse and cell and isinstance(cell, str) else cell


def read_export(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    if path.suffix == ".csv":
        with path.open(newline="") as file:
            return list(csv.DictReader(file))
    table = Table.read(path, **{"character_as_bytes": False} if path.suffix == ".fits" else {})
    return [
        dict(zip(table.colnames, row, strict=True)) for row in zip(*(c.tolist() for c in table.itercols()), strict=True)
    ]


@pytest.mark.parametrize("format_name", random_tables.WRITERS)
@pytest.mark.parametrize("seed", range(2))
def test_random_table_comes_back_equal(dataset, format_name, seed):
    table = random_tables.make_table(f"{format_name} {seed}")
    random_tables.WRITERS[format_name](table, path := dataset.directory / "input")
    assert dataset.load_files(path).malformed_row_count == 0

    raw_rows = DeltaTable(dataset.path).to_pyarrow_table().sort_by("key").select(table.column_names)
    pq.write_table(raw_rows, spooled_path := dataset.directory / "rows.parquet")
    for suffix in (".parquet", ".csv", ".ecsv", ".fits", ".vot"):
        with (target := dataset.directory / f"export{suffix}").open("wb") as file:
            get_writer(target)(Rows([spooled_path]), file)
        rows = [{name: parse_cell(name, row[name]) for name in table.column_names} for row in read_export(target)]
        assert random_tables.format_rows(rows) == random_tables.format_rows(table.to_pylist()), suffix
