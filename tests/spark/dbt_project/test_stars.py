"""The `stars` mart, the filter funnel and the quality gate, built with dbt from small files."""

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from deltalake import DeltaTable

from starhouse.ingestion import ingest_files
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.errors import QualityGateError
from tests.support.uniform_stars import FIRST_ID, generate_stars

MAS_IN_DEG = 1 / 3_600_000  # one milliarcsecond, in degrees


@pytest.fixture(scope="module")
def edge_case_study(dbt, tmp_path_factory):
    """A study of two overlapping cones, with one row that fails each cut and evidence for two stars."""
    directory = tmp_path_factory.mktemp("edge_cases")
    stars = generate_stars()
    stars.loc[10, "dec"] = 95
    stars.loc[11, ["parallax", "parallax_error", "pmra", "pmdec"]] = np.nan
    stars.loc[12, "parallax"] = -0.5
    stars.loc[13, "parallax_error"] = 3
    stars.loc[14, "pmra"] = 9000
    stars[:120].to_csv(directory / "b.csv", index=False)
    stars[100:].drop(columns="parallax_error").to_csv(directory / "a.csv", index=False)
    (directory / "evidence.csv").write_text(f"GRUPO,ID\nHyades,{FIRST_ID}\nit's {{{{ 1 }}}},{FIRST_ID + 1}\nx,5\n")
    warehouse = Warehouse.from_location(directory / "ware [house]")
    with warehouse.acquire_write_lock():
        ingest_files(None, warehouse, [directory / "a.csv", directory / "b.csv"], "edge_cases")
    selection = ["-s", "+filter_funnel", "+quality_results"]
    return dbt(
        warehouse, "run", *selection, study="edge_cases", steps="partition", evidence=str(directory / "evidence.csv")
    )


def test_star_in_files_with_and_without_ids_is_deduplicated(dbt, tmp_path):
    stars = generate_stars()
    stars[:120].to_parquet(tmp_path / "with_ids.parquet")
    stars[100:].drop(columns="source_id").to_parquet(tmp_path / "without_ids.parquet")
    warehouse = Warehouse.from_location(tmp_path / "warehouse")
    with warehouse.acquire_write_lock():
        ingest_files(None, warehouse, [tmp_path / "with_ids.parquet", tmp_path / "without_ids.parquet"], "mixed")
    ids = dbt(warehouse, "run", "-s", "stars", study="mixed").read_table("stars").source_id
    assert sorted(ids[ids > 0]) == list(stars.source_id[:120])
    assert (ids < 0).sum() == 80


def test_positions_and_velocities_match_astropy(edge_case_study):
    stars = edge_case_study.read_table("stars").query("is_possible and has_positive_parallax")
    expected = SkyCoord(
        ra=stars.ra_deg.values * u.deg,
        dec=stars.dec_deg.values * u.deg,
        distance=(stars.parallax_mas.values * u.mas).to(u.pc, u.parallax()),
    )
    assert {90, -90} < set(stars.dec_deg)
    np.testing.assert_allclose(stars[["x_pc", "y_pc", "z_pc"]].T, expected.cartesian.xyz.value, atol=1e-9)
    for motion, velocity in (("pmra_mas_yr", "v_ra_km_s"), ("pmdec_mas_yr", "v_dec_km_s")):
        speed = (stars[motion].values * u.mas / u.yr * expected.distance).to(u.km / u.s, u.dimensionless_angles())
        np.testing.assert_allclose(stars[velocity], speed.value, rtol=1e-10)
    actual = SkyCoord(stars.l_deg.values * u.deg, stars.b_deg.values * u.deg, frame="galactic")
    # astropy's Galactic frame differs slightly from the Gaia Archive's.
    assert actual.separation(expected.galactic).deg.max() < 25 * MAS_IN_DEG


def test_funnel_counts_each_invalid_row_at_its_cut(edge_case_study):
    funnel = edge_case_study.read_table("filter_funnel").sort_values("cut_order")
    assert dict(zip(funnel.cut, funnel.rows_removed, strict=True)) == {
        "repeated source": 20,
        "impossible value": 1,
        "no parallax or motion": 1,
        "parallax not positive": 1,
        "imprecise parallax": 1,
        "missing feature": 0,
        "outlier": 1,
    }
    assert list(funnel.rows_in) == [220, *funnel.rows_out[:-1]]


def test_duplicated_star_keeps_its_most_complete_row(edge_case_study):
    stars = edge_case_study.read_table("stars").set_index("source_id")
    assert sorted(stars.index) == list(generate_stars().source_id)
    assert stars.parallax_error_mas[FIRST_ID + 110] == 0.1


def test_out_of_range_row_is_reported_as_a_warning(edge_case_study):
    failed = edge_case_study.read_table("quality_results").query("not success")
    assert list(failed.severity) == ["warning"]
    assert f"1 of 200 rows, such as source_id {FIRST_ID + 10}" in failed.details.item()


def test_evidence_file_labels_rows_by_source_id(edge_case_study):
    rows = edge_case_study.read_table("int_partition__rows").dropna(subset="label")
    assert dict(zip(rows.point_id, rows.label, strict=True)) == {FIRST_ID: "Hyades", FIRST_ID + 1: "it's {{ 1 }}"}


def test_failed_quality_gate_publishes_nothing_and_reports_source_ids(dbt, tmp_path):
    generate_stars().assign(dec=lambda stars: stars.dec + 200).to_csv(tmp_path / "bad.csv", index=False)
    warehouse = Warehouse.from_location(tmp_path / "warehouse")
    with warehouse.acquire_write_lock():
        ingest_files(None, warehouse, [tmp_path / "bad.csv"], "bad")
    with pytest.raises(QualityGateError, match=r"gate landed failed.*200 of 200 rows, such as source_id \d{19}"):
        dbt(warehouse, "run", study="bad")
    assert warehouse.list_studies() == []
    for table in ("int_partition*", "int_populations*", "star_clusters"):
        assert not list(warehouse.get_work_directory("bad").glob(f"draft/{table}"))
    assert (
        DeltaTable(warehouse.get_table_path("ledger", "study_runs")).to_pyarrow_table().to_pandas().status.item()
        == "failed"
    )
    assert "dec_deg" in set(
        DeltaTable(warehouse.get_table_path("ledger", "quality_failures")).to_pyarrow_table().to_pandas().column_name
    )


def test_galactic_coordinates_match_gaia_archive(dbt, shared, tmp_path):
    warehouse = Warehouse.from_location(tmp_path)
    with warehouse.acquire_write_lock():
        ingest_files(None, warehouse, [shared / "data/formats/dr3_sample_1000.fits"], "sky")
    archive = DeltaTable(warehouse.get_table_path("raw", "sky")).to_pandas(columns=["source_id", "l", "b"])
    stars = dbt(warehouse, "run", "-s", "stars", study="sky").read_table("stars").merge(archive, on="source_id")
    actual, expected = (
        SkyCoord(stars[longitude], stars[latitude], unit="deg")
        for longitude, latitude in (("l_deg", "b_deg"), ("l", "b"))
    )
    assert len(stars) == 1000
    assert actual.separation(expected).deg.max() < 0.01 * MAS_IN_DEG
