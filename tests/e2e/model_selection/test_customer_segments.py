"""A study of a table without the setting `features`: its marts, `assign`, and a refit on a user's dbt model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from starhouse.storage import delta
from tests.support.dbt_checks import run_dbt_tests

SETTINGS = {"id_column": "customer_id", "k_max": 6}


@pytest.fixture(scope="module")
def customers(shared):
    table = pd.read_csv(shared / "faults/tables/customers.csv")
    return table.assign(name=[f"Customer {i}" for i in table.index], probability=1.5)


@pytest.fixture(scope="module")
def study(run_study, customers, tmp_path_factory):
    customers.to_csv(file := tmp_path_factory.mktemp("customers") / "customers.csv", index=False)
    return run_study("customers", file, *(f"--set={key}={value}" for key, value in SETTINGS.items()))


@pytest.fixture(scope="module")
def clustered_rows(study, customers):
    return study.read_table("clustered_rows").set_index("point_id").loc[customers.customer_id]


def test_default_run_recovers_the_customer_segments_and_describes_them(study, clustered_rows, customers, shared):
    true_segments = pd.read_csv(shared / "faults/tables/customers_truth.csv").set_index("customer_id").truth
    assert adjusted_rand_score(true_segments[clustered_rows.index], clustered_rows.cluster_id) > 0.98
    assert list(clustered_rows) == [*customers.columns[:-1], "_own_probability", "cluster_id", "probability"]
    assert clustered_rows.spend.tolist() == customers.spend.tolist()
    assert "Features: spend (logarithm), orders (logarithm), days_since_order (logarithm)." in study.outcome.out
    assert "age, support_tickets, channel, signup_date (adds only noise)" in study.outcome.out
    assert "(400 rows, 8%): high orders, 61.37 on average against 5.467" in study.outcome.out


def test_cluster_profiles_match_group_and_rest_means_from_pandas(dbt, study, clustered_rows):
    profiles = study.read_table("cluster_profiles").set_index(["cluster_id", "column_name"])
    assert len(profiles) == 4 * 10
    # Each name occurs in one row, so it must not characterise any group.
    name_profiles = profiles.xs("name", level="column_name")
    assert name_profiles.difference.abs().max() < 0.5
    assert (name_profiles.rest_mean == 0).all()
    channels = clustered_rows.channel
    days = (pd.to_datetime(clustered_rows.signup_date) - pd.Timestamp(0)).dt.days
    for group in range(4):
        is_member = clustered_rows.cluster_id == group
        excess = channels[is_member].value_counts(normalize=True) - channels[~is_member].value_counts(normalize=True)
        assert profiles.level[group, "channel"] == excess.idxmax()
        columns = {"age": clustered_rows.age, "signup_date": days, "channel": channels == excess.idxmax()}
        for name, values in columns.items():
            group_mean, rest_mean = values[is_member].mean(), values[~is_member].mean()
            expected = [values[is_member].count(), group_mean, rest_mean, (group_mean - rest_mean) / values.std(ddof=0)]
            actual = profiles.loc[(group, name), ["n_known", "mean", "rest_mean", "difference"]]
            assert actual.tolist() == pytest.approx(expected)
    run_dbt_tests(dbt, study, "cluster_profiles", "clustered_rows", **SETTINGS)


def test_assign_reproduces_the_clusters_of_the_fitted_rows(starhouse, study, clustered_rows, customers, tmp_path):
    new_rows = customers.head(300)[["orders", "days_since_order", "spend", "customer_id"]].astype({"spend": float})
    new_rows.loc[0, "spend"] = np.nan
    new_rows.loc[1, ["orders", "days_since_order", "spend"]] = np.nan
    new_rows.to_csv(tmp_path / "new.csv", index=False)
    arguments = ["--study", "customers", "--out", tmp_path / "out.csv", "--warehouse", study.warehouse.root]
    outcome = starhouse("assign", tmp_path / "new.csv", *arguments)
    assert outcome.code == 0, outcome.err
    actual = pd.read_csv(tmp_path / "out.csv").set_index("point_id").loc[new_rows.customer_id]
    assert actual.cluster_id.iloc[0] == clustered_rows.cluster_id.iloc[0]
    assert actual.iloc[1].isna().all()
    assert actual.to_numpy()[2:] == pytest.approx(clustered_rows[["cluster_id", "probability"]].to_numpy()[2:300])

    new_rows.drop(columns="spend").to_csv(tmp_path / "new.csv", index=False)
    assert "no column spend" in starhouse("assign", tmp_path / "new.csv", *arguments, "--overwrite").err


def test_refit_on_an_input_model_preserves_cluster_ids(starhouse, study, clustered_rows, tmp_path, monkeypatch):
    starhouse("init", tmp_path / "mine")
    monkeypatch.chdir(tmp_path / "mine")
    query = "select * except (probability) from raw.customers where spend > 100"
    (tmp_path / "mine/models/spenders.sql").write_text(query)
    overrides = SETTINGS | {"input_model": "spenders", "seed": 1, "k": 3}
    arguments = [f"--set={key}={value}" for key, value in overrides.items()]
    outcome = starhouse("run", "--study", "customers", *arguments, "--warehouse", study.warehouse.root)
    assert outcome.code == 0, outcome.err
    refitted = study.read_table("clustered_rows").set_index("point_id")
    assert len(refitted) == (clustered_rows.spend > 100).sum()
    assert refitted.cluster_id.nunique() == 3
    assert (refitted.cluster_id == clustered_rows.cluster_id[refitted.index]).mean() > 0.95


def test_input_query_with_unchanged_rows_does_not_rebuild_the_table(dbt, study, customers):
    query = "select spend, orders from raw.customers where age > 60"
    command = ("run", "--select", "int_partition__rows")
    versions = []
    for _ in range(2):
        query_study = dbt(study.warehouse, *command, study="older", input_query=query)
        versions.append(delta.get_version(study.warehouse.get_table_path("older", "int_partition__rows")))
    assert len(query_study.read_table("int_partition__rows")) == (customers.age > 60).sum()
    assert versions == [0, 0]


def test_run_and_assign_number_rows_consistently_around_malformed_rows(starhouse, run_study, shared, tmp_path):
    header, *lines = (shared / "faults/safety/assign_fit.csv").read_text().splitlines()
    malformed_numbers = [1, 50, 100, 101, 102, 199, 200, 201, 300]
    for number in malformed_numbers:
        lines[number - 1] = "X,#DIV/0!,1.5" if number % 2 else "X,1.5"
    (directory := tmp_path / "in").mkdir()
    for start in (0, 100, 200):
        (directory / f"{start:03}.csv").write_text("\n".join([header, *lines[start : start + 100], ""]))
    study = run_study("numbered", directory, "--set=k=3", "--set=algorithms=[kmeans]")
    output = tmp_path / "out.csv"
    outcome = starhouse("assign", directory, "--study=numbered", "--out", output, "--warehouse", study.warehouse.root)
    assert outcome.code == 0, outcome.err

    fitted = study.read_table("clustered_rows").set_index("point_id").sort_index()
    expected = {number: f"C{number - 1:04}" for number in range(1, 301) if number not in malformed_numbers}
    assert fitted.customer.to_dict() == expected
    assert pd.read_csv(output, index_col="point_id").cluster_id.to_dict() == fitted.cluster_id.to_dict()
