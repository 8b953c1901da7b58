"""The provenance that an export records: the query, and the runs and input files behind it."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from starhouse import ingestion
from starhouse.pipeline import datasets, queries, run_log
from starhouse.pipeline.context import RunContext
from starhouse.readers.gaia.definitions import RELEASES
from starhouse.sql import quote_identifier
from starhouse.storage.warehouse import RAW_SCHEMA, Warehouse
from starhouse.writers import redaction


def list_raw_datasets(warehouse: Warehouse, sql_words: set[str]) -> list[str]:
    """Return the raw datasets that a query reads directly. `sql_words` is the result of `extract_sql_words`."""
    return sorted(sql_words.intersection(warehouse.list_tables(RAW_SCHEMA))) if RAW_SCHEMA in sql_words else []


def build_provenance(warehouse: Warehouse, sql: str, sql_words: set[str]) -> dict[str, Any]:
    """Return the redacted `sql`, with the last run of each study and the files of each raw dataset that it names."""
    studies = sorted(sql_words.intersection(warehouse.list_studies()))
    runs = filter(None, (run_log.read_last_run(warehouse, study) for study in studies))
    raw_datasets = [
        {"dataset": name, "files": _list_file_hashes(warehouse, name)}
        for name in list_raw_datasets(warehouse, sql_words)
    ]
    return {
        "software": f"starhouse {version('starhouse')}",
        "query": redaction.redact_sql(sql),
        "runs": [
            {
                "study": run.study,
                "run_id": run.run_id,
                "status": run.status,
                "finished_at": run.finished_at,
                "dataset": run.dataset,
                "files": _list_file_hashes(warehouse, run.dataset)
                if datasets.is_unchanged_since(warehouse, run)
                else None,
                "settings": redaction.redact_settings(run),
                "setting_files": redaction.list_setting_files(warehouse, run),
            }
            for run in runs
        ],
    } | ({"datasets": raw_datasets} if raw_datasets else {})


def _list_file_hashes(warehouse: Warehouse, dataset: str) -> list[dict[str, str]]:
    """Return the name and SHA-256 of each file of `dataset`. Directories are omitted because exports are shared."""
    return [
        {"name": Path(file.path).name, "sha256": file.sha256} for file in datasets.list_source_files(warehouse, dataset)
    ]


def find_epoch_year(context: RunContext, sql_words: set[str]) -> float | None:
    """Return the positions' epoch in Julian years, or None unless all stars behind the query have one known epoch."""
    warehouse = context.warehouse
    studies = [
        study for study in sql_words.intersection(warehouse.list_studies()) if "stars" in warehouse.list_tables(study)
    ]
    columns = [("epoch_year", f"{quote_identifier(study)}.stars") for study in studies]
    epochs: set[float | None] = set()
    for dataset in list_raw_datasets(warehouse, sql_words):
        manifest = ingestion.read_manifest(warehouse, dataset)
        if manifest and "ref_epoch" in manifest.columns:
            columns.append(("ref_epoch", f"{RAW_SCHEMA}.{quote_identifier(dataset)}"))
        elif manifest:
            epochs.add(RELEASES[manifest.release].epoch if manifest.release in RELEASES else None)
    for column, table in columns:
        distinct_epochs = queries.run_query(
            context, f"select distinct try_cast({column} as double) from {table} limit 2"
        )
        epochs.update(row[0] for row in distinct_epochs.collect())
    return epochs.pop() if len(epochs) == 1 else None
