"""Magnitudes that staging derives, and the gate on undeclared units, built with dbt."""

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table

from starhouse.ingestion import ingest_files
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.errors import QualityGateError

ASTROMETRY = ["source_id", "ra", "dec", "parallax", "pmra", "pmdec"]
FLUXES = {"phot_g_mean_flux": "FG", "phot_bp_mean_flux": "FBP", "phot_rp_mean_flux": "FRP"}


def load_stars(directory, stars):
    stars.to_parquet(directory / "stars.parquet")
    warehouse = Warehouse.from_location(directory / "warehouse")
    ingest_files(None, warehouse, [directory / "stars.parquet"], "field")
    return warehouse


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "release"), [("dr2_rv.fits", "DR2"), ("dr3_sample_1000.fits", "DR3")])
def test_magnitudes_from_fluxes_or_colours_equal_the_archive_values(dbt, shared, tmp_path, name, release):
    archive = Table.read(shared / "data/formats" / name).to_pandas().sort_values("source_id", ignore_index=True)
    archive["bp_g"] = archive.phot_bp_mean_mag - archive.phot_g_mean_mag
    archive["g_rp"] = archive.phot_g_mean_mag - archive.phot_rp_mean_mag
    archive["bp_rp"] = archive.phot_bp_mean_mag - archive.phot_rp_mean_mag
    columns = archive[[*ASTROMETRY, *FLUXES, "bp_g", "g_rp", "phot_rp_mean_mag"]].copy()
    # Odd rows have only fluxes. Even rows have colours and an RP magnitude, and fluxes that are not positive.
    has_colours = (archive.index % 2 == 0) & archive.bp_rp.notna()
    columns.loc[~has_colours, ["bp_g", "g_rp", "phot_rp_mean_mag"]] = np.nan
    columns.loc[has_colours, list(FLUXES)] = [0, -1, np.nan]
    warehouse = load_stars(tmp_path, columns.rename(columns=FLUXES))
    stars = dbt(warehouse, "run", "-s", "stars", study="field", release=release).read_table("stars")
    actual = stars.sort_values("source_id")[["g_mag", "bp_rp_mag"]]
    np.testing.assert_allclose(actual, archive[["phot_g_mean_mag", "bp_rp"]], atol=1e-5)


def test_cluster_is_found_and_dated_from_galactic_positions_and_fluxes(dbt, shared, tmp_path):
    positions = pd.read_csv(shared / "faults/astrometry/galactic_frame.csv")[["source_id", "l", "b"]]
    stars = pd.read_csv(shared / "faults/astrometry/derived_photometry.csv").drop(columns=["ra", "dec"])
    warehouse = load_stars(tmp_path, stars.merge(positions))
    study = dbt(warehouse, "run", "-s", "+star_clusters", study="field", steps=["search"])
    (cluster,) = study.read_table("star_clusters").itertuples()
    assert cluster.ra_deg == pytest.approx(0.745, abs=0.03)
    assert cluster.log_age == pytest.approx(8.75, abs=0.15)


@pytest.mark.filterwarnings("ignore")
def test_gate_names_arcseconds_and_radians(dbt, shared, tmp_path):
    stars = Table.read(shared / "data/formats/dr3_sample_1000.fits").to_pandas()[ASTROMETRY]
    stars = stars.assign(ra=np.radians(stars.ra), dec=np.radians(stars.dec), parallax=stars.parallax / 1000)
    with pytest.raises(QualityGateError, match="gate units failed: the parallaxes are probably in arcseconds") as error:
        dbt(load_stars(tmp_path, stars), "run", "-s", "+int_quality__stars_gate", study="field")
    details = {finding["column_name"]: finding["details"] for finding in error.value.findings}
    assert details["radian_id_fraction"] == "found 1.0"
