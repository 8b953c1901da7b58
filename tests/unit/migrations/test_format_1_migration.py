"""Crash the migration of a format 1 dataset at each step, without Spark."""

import itertools
import os
from functools import partial

from deltalake import DeltaTable

from starhouse import ingestion
from tests.support.crash_injection import run_with_injected_crash
from tests.support.format_1 import extract_warehouse, read_rejected_rows


def test_crash_at_any_migration_step_preserves_all_rows(tmp_path):
    for step in itertools.count():
        warehouse = extract_warehouse(tmp_path / str(step))
        crash_points = [(os, name) for name in ("mkdir", "link", "fsync", "replace", "unlink")]
        if run_with_injected_crash(partial(ingestion.recover_datasets, warehouse), step, crash_points):
            break
        assert (ingestion.read_manifest(warehouse, "points").rows, read_rejected_rows(warehouse)) == (60, ["torn"])
        ingestion.recover_datasets(warehouse)
        table = DeltaTable(warehouse.get_table_path("raw", "points"))
        table.vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False, full=True)
        assert (ingestion.read_manifest(warehouse, "points").rows, read_rejected_rows(warehouse)) == (60, ["torn"])
    assert step >= 4
