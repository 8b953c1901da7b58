"""Loading from S3, into a warehouse on disk or on S3."""

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from starhouse import ingestion
from starhouse.storage import aws, delta, files
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.errors import StarhouseError


def read_column(warehouse, dataset, column):
    return sorted(DeltaTable(**delta.get_table_arguments(warehouse.get_table_path("raw", dataset))).to_pandas()[column])


@pytest.mark.parametrize("is_local", [False, True])
def test_files_globs_directories_and_delta_tables_load_from_s3(s3, tmp_path, is_local):
    warehouse = Warehouse.from_location(tmp_path if is_local else s3 / "w")
    files.write_text(s3 / "in/a #1.csv", "x,y\n1,2\n3\n")
    files.write_text(s3 / "in/deep/b.csv", "x,y\n2.5,3\n")
    files.write_text(s3 / "in/notes.md", "no table")
    write_deltalake(str(s3 / "table"), pa.table({"x": [7, 8]}), storage_options=aws.get_delta_options())
    expected_values_by_source = {
        "in/a #1.csv": [1],
        "in/*.csv": [1],
        "in/**/*.csv": [1, 2.5],
        "in": [1, 2.5],
        "table": [7, 8],
    }
    with warehouse.acquire_write_lock():
        for source, values in expected_values_by_source.items():
            summary = ingestion.ingest_files(None, warehouse, [f"{s3}/{source}"], "d", exact=True)
            assert read_column(warehouse, "d", "x") == values
            assert summary.malformed_row_count == (source != "table")
        assert not ingestion.ingest_files(None, warehouse, [f"{s3}/table"], "d", exact=True).has_changed
        ingestion.ingest_files(None, warehouse, [f"{s3}/in"], "e")
        files.write_text(s3 / "in/deep/b.csv", "x,y\n4.5,3\n")
        ingestion.ingest_files(None, warehouse, [f"{s3}/in"], "e")
        assert read_column(warehouse, "e", "x") == [1, 4.5]
        files.write_text(s3 / "in/empty.csv", "")
        with pytest.raises(StarhouseError, match=f"^{s3}/in/empty.csv: the file is empty"):
            ingestion.ingest_files(None, warehouse, [f"{s3}/in"], "e")
        assert read_column(warehouse, "e", "x") == [1, 4.5]
