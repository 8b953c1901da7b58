import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from tests.support.dbt_checks import run_dbt_tests


@pytest.fixture(scope="module")
def nested_study(run_study, tmp_path_factory):
    """A study of three distant groups: one of three compact blobs, one Gaussian, and one above `max_dispersion`."""
    rng = np.random.default_rng(0)
    blobs = [((0, 0), 0.05), ((1, 0), 0.05), ((0, 1), 0.05), ((1000, 0), 1), ((0, 1000), 60)]
    table = pd.concat(
        pd.DataFrame(rng.normal(centre, deviation, (200, 2)), columns=["x", "y"]).assign(blob=index)
        for index, (centre, deviation) in enumerate(blobs)
    )
    file = tmp_path_factory.mktemp("nested") / "nested.csv"
    table.to_csv(file, index=False)
    overrides = "features=[x,y] label_column=blob algorithms=kmeans k_max=3 second_level=true max_dispersion=0.1"
    return run_study("nested", file, *(argument for setting in overrides.split() for argument in ("--set", setting)))


def test_each_compact_group_becomes_a_scope_with_its_own_k(nested_study):
    assert sorted(nested_study.read_table("clusters").n_members) == [200, 200, 600]
    chosen_fits = (
        nested_study.read_table("best_k")
        .query("is_chosen")
        .merge(nested_study.read_table("scopes"), on="scope_id")
        .query("level == 2")
    )
    assert dict(zip(chosen_fits.n_points, chosen_fits.k, strict=True)) == {600: 3, 200: 1}
    for mart in ("fits", "validity_indices", "external_indices", "k_votes"):
        assert set(nested_study.read_table(mart).scope_id) == set(nested_study.read_table("scopes").scope_id)


def test_subclusters_match_the_generated_blobs(nested_study):
    members = nested_study.read_table("subcluster_members")
    assert set(members.label) == {"0", "1", "2", "3"}
    assert adjusted_rand_score(members.label, members.cluster_id * 10 + members.subcluster_id) == 1
    centres = nested_study.read_table("subclusters")[["centre_x", "centre_y"]].round().astype(int)
    assert sorted(map(tuple, centres.to_numpy())) == [(0, 0), (0, 1), (1, 0), (1000, 0)]
    assert "1 of 2 compact groups split further" in nested_study.outcome.out


def test_two_level_study_passes_its_dbt_tests(dbt, nested_study):
    overrides = {"features": ["x", "y"], "label_column": "blob", "second_level": True}
    run_dbt_tests(dbt, nested_study, "marts.subgroups", "external_indices", "fits", "scopes", **overrides)
