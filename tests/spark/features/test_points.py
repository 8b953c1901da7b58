import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import RobustScaler, StandardScaler

from starhouse.ingestion import ingest_files
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.errors import StarhouseError
from tests.support.dbt_checks import run_dbt_tests

FEATURES = ["größe (m)", "it's `{{ 1 }}`", "${env:HOME}", "constant", "twin"]
SCALED_COLUMNS = [f"f{i}" for i in range(len(FEATURES))]


@pytest.fixture(scope="module")
def table():
    values = np.random.default_rng(0).normal(size=(300, 3)) @ [[3, 1, 0], [0, 1, 1], [0, 0, 0.5]] + 1e8
    table = pd.DataFrame(np.c_[values, np.full(300, 0.1), 2 * values[:, 0]], columns=FEATURES)
    table.iloc[1] = table.iloc[0]
    return table.assign(**{"label": np.arange(300) % 3, "{{ kind }}": "a", "empty": np.nan})


@pytest.fixture(scope="module")
def warehouse(table, tmp_path_factory):
    directory = tmp_path_factory.mktemp("points")
    warehouse = Warehouse.from_location(directory / "warehouse")
    with warehouse.acquire_write_lock():
        for name, rows in (("plain", table), ("shuffled", table.sample(frac=1, random_state=0))):
            rows.to_csv(directory / f"{name}.csv", index=False)
            ingest_files(None, warehouse, [directory / f"{name}.csv"], name)
    return warehouse


@pytest.fixture(scope="module")
def scaled_study(dbt, warehouse):
    overrides = {"scaling": ["standard", "robust"], "feature_weights": [1, 2, 1, 1, 1], "max_correlation": 0.999}
    selection = ["-s", "+int_partition__points", "scopes", "scope_features"]
    return dbt(warehouse, "run", *selection, study="plain", features=FEATURES, label_column="label", **overrides)


@pytest.fixture(scope="module")
def projected_study(dbt, warehouse):
    overrides = {"features": FEATURES, "pca": 2, "scaling": "standard", "label_column": "{{ kind }}"}
    return dbt(warehouse, "run", "-s", "+int_partition__points", "principal_components", study="shuffled", **overrides)


def read_points(study, scope_id=1):
    return study.read_table("int_partition__points").query(f"scope_id == {scope_id}").sort_values("point_id")


@pytest.mark.parametrize(("scope_id", "scaler"), [(1, StandardScaler), (2, RobustScaler)])
def test_scaling_matches_scikit_learn_far_from_the_origin(scaled_study, table, scope_id, scaler):
    actual = read_points(scaled_study, scope_id)
    np.testing.assert_allclose(
        actual[SCALED_COLUMNS[:3]], scaler().fit_transform(table[FEATURES[:3]]) * [1, 2, 1], atol=1e-6
    )
    assert list(actual.point_id) == list(range(1, 301))
    assert list(actual.label) == list(table.label.astype(str))


def test_constant_and_redundant_features_are_scaled_to_zero(scaled_study):
    assert not read_points(scaled_study)[SCALED_COLUMNS[3:]].to_numpy().any()
    assert list(scaled_study.read_table("scopes").n_features) == [3, 3]


def test_column_names_with_sql_and_jinja_syntax_are_preserved(scaled_study, projected_study):
    assert (
        list(scaled_study.read_table("scope_features").query("scope_id == 1").sort_values("feature_index").feature)
        == FEATURES
    )
    assert set(read_points(projected_study).label) == {"a"}


def test_draws_are_independent_of_row_order_and_distinct_for_duplicates(scaled_study, projected_study):
    assert set(read_points(scaled_study).draw) == set(read_points(projected_study).draw)
    assert read_points(scaled_study).draw.nunique() == 300


def test_projection_matches_scikit_learn(projected_study, table):
    rows = table.sample(frac=1, random_state=0)[FEATURES].drop(columns="constant")
    actual = read_points(projected_study)[SCALED_COLUMNS].to_numpy()
    np.testing.assert_allclose(
        abs(actual[:, :2]), abs(PCA(2).fit_transform(StandardScaler().fit_transform(rows))), atol=1e-5
    )
    assert not actual[:, 2:].any()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"features": ["twin", "empty"], "scaling": "none"}, "leave no row to partition .missing feature: 300 rows"),
        ({"features": ["twin"], "id_column": "label"}, "ids must be unique"),
        ({"features": ["{{ kind }}"], "scaling": "none"}, "not numbers"),
    ],
)
def test_invalid_table_raises_an_error_that_names_the_cause(dbt, warehouse, overrides, message):
    with pytest.raises(StarhouseError, match=message):
        dbt(warehouse, "run", "-s", "+int_partition__points", study="refused", dataset="plain", **overrides)


def test_principal_components_pass_their_dbt_tests(dbt, projected_study):
    run_dbt_tests(dbt, projected_study, "principal_components", features=FEATURES, pca=2, scaling="standard")
