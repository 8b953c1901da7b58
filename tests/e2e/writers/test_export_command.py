"""`starhouse export` on a built study."""

import hashlib
import json

import pytest
from astropy.io import fits, votable
from astropy.table import Table
from deltalake import DeltaTable

from starhouse.config.project import read_column_descriptions
from tests.support.exported_files import read_exported_columns


@pytest.fixture
def export_command(sample, starhouse):
    return lambda *arguments: starhouse("export", *arguments, "--warehouse", sample.warehouse.root)


def convert_to_sorted_rows(columns):
    rows = [
        tuple(None if value != value or value == "" else value for value in row)
        for row in zip(*columns.values(), strict=True)
    ]
    return sorted(rows, key=lambda row: [(value is None, value) for value in row])


@pytest.mark.parametrize("suffix", ["csv", "parquet", "fits", "vot"])
@pytest.mark.parametrize("mart", ["stars", "filter_funnel"])
def test_exported_file_equals_its_mart(sample, export_command, tmp_path, mart, suffix):
    target = tmp_path / f"out.{suffix}"
    assert export_command(f"sample.{mart}", target).code == 0
    expected = DeltaTable(sample.warehouse.get_table_path("sample", mart)).to_pyarrow_table().to_pydict()
    actual = read_exported_columns(target)
    assert list(actual) == list(expected)
    assert convert_to_sorted_rows(actual) == convert_to_sorted_rows(expected)


def test_exported_file_has_column_descriptions_and_the_run(export_command, tmp_path):
    target = tmp_path / "stars.fits.gz"
    assert export_command("stars", target).code == 0
    column = Table.read(target)["ra_deg"]
    assert (column.unit, column.description) == ("deg", read_column_descriptions()["stars"]["ra_deg"])
    (run,) = json.loads(fits.getheader(target, 1)["RUNINFO"])["runs"]
    assert (run["study"], run["status"]) == ("sample", "complete")
    assert "seed" in run["settings"]


def test_query_export_preserves_row_order_and_converts_every_type(export_command, tmp_path):
    sql = """select id, id, id / 2 as half, 1.5 as d, array(id) as a, null as nothing, date '2024-01-31' as day,
        timestamp '2024-01-31 12:00:00' as t, count(*) over () as `n (all)` from range(0, 30, 1, 12) order by 1 desc"""
    for suffix in ("vot", "fits", "parquet"):
        outcome = export_command(sql, target := tmp_path / f"out.{suffix}")
        assert outcome.code == 0, outcome.err
    assert Table.read(target)["id"].tolist() == list(range(29, -1, -1))
    first = [column[0] for column in read_exported_columns(tmp_path / "out.fits").values()]
    assert first == [29, 29, 14.5, 1.5, "[29]", None, "2024-01-31", "2024-01-31T12:00:00", 30]


@pytest.mark.parametrize(
    ("source", "name", "expected_error"),
    [
        ("sample.stars", "existing.csv", "add --overwrite"),
        ("sample.stars", "out.xls", "not a supported export format"),
        ("sample.nothing", "out.csv", "no table"),
        ("drop table sample.stars", "out.csv", "Only statements that read"),
        ("select raise_error('no good')", "out.csv", "no good"),
    ],
)
def test_failed_export_leaves_the_directory_unchanged(export_command, tmp_path, source, name, expected_error):
    (tmp_path / "existing.csv").write_text("original")
    outcome = export_command(source, tmp_path / name)
    assert outcome.code == 1 and expected_error in outcome.err
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"existing.csv": "original"}


@pytest.mark.parametrize("source", ["blanco1.star_cluster_members", "select ra, dec from raw.blanco1 limit 3"])
def test_votable_records_input_files_and_omits_an_unknown_epoch(starhouse, blanco1, shared, tmp_path, source):
    outcome = starhouse("export", source, target := tmp_path / "out.vot", "--warehouse", blanco1.warehouse.root)
    assert outcome.code == 0, outcome.err
    file = votable.parse(target)
    assert {system.epoch for system in file.iter_coosys()} == {None}
    params = {param.name: param.value for param in file.get_first_table().params}
    (record,) = json.loads(params["datasets" if "raw." in source else "runs"])
    digest = hashlib.sha256((shared / "data/formats/blanco1_dr2.csv").read_bytes()).hexdigest()
    assert record["files"] == [{"name": "blanco1_dr2.csv", "sha256": digest}]


def test_votable_records_the_epoch_of_the_studys_stars(export_command, tmp_path):
    assert export_command("star_clusters", target := tmp_path / "clusters.vot").code == 0
    assert {system.epoch for system in votable.parse(target, verify="exception").iter_coosys()} == {"J2016.0"}
