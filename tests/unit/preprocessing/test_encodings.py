"""Longitudes, dates of any year, codes and large keys as features."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from starhouse_udfs.preprocessing.encoding import encode_column
from starhouse_udfs.preprocessing.longitudes import is_longitude_name
from starhouse_udfs.serialization import deserialize, serialize
from tests.support.model_selection import select_best_fit


def encode(name, values, treatment=None):
    return encode_column(0, name, pd.Series(values), treatment, is_named=False)


@pytest.mark.parametrize(("origin", "shift"), [(-180, 0), (0, 180)])
def test_cluster_across_the_end_of_the_longitude_range_stays_whole(shared, origin, shift):
    rows = pd.read_csv(shared / "faults/values/longitude_wraparound.csv")
    rows["longitude"] = (rows.longitude + shift - origin) % 360 + origin
    best = select_best_fit(rows.drop(columns="truth"))
    assert (best.k, adjusted_rand_score(rows.truth, best.labels)) == (2, 1)


def test_day_first_dates_give_three_groups_of_100(shared, dataset):
    dataset.load_files(shared / "faults/values/date_format.csv")
    rows = dataset.read_dataframe()
    assert rows.created_at[0] == date(2021, 1, 21)
    # The model int_partition__features casts a date to a string.
    best = select_best_fit(rows[["user_id", "created_at", "sessions"]].astype({"created_at": str}))
    assert (np.bincount(best.labels).tolist(), adjusted_rand_score(rows.truth, best.labels)) == ([100] * 3, 1)


def test_longitude_is_inferred_from_the_name_and_the_range():
    longitude_names = ["lon", "Longitude (deg)", "pickupLng", "lon2", "dest_long", "GLON", "ra_deg", "wind_direction"]
    other_names = ["long_calls", "london", "bearing_temperature", "latitude", "colon", "ra_error", "l"]
    assert list(filter(is_longitude_name, longitude_names + other_names)) == longitude_names
    values = np.random.default_rng(0).uniform(-20, 20, 100) % 360
    assert encode("lon", values)[0].treatment == encode("phase", values, "longitude")[0].treatment == "longitude"
    assert encode("lon", values * 10)[0].wrap_start is encode("lon", values, "number")[0].wrap_start is None


@pytest.mark.parametrize("centre", [-120, 0, 10, 170, 300])
def test_longitudes_that_do_not_wrap_are_unchanged_in_either_convention(centre):
    values = centre + np.random.default_rng(0).uniform(-5, 5, 100)
    (feature,) = encode("longitude", values)
    assert feature.encode_values(pd.Series(values)).tolist() == values.tolist()
    assert feature.encode_values(pd.Series(values % 360)) == pytest.approx(values)


def test_dates_of_any_year_are_days_since_1970():
    dates = ["0001-01-01", "9999-12-31", "2024-02-29 18:00:00", "9999-12-31 12:00:00.5", None]
    (feature,) = encode("valid_to", dates * 10)
    expected = (np.array(dates, "datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    np.testing.assert_allclose(feature.encode_values(pd.Series(dates)), expected, rtol=1e-14)
    assert np.isnan(feature.encode_values(pd.Series(["9999-02-30", "soon"]))).all()


def test_string_levels_are_verbatim_and_numeric_levels_compare_by_value():
    versions = ["3", "3.0", "3.1", "3.10"]
    indicators = [feature.encode_values(pd.Series(versions)) for feature in encode("version", versions * 10)]
    np.testing.assert_array_equal(indicators, np.eye(4))
    (feature,) = encode("zone", [7.0, 7.0, 8.0] * 10, "category")
    np.testing.assert_array_equal(feature.encode_values(pd.Series(["007", "8", None])), [1, 0, np.nan])


def test_keys_beyond_the_precision_of_a_double_are_an_id_but_large_measurements_are_not():
    assert encode("account", [float(10**18 + i) for i in range(300)])[0].reason == "an id"
    assert encode("mass_kg", np.random.default_rng(0).normal(2e30, 1e29, 300))[0].reason is None


@pytest.mark.parametrize(
    ("fitted_values", "new_values", "expected"),
    [
        (["1970-01-02", "1970-01-03"], ["1970-01-02", "9999-12-31"], [1, np.nan]),
        (["3", "3", "4"], ["3", "3.0", "4"], [1, 1, 0]),
    ],
)
def test_version_1_feature_keeps_the_parsing_rules_that_it_was_fitted_with(fitted_values, new_values, expected):
    document = json.loads(serialize(encode("column", fitted_values * 10)[0])) | {"version": 1}
    del document["wrap_start"], document["parser_version"]
    feature = deserialize(serialize(deserialize(json.dumps(document))))
    np.testing.assert_array_equal(feature.encode_values(pd.Series(new_values)), expected)
