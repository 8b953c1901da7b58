"""Decimals, dates, codes and longitudes, from a raw table to the marts of the groups and back to the user."""

from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from scipy.stats import circmean

import starhouse as api
from starhouse.ingestion import ingest_files
from starhouse.pipeline.table_writer import overwrite_table
from starhouse.storage.warehouse import Warehouse

GROUPS = np.arange(300) % 2
NOISE = np.random.default_rng(0).normal(size=(2, 300))
FEATURES = ["longitude", "valid_to", "discount_pc"]
TABLE = pa.table(
    {
        "account": pa.array([Decimal(10**24 + i) for i in range(300)], pa.decimal128(38, 0)),
        "longitude": (np.where(GROUPS, 150, 180.5) + NOISE[0] + 180) % 360 - 180,
        "discount_pc": pa.array([Decimal(f"{x:.2f}") for x in 20 * GROUPS + NOISE[1]], pa.decimal128(9, 2)),
        "price": pa.array([Decimal("19.99"), None, Decimal(0)] * 100, pa.decimal128(38, 18)),
        "valid_to": [date(1, 1, 1), date(9999, 12, 31)] * 150,
        "local_time": [datetime(9999, 12, 31, 23, 59, 59, 999999), datetime(1, 1, 1), None] * 100,
        "utc_time": [datetime(9999, 12, 31, 12, tzinfo=UTC), datetime(1, 1, 1, tzinfo=UTC)] * 150,
        "code": ["007", "12E3", "", None] * 75,
        **dict.fromkeys(["_weight", "_value", "_cluster_id", "_column_index", "weight", "cell"], 5 + GROUPS),
    }
)


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory, shared):
    directory = tmp_path_factory.mktemp("typed")
    warehouse = Warehouse.from_location(directory / "warehouse")
    pq.write_table(TABLE, directory / "typed.parquet")
    with warehouse.acquire_write_lock():
        ingest_files(None, warehouse, [directory / "typed.parquet"], "typed")
        ingest_files(None, warehouse, [shared / "faults/values/leads_source_id.csv"], "leads")
        ingest_files(None, warehouse, [shared / "faults/values/categorical_feature.csv"], "hosts")
    return warehouse


@pytest.fixture(scope="module")
def study(dbt, warehouse):
    overrides = {"id_column": "account", "features": FEATURES, "algorithms": ["kmeans"], "k": 2, "k_max": 2}
    return dbt(warehouse, "run", "-s", "+cluster_profiles", study="typed", **overrides)


def test_clustered_rows_and_export_return_the_values_as_they_came(study, starhouse, tmp_path):
    stored = DeltaTable(study.warehouse.get_table_path("typed", "clustered_rows")).to_pyarrow_table()
    query = "select * from typed.clustered_rows order by account"
    outcome = starhouse("export", query, tmp_path / "out.parquet", "--warehouse", study.warehouse.root)
    assert outcome.code == 0, outcome.err
    for actual in (stored.sort_by("account"), pq.read_table(tmp_path / "out.parquet")):
        assert actual.select(TABLE.column_names).to_pydict() == TABLE.to_pydict()
        assert actual["point_id"].to_pylist() == TABLE["account"].cast(pa.string()).to_pylist()
        assert len(set(zip(actual["cluster_id"].to_pylist(), GROUPS, strict=True))) == 2


@pytest.mark.filterwarnings("ignore:.*dubious year")
def test_dataframes_keep_the_values_and_give_no_unit_to_a_users_column(study):
    query = "select *, discount_pc as rebate_pc from typed.clustered_rows order by account"
    frame, table = api.to_pandas(query, study.warehouse.root), api.to_astropy(query, study.warehouse.root)
    pd.testing.assert_frame_equal(frame[TABLE.column_names], TABLE.to_pandas())
    assert frame.attrs["units"] == {}
    for name in ("account", "price", "valid_to", "code"):
        assert table[name].tolist() == TABLE[name].to_pylist()
    assert table["local_time"][1].datetime == datetime(1, 1, 1)
    assert table["utc_time"][0].datetime == TABLE["utc_time"][0].as_py().replace(tzinfo=None)


def test_profiles_and_centres_average_decimals_dates_and_wrapped_longitudes(study):
    cluster_id = study.read_table("clustered_rows").query("_weight == 5").cluster_id.iloc[0]
    profile = study.read_table("cluster_profiles").query(f"cluster_id == {cluster_id}").set_index("column_name")
    longitude = circmean(TABLE["longitude"].to_numpy()[GROUPS == 0], high=180, low=-180)
    expected = dict.fromkeys(TABLE.column_names[-6:], 5) | {
        "longitude": longitude,
        "price": 19.99 / 2,
        "valid_to": (date(1, 1, 1) - date(1970, 1, 1)).days,
        "utc_time": (date(9999, 12, 31) - date(1970, 1, 1)).days + 0.5,
    }
    assert profile["mean"][list(expected)].to_dict() == pytest.approx(expected, abs=1e-3)
    assert profile.difference["longitude"] == pytest.approx(2, abs=0.01)
    centres = study.read_table("clusters").set_index("cluster_id")
    assert centres.centre_longitude[cluster_id] == pytest.approx(longitude)


def test_repeated_source_id_is_not_the_id_of_a_plain_table(dbt, warehouse):
    rows = dbt(warehouse, "run", "-s", "+int_partition__rows", study="leads").read_table("int_partition__rows")
    assert sorted(rows.point_id) == list(range(1, 301))


def test_classifier_learns_from_a_categorical_column(dbt, warehouse):
    overrides = {"features": ["requests", "tls"], "label_column": "failed", "classifiers": ["decision_tree"]}
    study = dbt(warehouse, "run", "-s", "+predictions", study="hosts", steps=["classify"], **overrides)
    assert study.read_table("predictions").predicted_label.value_counts().to_dict() == {"yes": 12, "no": 18}


def test_existing_table_is_rebuilt_with_a_timestamp_that_has_no_time_zone(spark, tmp_path):
    for sql_type in ("string", "timestamp_ntz"):
        overwrite_table(spark.sql(f"select cast('9999-12-31' as {sql_type}) as time"), tmp_path / "table", "", None)
    assert DeltaTable(tmp_path / "table").to_pyarrow_table()["time"].to_pylist() == [datetime(9999, 12, 31)]
