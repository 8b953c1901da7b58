"""Commands on a warehouse of format 1."""

from deltalake import DeltaTable

from starhouse.pipeline import run_log
from tests.support.format_1 import extract_warehouse, read_rejected_rows


def test_format_1_warehouse_supports_query_load_and_rebuild(starhouse, spark, tmp_path):
    warehouse = extract_warehouse(tmp_path / "w")
    warehouse_option = ("--warehouse", warehouse.root)
    assert run_log.read_last_run(warehouse, "points").format_version == 1
    assert read_rejected_rows(warehouse) == ["torn"]
    assert (
        starhouse("sql", "select sum(n_members) as n from points.clusters", "--format", "csv", *warehouse_option).out
        == "n\n60\n"
    )

    (tmp_path / "more.csv").write_text("x,y\n0.1,0.1\n")
    assert starhouse("load", tmp_path / "more.csv", "--dataset", "points", *warehouse_option).code == 0
    outcome = starhouse("run", "--study", "points", "--set", "features=[x, y]", "--set", "k_max=4", *warehouse_option)
    assert "The 61 rows partitioned fall clearly into groups: k = 3" in outcome.out, outcome.err
    runs = DeltaTable(warehouse.get_table_path("ledger", "study_runs")).to_pandas().sort_values("finished_at")
    assert (runs.format_version.tolist(), read_rejected_rows(warehouse)) == ([1, run_log.FORMAT_VERSION], ["torn"])
