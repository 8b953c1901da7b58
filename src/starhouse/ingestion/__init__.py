"""Datasets: raw Delta tables, each with a manifest of the files that it holds."""

from starhouse.ingestion.datasets import ingest_files, ingest_rows, read_manifest
from starhouse.ingestion.manifest import Manifest
from starhouse.ingestion.metadata_views import register_metadata_views
from starhouse.ingestion.raw_table import recover_datasets
from starhouse.ingestion.summary import LoadSummary

__all__ = [
    "LoadSummary",
    "Manifest",
    "ingest_files",
    "ingest_rows",
    "read_manifest",
    "recover_datasets",
    "register_metadata_views",
]
