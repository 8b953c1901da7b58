"""The suite `units` on real and simulated stars. DuckDB runs the model's SQL, so no JVM is required."""

import re

import duckdb
import jinja2
import numpy as np
import pandas as pd
import pytest
import yaml

from starhouse.config.project import get_project_directory

MODEL = (get_project_directory() / "models/intermediate/quality/int_quality__unit_evidence.sql").read_text()
SUITE = yaml.safe_load((get_project_directory() / "expectations/units.yml").read_text())["expectations"]
STAR_COLUMNS = {"ra": "ra_deg", "dec": "dec_deg", "parallax": "parallax_mas", "parallax_error": "parallax_error_mas"}
STAR_COLUMNS |= {"pmra": "pmra_mas_yr", "pmdec": "pmdec_mas_yr", "source_id": "source_id"}
SOLUTION = ["parallax", "parallax_error", "pmra", "pmdec"]


@pytest.fixture(scope="module")
def find_suspected_units():
    """A function that returns the units that the failed expectations name, for a frame of Gaia columns."""
    connection = duckdb.connect(config={"threads": 1})
    connection.sql("create macro shiftright(value, bit_count) as value >> bit_count")
    query = jinja2.Template(MODEL).render(ref=str)

    def run_suite(frame):
        stars = frame.reindex(columns=list(STAR_COLUMNS)).rename(columns=STAR_COLUMNS)
        connection.register("stars", stars.assign(is_possible=True))
        evidence = connection.sql(query).df().iloc[0]
        failures = [item for item in SUITE if not evidence[item["kwargs"]["column"]] <= item["kwargs"]["max_value"]]
        return {re.search(r"probably in (\w+)", item["description"])[1] for item in failures}

    return run_suite


def simulate_box(row_count, ra_range, dec_range, parallax=0.5, error=0.2, motion=5.0):
    rng = np.random.default_rng(0)
    columns = {"source_id": rng.integers(2**32, 12 * 2**59, row_count), "parallax_error": error}
    columns |= {"ra": rng.uniform(*ra_range, row_count) % 360, "dec": rng.uniform(*dec_range, row_count)}
    means = {"parallax": parallax, "pmra": motion, "pmdec": 0}
    return pd.DataFrame(columns | {name: rng.normal(mean, error, row_count) for name, mean in means.items()})


@pytest.mark.parametrize(
    "name",
    [
        "fields/berkeley29_edr3.parquet",
        "fields/blanco1_dr2.parquet",
        "fields/control_highlat_dr3.parquet",
        "fields/ngc225_edr3_top3000.parquet",
        "fields/ngc2477_edr3_noerrors.parquet",
        "formats/dr3_sample_1000.fits",
        "formats/vizier_cg2018_praesepe.tsv",
    ],
)
def test_real_stars_fail_only_in_a_wrong_unit(find_suspected_units, reader, shared, name):
    stars = reader(shared / "data" / name).table.to_pandas().filter(STAR_COLUMNS)
    in_radians = stars.assign(ra=np.radians(stars.ra), dec=np.radians(stars.dec))
    assert find_suspected_units(stars) == set()
    assert find_suspected_units(in_radians) == find_suspected_units(in_radians.assign(source_id=-1)) == {"radians"}
    assert find_suspected_units(stars.assign(parallax=stars.parallax / 1000)) == {"arcseconds"}
    assert find_suspected_units(stars.assign(**stars.filter(SOLUTION) / 1000)) == {"arcseconds"}


def test_ids_show_radians_for_a_few_stars_in_any_base_pixel(find_suspected_units, reader, shared):
    stars = reader(shared / "data/formats/dr3_sample_1000.fits").table.to_pandas()
    stars = stars.assign(ra=np.radians(stars.ra), dec=np.radians(stars.dec))
    results = [find_suspected_units(group[:3]) for _, group in stars.groupby(stars.source_id // 2**59)]
    assert results == [{"radians"}] * 12


@pytest.mark.parametrize(
    "stars",
    [
        pytest.param(simulate_box(40, (-0.05, 0.05), (-0.05, 0.05)), id="tiny field at the origin"),
        pytest.param(simulate_box(5000, (0, 0.3), (0, 0.3)), id="dense field at the origin"),
        pytest.param(simulate_box(5000, (0, 6), (-1.5, 1.5)), id="equatorial stripe"),
        pytest.param(simulate_box(5000, (-3, 5), (-1.5, 1.5)), id="stripe across ra 0"),
        pytest.param(simulate_box(500, (10, 20), (0, 9), parallax=-0.02, error=0.02, motion=0), id="bright quasars"),
        pytest.param(simulate_box(500, (78, 82), (-70, -68), parallax=0, error=0.01, motion=2), id="LMC Cepheids"),
        pytest.param(simulate_box(500, (10, 11), (0, 1), parallax=0.05, error=0.0), id="distant, without errors"),
        pytest.param(simulate_box(4, (10, 11), (0, 1), parallax=0.001, error=0.001), id="four unusual stars"),
    ],
)
def test_unusual_stars_in_the_right_units_pass(find_suspected_units, stars):
    assert find_suspected_units(stars) == set()
