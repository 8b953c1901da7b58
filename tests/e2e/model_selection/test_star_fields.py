"""The default vote on the default Gaia feature set, in complete runs."""

import pandas as pd
import pytest


def read_chosen_fit(study):
    return study.read_table("best_k").query("is_chosen").iloc[0]


def test_sample_has_six_groups_with_a_clear_verdict(sample):
    assert (read_chosen_fit(sample).k, read_chosen_fit(sample).verdict) == (6, "clear")


def test_id_columns_have_no_difference_in_cluster_profiles(sample):
    id_profiles = sample.read_table("cluster_profiles").query("column_name in ('source_id', 'designation')")
    assert len(id_profiles) == 2 * read_chosen_fit(sample).k
    assert id_profiles.difference.isna().all()


def test_one_of_the_three_groups_of_blanco1_matches_the_star_cluster(blanco1):
    assert (read_chosen_fit(blanco1).k, read_chosen_fit(blanco1).verdict) == (3, "ambiguous")
    groups = blanco1.read_table("cluster_members")
    members = blanco1.read_table("star_cluster_members").query("probability >= 0.5").source_id
    counts = pd.crosstab(groups.cluster_id, groups.point_id.isin(members))
    cluster = counts.loc[counts[True].idxmax()]
    assert cluster[True] / cluster.sum() > 0.85
    assert cluster[True] / counts[True].sum() > 0.85


def test_assign_reproduces_the_groups_of_the_fitted_stars(starhouse, blanco1, shared, tmp_path):
    arguments = ["--study", blanco1.name, "--out", tmp_path / "out.parquet", "--warehouse", blanco1.warehouse.root]
    outcome = starhouse("assign", shared / "data/formats/blanco1_dr2.csv", *arguments)
    assert outcome.code == 0, outcome.err
    groups = blanco1.read_table("cluster_members").set_index("point_id")
    assigned = pd.read_parquet(tmp_path / "out.parquet").set_index("point_id").loc[groups.index]
    assert (assigned.cluster_id == groups.cluster_id).all()
    assert assigned.probability.to_numpy() == pytest.approx(groups.probability.to_numpy(), abs=1e-4)
