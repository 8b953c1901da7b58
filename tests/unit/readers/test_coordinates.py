"""Positions and proper motions in other notations, frames and conventions, compared with astropy's."""

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import FK4, FK5, SkyCoord
from astropy.table import QTable, Table

from starhouse_udfs.errors import InputError
from tests.support import table_formats

pytestmark = pytest.mark.filterwarnings("ignore")

MAS_PER_YEAR = u.mas / u.yr
RNG = np.random.default_rng(0)
STARS = SkyCoord(
    ra=[12.76, 0.001, *RNG.uniform(0, 360, 18)] * u.deg,
    dec=[-0.85, -0.001, *RNG.uniform(-89, 89, 18)] * u.deg,
    pm_ra_cosdec=RNG.normal(0, 30, 20) * MAS_PER_YEAR,
    pm_dec=RNG.normal(0, 30, 20) * MAS_PER_YEAR,
)
POSITIONS = SkyCoord(STARS.ra, STARS.dec)
B1900 = FK4(equinox="B1900")
B1950 = POSITIONS.transform_to(FK4(equinox="B1950"))


def assert_positions_equal(result, expected=POSITIONS, tolerance=0.1 * u.mas):
    assert SkyCoord(result["ra"], result["dec"], unit="deg").separation(expected).max() < tolerance


def assert_motions_equal(result, tolerance=1e-5):
    assert result["pmra"] == pytest.approx(STARS.pm_ra_cosdec.value, abs=tolerance)
    assert result["pmdec"] == pytest.approx(STARS.pm_dec.value, abs=tolerance)


def make_csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


@pytest.mark.parametrize(
    ("name", "row_count", "first_row"),
    [
        ("sexagesimal_unit.csv", 900, {"ra": 12.760306, "dec": -0.850708}),
        ("sexagesimal_syntax.csv", 900, {"ra": 0.760306, "dec": -0.850708}),
        ("coordinate_frame.ecsv", 900, {"ra": 12.760306, "dec": -0.850708, "pmra": 0.877111, "coord_ra": 12.120678}),
        ("galactic_frame.csv", 900, {"ra": 0.760306, "dec": -0.850708, "l": 97.082746, "pmra": 0.877111}),
        ("skycoord_pm_without_cosdec.ecsv", 12, {"pmra": 19.486, "pmdec": -44.406252, "coord_pm_ra": 21.260896}),
        ("voparquet_arcsec.parquet", 12, {"parallax": 7.405410, "pmdec": -44.406252}),
    ],
)
def test_regression_file_loads_with_the_expected_first_row(reader, shared, name, row_count, first_row):
    result = reader(shared / "faults/astrometry" / name)
    assert (result.file_table.row_count, result.file_table.malformed_rows) == (row_count, [])
    assert {name: result[name][0] for name in first_row} == pytest.approx(first_row, rel=3e-5)


@pytest.mark.parametrize("unit", ["hourangle", "deg"])
@pytest.mark.parametrize("notation", [{"sep": ":"}, {"sep": " ", "pad": True}, {}, {"format": "unicode"}])
def test_sexagesimal_positions_equal_astropy_in_each_notation(reader, unit, notation):
    ra = STARS.ra.to_string(unit, precision=8, **notation)
    dec = [text.replace("-", "\u2212") for text in STARS.dec.to_string(precision=8, alwayssign=True, **notation)]
    assert_positions_equal(reader(make_csv(ra=ra, dec=dec)))


@pytest.mark.parametrize(
    ("ra_name", "ra", "dec", "expected"),
    [
        ("ra", "00 03.5", "-00 51", (0.875, -0.85)),
        ("ra", "1h30m", "0d30mS", (22.5, -0.5)),
        ("ra", "01H30M00S", "\u201300\u00ba30'36''", (22.5, -0.51)),
        ("ra", "1.5h", "2.5d", (22.5, 2.5)),
        ("ra", "12d45", "1.5e-1", (12.75, 0.15)),
        ("ra", "01:30:00,0", "- 0 30 00", (22.5, -0.5)),
        ("ra [deg]", "12:45:00", "1:30", (12.75, 1.5)),
        ("ra (dms)", "12 45 00", "1 30", (12.75, 1.5)),
        ("ra [h]", "01:30:00", "1:30", (22.5, 1.5)),
        ("ra_hours", "1.5", "1.5", (22.5, 1.5)),
        ("ra [hours]", "1.5", "1.5", (22.5, 1.5)),
    ],
)
def test_sexagesimal_unit_comes_from_the_value_or_the_header(reader, ra_name, ra, dec, expected):
    result = reader(f"name\t{ra_name}\tdec\na\t{ra}\t{dec}\n")
    assert (*result["ra"], *result["dec"]) == pytest.approx(expected)


def test_invalid_angle_is_a_malformed_row_and_does_not_change_the_unit(reader):
    result = reader(make_csv(ra=["01:30:00"] * 5 + ["99:99:99", "01:75:00", "1x30", None], dec=1.5))
    assert result["ra"] == pytest.approx([22.5] * 5 + [None])
    assert [row.line for row in result.file_table.malformed_rows] == [7, 8, 9]


@pytest.mark.parametrize("format_name", ["ECSV", "FITS", "HDF5", "Parquet"])
@pytest.mark.parametrize("frame", [B1900, "fk4noeterms", FK5(equinox="J1975"), "fk5", "galactic"])
def test_skycoord_in_another_frame_is_converted_to_icrs(reader, tmp_path, format_name, frame):
    table = QTable({"coord": STARS.transform_to(frame), "parallax": np.ones(len(STARS))})
    result = reader(table_formats.write_table(format_name, table, tmp_path))
    assert_positions_equal(result)
    # astropy adds FK4's E-terms with finite differences over one second, which adds noise to this test's input.
    assert_motions_equal(result, tolerance=3 if frame is B1900 else 1e-5)


def test_ecliptic_skycoord_is_converted_to_icrs(reader, tmp_path):
    table = QTable({"coord": STARS.barycentrictrueecliptic, "parallax": np.ones(len(STARS))})
    result = reader(table_formats.write_table("ECSV", table, tmp_path))
    assert_positions_equal(result)
    assert_motions_equal(result)


@pytest.mark.parametrize("declaration", ["name", "description", "FITS", "IPAC", "ECSV", "COOSYS", "default COOSYS"])
def test_declared_b1950_positions_are_converted_and_the_originals_kept(reader, tmp_path, declaration):
    table, format_name = Table({"ra": B1950.ra.deg, "dec": B1950.dec.deg}), "ECSV"
    if declaration == "name":
        table.rename_columns(["ra", "dec"], ["RAB1950", "DEB1950"])
    elif declaration == "description":
        table["ra"].description = "Right ascension (1950), at epoch J2000"
    elif "COOSYS" in declaration:
        format_name = "VOTable with nrows"
    else:
        format_name = declaration
        table.meta = {"EQUINOX": 1950.0} if declaration != "IPAC" else {"keywords": {"EQUINOX": {"value": "B1950"}}}
    path = table_formats.write_table(format_name, table, tmp_path)
    if "COOSYS" in declaration:
        text = path.read_text().replace("<FIELD ", '<FIELD ref="c" ' if declaration == "COOSYS" else "<FIELD ")
        path.write_text(text.replace("<TABLE ", '<COOSYS ID="c" system="eq_FK4" equinox="B1950"/><TABLE '))
    result = reader(path)
    assert_positions_equal(result)
    assert result["RAB1950" if declaration == "name" else "ra_in_file"] == pytest.approx(B1950.ra.deg, rel=1e-15)


@pytest.mark.parametrize(
    ("description", "header"),
    [
        ("Right ascension (ICRS) at Ep=2016.0", {"EQUINOX": 1950.0}),
        ("Right ascension at epoch J1991.25", {}),
        ("Right ascension (J2000), precessed from B1950", {}),
        ("", {"EQUINOX": 2000.0, "RADESYS": "FK5"}),
        ("", {"EQUINOX": 2016.0}),
        ("", {"EQUINOX": 1950.0, "RADESYS": "ICRS"}),
    ],
)
def test_icrs_positions_are_stored_unchanged(reader, tmp_path, description, header):
    table = Table({"ra": [1.5], "dec": [2.5]}, descriptions={"ra": description}, meta=header)
    result = reader(table_formats.write_table("FITS", table, tmp_path))
    assert result.table.drop_columns("_row").to_pylist() == [{"ra": 1.5, "dec": 2.5}]


@pytest.mark.parametrize("format_name", ["ECSV", "HDF5", "Parquet"])
def test_frame_and_convention_of_skycoord_to_table_are_applied(reader, tmp_path, format_name):
    stars = STARS.transform_to(FK5(equinox="J1975"))
    stars.differential_type = "spherical"
    result = reader(table_formats.write_table(format_name, stars.to_table(), tmp_path))
    assert_positions_equal(result)
    assert_motions_equal(result)


def test_column_that_resembles_a_galactic_motion_is_not_read_as_one(reader):
    assert reader("ra,dec,mu_B [mag/arcsec2]\n1,2,21.5\n").table.to_pylist()[0]["mu_B_[mag/arcsec2]"] == 21.5


def test_unknown_frame_is_rejected(reader, tmp_path):
    path = table_formats.write_table("ECSV", QTable({"coord": B1950}), tmp_path)
    with pytest.raises(InputError, match="frame orphan is not supported"):
        reader(path.read_text().replace("frame: fk4", "frame: orphan"))


@pytest.mark.parametrize("has_equatorial_positions", [False, True])
def test_galactic_motions_and_their_covariance_are_rotated_to_icrs(reader, has_equatorial_positions):
    galactic = STARS.galactic
    positions = (
        {"ra": STARS.ra.deg, "dec": STARS.dec.deg}
        if has_equatorial_positions
        else {"GLON": galactic.l.deg, "GLAT": galactic.b.deg}
    )
    motions = {"pml": galactic.pm_l_cosb.value, "pmb": galactic.pm_b.value}
    result = reader(make_csv(**positions, **motions, pml_error=0.3, pmb_error=0.1, pml_pmb_corr=0.5))
    assert_positions_equal(result)
    assert_motions_equal(result)
    assert result["pml"] == motions["pml"].tolist()

    noise = RNG.multivariate_normal([0, 0], [[0.09, 0.015], [0.015, 0.01]], 50_000).T * MAS_PER_YEAR
    position = np.ones(50_000) * galactic.l[0], np.ones(50_000) * galactic.b[0]
    samples = SkyCoord(*position, pm_l_cosb=noise[0], pm_b=noise[1], frame="galactic").icrs
    samples = np.array([samples.pm_ra_cosdec.value, samples.pm_dec.value])
    actual = [result[name][0] for name in ("pmra_error", "pmdec_error", "pmra_pmdec_corr")]
    assert actual == pytest.approx([*samples.std(axis=1), np.corrcoef(samples)[0, 1]], abs=0.01)


def test_missing_or_invalid_galactic_position_gives_a_null_position(reader):
    assert reader("l,b,parallax\n,1,1\n1,95.5,1\n0,0,1\n")["ra"] == pytest.approx([None, None, 266.404988])


@pytest.mark.parametrize(
    ("unit", "description"),
    [("s/yr", ""), ("ms/yr", ""), ("mas/yr", "Proper motion in RA, not multiplied by cos(dec)")],
)
def test_motion_without_cosine_is_multiplied_by_it(reader, tmp_path, unit, description):
    table = Table({"ra": STARS.ra.deg, "dec": STARS.dec.deg, "pmDE": STARS.pm_dec.value})
    scale = {"s/yr": 15_000, "ms/yr": 15, "mas/yr": 1}[unit]
    table["pmRA"] = STARS.pm_ra_cosdec.value / np.cos(STARS.dec.rad) / scale * u.Unit(unit)
    table["pmRA"].description = description
    assert_motions_equal(reader(table_formats.write_table("ECSV", table, tmp_path)))


@pytest.mark.parametrize("source_ids", [[5, 4, 5], [1_234_567_890_123_456_789 + i for i in range(3)]])
def test_business_table_with_a_source_id_is_not_gaia(reader, source_ids):
    result = reader(make_csv(source_id=source_ids, l=[1.5, 2.5, -999], b=2.5, Epoch=2016))
    assert not result.file_table.is_gaia
    assert (result["source_id"], result["l"], result["Epoch"]) == (source_ids, [1.5, 2.5, -999], [2016] * 3)


def test_leads_table_is_not_gaia(reader, shared):
    assert not reader(shared / "faults/values/leads_source_id.csv").file_table.is_gaia
