"""Commands on a warehouse of format 2, whose models and preprocessing are pickles."""

import json
import re
from collections import Counter

import pandas as pd
import pytest
from deltalake import DeltaTable

from starhouse.config.project import get_project_directory
from starhouse.pipeline import run_log
from starhouse.storage.warehouse import Warehouse
from tests.support.format_2 import STUDY, extract_archive

SETTINGS = {"id_column": "customer_id", "algorithms": ["gmm"], "k_max": 4}


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse.from_location(extract_archive(tmp_path) / "warehouse")


def read_table(warehouse, table, sort_column):
    rows = DeltaTable(warehouse.get_table_path(STUDY, table)).to_pandas()
    return rows.sort_values(sort_column, ignore_index=True)


def get_modification_times(directory):
    return {path: path.stat().st_mtime_ns for path in [directory, *directory.rglob("*")]}


def test_assign_on_a_read_only_warehouse_gives_the_archived_labels(starhouse, spark, warehouse, tmp_path):
    # Permissions do not bind root, so the modification times are compared too.
    modification_times = get_modification_times(warehouse.root)
    for path in modification_times:
        path.chmod(0o555)
    options = ["--study", STUDY, "--out", tmp_path / "actual.csv", "--warehouse", warehouse.root]
    outcome = starhouse("assign", tmp_path / "new_rows.csv", *options)
    assert outcome.code == 0, outcome.err
    actual, expected = (pd.read_csv(tmp_path / name) for name in ("actual.csv", "assigned.csv"))
    pd.testing.assert_frame_equal(actual, expected)
    assert get_modification_times(warehouse.root) == modification_times


def test_a_partial_run_on_the_archived_models_reproduces_their_tables(dbt, warehouse):
    sort_columns = {
        "int_partition__points": "point_id",
        "int_partition__separation_scores": "fit_id",
        "cluster_members": "point_id",
    }
    archived_names = {"int_partition__separation_scores": "int_partition__separations"}
    expected = {
        table: read_table(warehouse, archived_names.get(table, table), column) for table, column in sort_columns.items()
    }
    other_tables = ["int_partition__validity_indices", "int_partition__best_k", "int_partition__grouping"]
    selection = ["--select", *other_tables, *sort_columns, "--full-refresh"]
    dbt(warehouse, "run", *selection, study=STUDY, k=2, **SETTINGS)
    assert set(run_log.read_last_run(warehouse, STUDY).rebuilt_tables) == {*other_tables, *sort_columns}
    for table, column in sort_columns.items():
        pd.testing.assert_frame_equal(read_table(warehouse, table, column), expected[table])


def test_a_refit_keeps_the_archived_cluster_ids_and_skips_the_retired_id(dbt, starhouse, warehouse):
    archived_ids = read_table(warehouse, "cluster_members", "point_id").cluster_id
    dbt(warehouse, "run", "--select", "+cluster_members", study=STUDY, k=3, **SETTINGS)
    refitted_ids = read_table(warehouse, "cluster_members", "point_id").cluster_id
    # Cluster 1 splits. A refit that ignored the archived pipeline would number the clusters 0, 1 and 2.
    assert Counter(zip(archived_ids, refitted_ids, strict=True)) == {(0, 0): 97, (1, 1): 81, (1, 3): 62}

    # The models are now JSON, which the query in the docs reads.
    [query] = re.findall(r"```sql\n(.*?)```", (get_project_directory() / "docs/formats.md").read_text(), re.DOTALL)
    outcome = starhouse("sql", query, "--format", "json", "--warehouse", warehouse.root)
    assert outcome.code == 0, outcome.err
    components = json.loads(outcome.out)
    assert sorted(240 * component["weight"] for component in components) == pytest.approx([62, 81, 97], abs=0.5)
    assert all(component["mean"] for component in components)
