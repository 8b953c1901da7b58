"""Small files that each reproduce one class of reader bug, compared with the expected values."""

import numpy as np
import pandas as pd
import pytest

from starhouse_udfs.errors import InputError


@pytest.fixture
def input_directory(shared):
    return shared / "faults/files"


@pytest.mark.parametrize(
    ("name", "control", "warning"),
    [
        ("fill_value.fits", "fill_value_control.csv", "1e+20 in parallax"),
        ("join_wrong_column.csv", "join_wrong_column_control.csv", "pmra_gaia, pmdec_gaia were taken"),
        ("join_suffixed.csv", "sixty_stars.csv", "parallax_x, pmra_x, pmdec_x were taken"),
        ("ecsv_mask.ecsv", "sixty_stars.csv", None),
        ("astropy_fits.fits", "sixty_stars.csv", None),
        ("ipac.tbl", "sixty_stars.csv", None),
        ("mrt.txt", "sixty_stars.csv", None),
        ("fixed_width.txt", "sixty_stars.csv", None),
        ("colfits.fits", "sixty_stars.csv", None),
        ("cds_readme", "sixty_stars.csv", None),
        ("json.json", "sixty_stars.csv", None),
    ],
)
def test_file_loads_with_the_values_of_its_control_file(input_directory, dataset, name, control, warning):
    summary = dataset.load_files(input_directory / name)
    expected = pd.read_csv(input_directory / control, float_precision="round_trip")
    if name == "cds_readme":
        expected = expected.drop(columns=["pmra_error", "pmdec_error", "bp_rp"])
    pd.testing.assert_frame_equal(dataset.read_dataframe()[list(expected)], expected, check_exact=True)
    assert [warning in line for line in summary.warnings] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("fits_scaled_null.fits", {"a": [11, None, 13]}),
        ("fits_unsigned_null.fits", {"a": [1, None, 32767]}),
        ("fits_undefined_logical.fits", {"f": [True, False, None]}),
        ("fits_ascii_null.fits", {"x": [1.5, None, 3.5], "n": [1, None, 3]}),
        *(
            (name, {"a": [1, None, None, 31], "x": [1.5, None, None, np.inf], "b": [True, None, None, False]})
            for name in ("votable_prefixed.vot", "votable_empty_first.vot")
        ),
    ],
)
def test_fits_and_votable_nulls_follow_the_standards(input_directory, dataset, name, expected):
    dataset.load_files(input_directory / name)
    assert {column: dataset.read_columns(column) for column in expected} == expected


def test_dr4_dataset_is_labelled_dr4_and_rejects_a_dr3_file(input_directory, shared, dataset):
    assert dataset.load_files(input_directory / "dr4.csv").manifest.release == "DR4"
    assert dataset.read_columns("_release") == ["DR4"] * 3
    with pytest.raises(InputError, match="is DR3 but the rest of dataset d is DR4"):
        dataset.load_files(shared / "data/formats/archive_dr3_query.ecsv")


def test_currency_and_percent_columns_load_as_numbers(input_directory, dataset):
    dataset.load_files(input_directory / "currency.csv")
    raw_rows = pd.read_csv(input_directory / "currency.csv")
    assert dataset.read_columns("price") == [float(cell[1:]) for cell in raw_rows.price]
    assert dataset.read_columns("share") == [int(cell[:-1]) for cell in raw_rows.share]
