"""Without Landlock, the server protects the warehouse by serving a copy."""

import shutil

import pandas as pd
import pytest
from deltalake import write_deltalake
from pyhive import hive
from pyhive.exc import OperationalError

from starhouse.server import landlock, supervisor
from starhouse.storage.warehouse import Warehouse


def test_server_without_landlock_serves_and_refreshes_a_copy(tmp_path, monkeypatch):
    monkeypatch.setattr(landlock, "is_available", lambda: False)
    warehouse = Warehouse(tmp_path)
    table = warehouse.get_table_path("study", "mart")
    write_deltalake(table, pd.DataFrame({"a": [1]}))
    for schema in ("raw", "ledger"):
        write_deltalake(warehouse.get_table_path(schema, "int_rows"), pd.DataFrame({"schema": [schema]}))
    port = supervisor.find_free_port("127.0.0.1", 0)
    with supervisor.run_server(
        warehouse, "127.0.0.1", port, "pass word", copy=True, included_schemas=["raw"]
    ) as server:
        cursor = hive.connect("127.0.0.1", port, username="anyone", password="pass word", auth="CUSTOM").cursor()
        shutil.rmtree(table)
        cursor.execute("select * from study.mart")
        assert cursor.fetchall() == [(1,)]
        cursor.execute("select * from raw.int_rows")
        assert cursor.fetchall() == [("raw",)]
        with pytest.raises(OperationalError, match=r"ledger\.int_rows is not one of them"):
            cursor.execute("select * from ledger.int_rows")

        write_deltalake(table, pd.DataFrame({"b": ["new"], "c": [2]}))
        assert server.refresh_marts() and not server.refresh_marts()
        cursor.execute("select * from study.mart")
        assert cursor.fetchall() == [("new", 2)]
        assert all(file.stat().st_nlink == 1 for file in table.glob("*.parquet"))
    assert not server.copy_directory.exists()
