"""Fixtures that read a file or load a dataset without a JVM. A conftest.py imports them."""

from dataclasses import dataclass

import pyarrow as pa
import pytest
from deltalake import DeltaTable

from starhouse import ingestion
from starhouse.ingestion.input_storage import INPUT_STORAGE
from starhouse.readers.options import ReadOptions
from starhouse.readers.table_reader import FileTable
from starhouse.storage.warehouse import Warehouse


@dataclass
class ReadResult:
    """A file's rows, and its metadata. `result[name]` is a column as a list."""

    file_table: FileTable
    table: pa.Table

    def __getitem__(self, name):
        return self.table[name].to_pylist()


@pytest.fixture(scope="session")
def reader(tmp_path_factory):
    """A function that reads a path, or a string or bytes as a file's content, without a warehouse."""
    temporary_path = tmp_path_factory.mktemp("reading") / "table.csv"

    def read_file(content, required_columns=(), encoding=None, options=None, **columns) -> ReadResult:
        if isinstance(content, str | bytes):
            temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)
            content = temporary_path
        read_options = ReadOptions.from_arguments(encoding, columns, **options or {})
        file_table = FileTable(content, INPUT_STORAGE, required_columns, read_options)
        tables = [pa.table(batch) for batch in file_table.read_batches()]
        return ReadResult(
            file_table, pa.concat_tables(tables, promote_options="permissive") if tables else pa.table({})
        )

    return read_file


class Dataset:
    """The dataset `raw.d` and a directory for its input files. Rows are read back with `deltalake`."""

    def __init__(self, directory):
        self.directory = directory
        self.warehouse = Warehouse.from_location(directory / "warehouse")
        self.path = self.warehouse.get_table_path("raw", "d")

    def write_file(self, name, text):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def write_csv(self, name, frame):
        return self.write_file(name, frame.to_csv(index=False))

    def read_dataframe(self):
        return DeltaTable(self.path).to_pandas().sort_values("_row", ignore_index=True)

    def load_files(self, *paths, **options):
        return ingestion.ingest_files(None, self.warehouse, paths, "d", **options)

    def read_columns(self, *columns):
        """Return one column as a list, or several as a list of dictionaries, ordered by file and row number."""
        table = DeltaTable(self.path).to_pyarrow_table().sort_by([("_file", "ascending"), ("_row", "ascending")])
        return table[columns[0]].to_pylist() if len(columns) == 1 else table.select(columns).to_pylist()


@pytest.fixture
def dataset(tmp_path):
    return Dataset(tmp_path)
