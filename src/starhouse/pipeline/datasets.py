"""Access to the raw datasets for builds and for provenance."""

from typing import Any

from starhouse import ingestion
from starhouse.console import print_status
from starhouse.ingestion.parts import LoadedFile
from starhouse.pipeline.run_log import Run
from starhouse.settings import SAMPLE_NAME
from starhouse.storage import delta
from starhouse.storage.warehouse import RAW_SCHEMA, Warehouse
from starhouse_udfs.errors import NotFoundError


def ensure_dataset(warehouse: Warehouse, dataset: str) -> None:
    """Raise NotFoundError unless `dataset` exists. The simulated sample is generated and loaded on first use."""
    if warehouse.has_dataset(dataset):
        return
    if dataset != SAMPLE_NAME:
        raise NotFoundError(
            f"There is no dataset {dataset} in {warehouse.root}; run `starhouse load FILE --dataset {dataset}`."
        )
    from starhouse.simulation import sample

    ingestion.ingest_rows(warehouse, sample(), SAMPLE_NAME, "simulated sample")


def load_auxiliary_file(warehouse: Warehouse, file: str, dataset: str) -> None:
    """Load `file`, which a setting such as `evidence` names, as the only file of `dataset`."""
    for line in ingestion.ingest_files(None, warehouse, [file], dataset, exact=True).format_lines():
        print_status(line)


def list_source_files(warehouse: Warehouse, dataset: str) -> list[LoadedFile]:
    """Return the files from which `dataset` was loaded, or none if its rows were generated."""
    manifest = ingestion.read_manifest(warehouse, dataset)
    return manifest.files if manifest and not manifest.origin else []


def is_unchanged_since(warehouse: Warehouse, run: Run) -> bool:
    """Return whether the dataset of `run` still has the version that the run read."""
    return run.dataset_version == delta.get_data_version(warehouse.get_table_path(RAW_SCHEMA, run.dataset))


def read_fields(warehouse: Warehouse, dataset: str) -> list[dict[str, Any]]:
    """Return the columns of `dataset` as the fields of a Spark JSON schema, or none if it does not exist."""
    return delta.read_fields(warehouse.get_table_path(RAW_SCHEMA, dataset))


def is_key_column(warehouse: Warehouse, dataset: str, column: str) -> bool:
    """Return whether `column` has a distinct, non-null value in every row of `dataset`. Only that column is read."""
    table = delta.open_table(warehouse.get_table_path(RAW_SCHEMA, dataset))
    assert table
    values = delta.scan_table(table, [column]).read_all()[column]
    return not values.null_count and len(values.unique()) == len(values)
