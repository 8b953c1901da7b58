"""`starhouse.run`, and the example notebook."""

import html
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from astropy import units as u
from deltalake import DeltaTable

import starhouse as api
from starhouse.config.project import get_project_directory


def test_the_example_notebook_builds_the_same_marts_as_the_cli(sample, tmp_path, monkeypatch, capsys):
    """The cells are plain Python, so they run in this process, where Spark has already started."""
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for cell in json.loads((get_project_directory() / "docs/example.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), namespace)
    study, members = namespace["study"], namespace["members"]
    assert "star_clusters" in capsys.readouterr().err  # in the progress messages
    assert "star cluster" in study._repr_html_() and not (study.warehouse / "reports").exists()
    assert study.findings[-1] in html.unescape(study.report.read_text())
    assert members["parallax_mas"].unit == u.mas
    assert sorted(members["source_id"]) == sorted(sample.read_table("star_cluster_members").source_id)
    actual, expected = (
        table.sort_values("cluster_id", ignore_index=True)
        for table in (namespace["clusters"], sample.read_table("star_clusters"))
    )
    pd.testing.assert_frame_equal(actual, expected.astype(actual.dtypes), rtol=1e-6)

    with pytest.raises(api.NotFoundError, match="has no mart starz"):
        study.to_pandas("starz")
    shutil.rmtree(study.warehouse / f"{study.name}.db/star_clusters")
    with pytest.raises(api.StorageError, match="A later run has replaced"):
        study.to_pandas("star_clusters")
    del study.report  # clears the cached property
    with pytest.raises(api.StorageError, match="A later run has replaced"):
        study.report.exists()


def test_concurrent_runs_on_the_same_and_different_warehouses_are_serialized(sample, tmp_path):
    first, second = (shutil.copytree(sample.warehouse.root, tmp_path / name) for name in ("first", "second"))
    with ThreadPoolExecutor(3) as executor:
        studies = list(executor.map(lambda root: api.run(warehouse=root), [first, first, second]))
    assert all(study.findings and study.findings == studies[0].findings for study in studies)
    intervals = []
    for study in studies:
        runs = DeltaTable(study.warehouse / "ledger.db/study_runs").to_pyarrow_table().to_pylist()
        (run,) = (run for run in runs if run["run_id"] == study.run_id)
        assert run["status"] == "complete"
        intervals.append((run["started_at"], run["finished_at"]))
    times = [time for interval in sorted(intervals) for time in interval]
    assert times == sorted(set(times))


def test_run_with_json_prints_one_object_with_the_run_id_tables_and_findings(sample, starhouse, tmp_path):
    warehouse = shutil.copytree(sample.warehouse.root, tmp_path / "w")
    result = json.loads(starhouse("run", "--json", "--warehouse", warehouse).out)
    assert result["run_id"] in DeltaTable(warehouse / "ledger.db/study_runs").to_pandas().run_id.tolist()
    assert DeltaTable(result["tables"]["star_clusters"]).to_pandas().shape == sample.read_table("star_clusters").shape
    assert all(sentence in sample.outcome.out for sentence in result["findings"]) and result["findings"]
