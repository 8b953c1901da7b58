"""The ids, column names, units and releases of Gaia files."""

import gzip

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import Table

from starhouse_udfs.errors import InputError

IDS = [int(i) << 7 for i in np.random.default_rng(0).integers(2**54, 2**55, 40)]


def make_stars_csv(ids, **columns):
    columns = {"source_id": ids, "ra": [1.5] * len(ids), "dec": [2.5] * len(ids)} | columns
    return "\n".join(",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)]) + "\n"


ROUNDING_FUNCTIONS = {
    "pandas": lambda i: repr(float(i)),
    "spreadsheet": lambda i: f"{i:.5E}",
    "fifteen digits": lambda i: round(i, -4),
    "float and back": lambda i: int(float(i)),
}


@pytest.mark.parametrize("rounding", ROUNDING_FUNCTIONS)
def test_rounded_ids_are_recovered_from_matching_designations_or_rejected(reader, rounding):
    rounded = list(map(ROUNDING_FUNCTIONS[rounding], IDS))
    assert reader(make_stars_csv(rounded, designation=[f"b'Gaia DR3 {i}'" for i in IDS]))["source_id"] == IDS
    with pytest.raises(InputError, match="rounded to floating point"):
        reader(make_stars_csv(rounded))
    with pytest.raises(InputError, match="rounded to floating point"):
        reader(make_stars_csv(rounded, designation=[f"Gaia DR3 {i // 2}" for i in IDS]))


@pytest.mark.parametrize(
    "ids", [IDS, [4 * 10**18 + 512 * i for i in range(40)], [i << 35 for i in range(2**26, 2**26 + 40)], [1, 2, 3]]
)
def test_exact_ids_load_unchanged(reader, ids):
    assert reader(make_stars_csv(ids))["source_id"] == ids
    assert reader(make_stars_csv([f"{i}.0" for i in ids]))["source_id"] == ids


def test_non_numeric_ids_load_as_source_id_in_file(reader):
    result = reader(make_stars_csv(["007", "star 8"], designation=["J0340+24", "J0341+25"]))
    assert result["source_id_in_file"] == ["007", "star 8"]
    assert not {"source_id", "designation"} & set(result.table.column_names)


def test_unparsable_non_gaia_value_does_not_reject_the_row(reader):
    result = reader(make_stars_csv(IDS, mass=["<0.1"] + [0.5] * 39))
    assert (result.file_table.row_count, result["mass"][0]) == (40, "<0.1")


def test_bulk_download_ecsv_loads_with_declared_types_and_nulls(reader):
    columns = {"designation": "string", "source_id": "int64", "ra": "float64", "dec": "float64"}
    columns |= {"parallax": "float64", "has_rvs": "bool", "n": "int16", "libname": "string"}
    header = "# %ECSV 1.0\n# ---\n# delimiter: ','\n# datatype:\n"
    header += "".join(f"# -\n#   name: {name}\n#   datatype: {datatype}\n" for name, datatype in columns.items())
    header += "# meta: {}\n" + "# \n" * 1000 + ",".join(columns) + "\n"
    rows = f'"Gaia DR3 {IDS[0]}",{IDS[0]},1.5,2.5,null,"False",null,null\n'
    rows += f'"Gaia DR3 {IDS[1]}",{IDS[1]},1.5,2.5,1.0E-4,"True",3,"MARCS"\n'
    result = reader(gzip.compress((header + rows).encode()))
    assert result.table.select(["source_id", "parallax", "has_rvs", "n", "libname"]).to_pydict() == {
        "source_id": IDS[:2],
        "parallax": [None, 1e-4],
        "has_rvs": [False, True],
        "n": [None, 3],
        "libname": [None, "MARCS"],
    }


@pytest.mark.parametrize("suffix", ["ecsv", "fits", "vot", "parquet"])
@pytest.mark.filterwarnings("ignore")
def test_declared_units_are_converted_to_archive_units(reader, tmp_path, suffix):
    table = Table({"RA": [1.0] * u.rad, "Dec": [30.0] * u.arcmin, "Plx": [0.5] * u.arcsec, "RV": [1500.0] * u.m / u.s})
    table["pmRA"] = [2.0] * u.arcsec / u.yr
    table.write(tmp_path / f"t.{suffix}", format={"vot": "votable"}.get(suffix))
    row = reader(tmp_path / f"t.{suffix}").table.drop_columns("_row").to_pylist()[0]
    assert row == pytest.approx({"ra": 180 / np.pi, "dec": 0.5, "parallax": 500, "radial_velocity": 1.5, "pmra": 2000})


def test_units_in_column_names_and_sexagesimal_positions_are_converted(reader):
    result = reader('RAJ2000;DEJ2000;Plx [arcsec]\n"h:m:s";"d:m:s";\n-----;-----;---\n03 47 24.5;-00 07 12;0.007\n')
    expected = SkyCoord("03h47m24.5s -00d07m12s")
    assert result["ra"] + result["dec"] + result["parallax"] == pytest.approx([expected.ra.deg, expected.dec.deg, 7])
    with pytest.raises(InputError, match="in pc, which cannot be converted to mas"):
        reader("ra,dec,parallax (pc)\n1,2,3\n")


def test_cross_match_selects_the_position_and_magnitude_next_to_the_parallax(reader):
    result = reader("ra_1,dec_1,gmag,a,b_mag,c,ra_2,dec_2,parallax,Gmag\n1.1,1.2,1.3,0,0,0,2.1,2.2,2.3,2.4\n")
    assert (result["ra"], result["dec"], result["phot_g_mean_mag"]) == ([2.1], [2.2], [2.4])


@pytest.mark.parametrize(
    ("text", "release"),
    [
        ("ra,dec,ref_epoch\n1,2,2015.5\n", "DR2"),
        ("ra,dec,ref_epoch\n1,2,2016.0\n", "DR3"),
        ("ra,dec,ref_epoch,dr2_radial_velocity\n1,2,2016.0,3\n", "EDR3"),
        ("ra,dec,designation\n1,2,Simulated 7\n", "SIM"),
        (f"source_id\nGaia EDR3 {IDS[0]}\n", "EDR3"),
        (f"GaiaDR2,Cluster\n{IDS[0]},A\n", "DR2"),
        ("#Name: I/355/gaiadr3\nRA_ICRS,DE_ICRS\n1,2\n", "DR3"),
        ("ra,dec\n1,2\n", None),
        ("ra,dec,nueff\n1,2,1.5\n", "DR3"),
        ("ra,dec,astrometric_params_solved\n1,2,95\n", "DR3"),
        ("ra,dec,pseudocolour,RVDR2\n1,2,1.5,3\n", "EDR3"),
        ("ra,dec,teff_gspphot,ref_epoch\n1,2,5000,2017.5\n", "DR4"),
        ("ra,dec,teff_gspphot,has_epoch_astrometry\n1,2,5000,true\n", "DR4"),
        ("ra,dec,pseudocolour,tentative_parallax_bias\n1,2,1.5,-0.056\n", "DR4"),
        ("ra,dec,pseudocolour,tentative_parallax_bias_mas\n1,2,1.5,\n", "DR3"),
        ("ra,dec,tentative_parallax_bias,ref_epoch\n1,2,-0.056,2016.0\n", "DR3"),
        ("ra,dec,tentative_parallax_bias,teff_val\n1,2,-0.056,5000\n", None),
        ("ra,dec,pseudocolour,astrometry_origin\n1,2,1.5,all_source_astrometry\n", "DR4"),
        ("ra,dec,pseudocolour,unreliable_astrometry\n1,2,1.5,false\n", "DR4"),
        ("ra,dec,solution_id\n1,2,1636464728270176263\n", "DR4"),
        ("# from gaiadr4.gaia_source\nra,dec,teff_gspphot\n1,2,5000\n", "DR4"),
        (f"DR4Name,teff_gspphot\nGaia DR4 {IDS[0]},5000\n", "DR4"),
        (f"designation,teff_gspphot\nGaia DR10 {IDS[0]},5000\n", "DR10"),
        ("ra,dec,teff_gspphot,ref_epoch\n1,2,5000,2020.0\n", None),
        ("ra,dec,teff_gspphot,solution_id\n1,2,5000,2888461026438823936\n", None),
    ],
)
def test_release_is_detected_from_the_evidence_in_the_file(reader, text, release):
    assert reader(text).file_table.release == release


def test_real_dr4_rows_load_as_dr4_with_their_bias(reader, shared):
    path = shared / "data/dr4/beta_pic_dr4.csv"
    expected, result = pd.read_csv(path, float_precision="round_trip"), reader(path)
    assert (result.file_table.release, result.file_table.row_count, result.file_table.warnings) == ("DR4", 25, [])
    assert result["source_id"] == expected.source_id.tolist()
    assert result["tentative_parallax_bias"] == expected.tentative_parallax_bias.tolist()
    np.testing.assert_array_equal(result.table["parallax"].to_numpy(), expected.parallax)


@pytest.mark.parametrize("release", ["DR3", "DR4"])
def test_real_rows_with_only_shared_columns_get_their_release_from_errors(reader, shared, release):
    rows = pd.read_csv(shared / f"data/dr4/beta_pic_{release.lower()}.csv")
    columns = ["ra", "dec", "parallax", "parallax_error", "pmra_error", "pmdec_error", "pseudocolour"]
    file = reader(rows[columns].to_csv(index=False)).file_table
    assert file.release == release
    assert any("has no tentative_parallax_bias" in warning for warning in file.warnings) == (release == "DR4")


def test_dr4_extract_without_designation_is_dr4(reader, shared):
    result = reader(shared / "faults/astrometry/dr4_no_designation.csv")
    assert (result.file_table.release, result["tentative_parallax_bias"]) == ("DR4", [-0.056] * 40)


def test_parallax_bias_in_microarcseconds_is_converted_to_mas(reader):
    assert reader("ra,dec,tentative_parallax_bias [uas]\n1,2,-56\n")["tentative_parallax_bias"] == pytest.approx(
        [-0.056]
    )


def test_file_with_two_releases_is_rejected(reader):
    with pytest.raises(InputError, match="mixes stars of DR2 and DR3"):
        reader(make_stars_csv(IDS[:2], designation=[f"Gaia DR2 {IDS[0]}", f"Gaia DR3 {IDS[1]}"]))
    with pytest.raises(InputError, match="mixes stars of DR2 and DR3"):
        reader(make_stars_csv(IDS[:2], ref_epoch=[2015.5, 2016.0]))


@pytest.mark.parametrize(
    "other_columns", [{"ref_epoch": [2017.5]}, {"ref_epoch": [2020.0]}, {"designation": [f"Gaia DR5 {IDS[1]}"]}]
)
def test_file_of_a_later_release_is_rejected_by_a_dr3_dataset(dataset, other_columns):
    dataset.load_files(dataset.write_file("a.csv", make_stars_csv(IDS[:1], ref_epoch=[2016.0])))
    with pytest.raises(InputError, match="releases differ"):
        dataset.load_files(dataset.write_file("b.csv", make_stars_csv(IDS[1:2], teff_gspphot=[5000], **other_columns)))


@pytest.mark.parametrize("names", [("dr2_radial_velocity", "dr2_radial_velocity_error"), ("RVDR2", "e_RVDR2")])
def test_edr3_velocity_columns_load_as_radial_velocity(reader, names):
    result = reader(make_stars_csv(IDS[:1], **dict(zip(names, [[3.5], [0.5]], strict=True)), epsi=[0.25]))
    assert result["radial_velocity"] + result["radial_velocity_error"] == [3.5, 0.5]
    assert (result["astrometric_excess_noise"], result.file_table.release) == ([0.25], "EDR3")


def test_cluster_radius_is_converted_to_degrees_and_a_length_is_rejected(reader):
    assert reader("Name,ra,dec,R50 [arcmin]\nA,1,2,30\n")["r50"] == [0.5]
    with pytest.raises(InputError, match="in pc, which cannot be converted to deg"):
        reader("Name,ra,dec,r50 [pc]\nA,1,2,30\n")


@pytest.mark.parametrize(("row_count", "warning_count"), [(50, 1), (51, 0), (2000, 1)])
def test_row_count_equal_to_a_query_limit_gets_a_warning(reader, row_count, warning_count):
    assert len(reader(make_stars_csv(range(row_count))).file_table.warnings) == warning_count


def test_file_without_a_required_column_is_rejected_with_its_name(reader):
    with pytest.raises(InputError, match="no column parallax"):
        reader(make_stars_csv(IDS), required_columns=["ra", "parallax"])
