"""Sentinel values for null, and real values that resemble them."""

import numpy as np
import pandas as pd
import pytest

from starhouse_udfs.errors import InputError

SOLUTION = ["parallax", "parallax_error", "pmra", "pmdec"]


def make_field(row_count=400):
    rng = np.random.default_rng(0)
    columns = {
        "source_id": rng.integers(2**54, 2**55, row_count) << 7,
        "ra": rng.uniform(99, 101, row_count),
        "dec": 2.0,
    }
    columns |= {"parallax": rng.uniform(0, 20, row_count), "parallax_error": rng.uniform(0.01, 1, row_count)}
    columns |= {"pmra": rng.normal(100, 2, row_count), "pmdec": rng.normal(-10, 0.2, row_count)}
    columns |= {"phot_g_mean_mag": rng.uniform(8, 18, row_count), "radial_velocity": rng.normal(0, 50, row_count)}
    return pd.DataFrame(columns).round(3)


@pytest.mark.parametrize("sentinel", [1e20, 99.999, 99.99, -99, -999, 9999, -9999.9, 999999, -32768, np.inf, -9.999])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_sentinels_become_null_and_other_values_are_unchanged(reader, sentinel, dtype):
    expected = make_field().astype(dict.fromkeys([*SOLUTION, "phot_g_mean_mag", "radial_velocity"], dtype))
    expected.loc[7, SOLUTION] = np.nan
    expected.loc[20:29, "phot_g_mean_mag"] = expected.loc[100:, "radial_velocity"] = np.nan
    result = reader(expected.fillna(sentinel).to_parquet())
    pd.testing.assert_frame_equal(result.table.to_pandas()[list(expected)], expected, check_dtype=False)
    assert f"{sentinel:g} in parallax" in result.file_table.warnings[0]


def test_all_nines_values_within_the_distribution_are_kept(reader):
    expected = make_field(20_000)
    expected.loc[:2, "ra"] = expected.loc[5, "pmra"] = 99.999
    expected.loc[9, "phot_g_mean_mag"] = 9.999
    expected = expected[expected.pmra != expected.ra].reset_index(drop=True)
    result = reader(expected.to_parquet())
    pd.testing.assert_frame_equal(result.table.to_pandas()[list(expected)], expected)
    assert not result.file_table.warnings


def test_isolated_all_nines_value_becomes_null(reader):
    result = reader("ra,dec,BP-RP,Gmag\n1,2,9.999,9.99\n1,2,1.5,12\n")
    assert result["bp_rp"] + result["phot_g_mean_mag"] == [None, 1.5, 9.99, 12]


def test_sentinel_is_detected_before_unit_conversion(reader):
    assert reader("ra,dec,Plx,RV [m/s]\n1,2,3,-999\n1,2,3,1500\n")["radial_velocity"] == [None, 1.5]


def test_out_of_range_velocity_is_null_for_a_star_and_kept_for_a_galaxy(reader):
    assert reader("ra,dec,Plx,RV\n1,2,3,12345.6\n1,2,3,15\n")["radial_velocity"] == [None, 15]
    assert reader("ra,dec,RV\n1,2,12345.6\n1,2,1e20\n")["radial_velocity"] == [12345.6, None]


def test_column_in_an_undeclared_unit_is_rejected(reader):
    with pytest.raises(InputError, match="most values of radial_velocity are out of range"):
        reader(make_field().eval("radial_velocity = 1000 * radial_velocity").to_parquet())


def test_sentinel_ids_of_unmatched_rows_become_null(reader):
    table = make_field(9)
    table.loc[6:, "source_id"] = 999999
    assert reader(table.to_parquet())["source_id"] == [*table.source_id[:6], None, None, None]
