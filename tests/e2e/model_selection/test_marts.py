"""The model selection marts of one study of a generic table."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

from tests.support.known_groups import make_groups

TABLE = make_groups(5, 4, 2, sizes=(80, 150), touching_fraction=1)
MEMBERSHIP_THRESHOLD = 0.9


@pytest.fixture(scope="module")
def study(run_study, tmp_path_factory):
    path = tmp_path_factory.mktemp("marts") / "table.csv"
    rows = pd.DataFrame(TABLE.x + 1e8, columns=["Width (cm)", "height"])
    rows.assign(id=rows.index, kind=TABLE.labels).to_csv(path, index=False)
    settings = {
        "features": "[Width (cm), height]",
        "id_column": "id",
        "label_column": "kind",
        "algorithms": "[gmm]",
        "k_max": 6,
        "scaling": "standard",
        "indices": "[gap, bic]",
        "membership_threshold": MEMBERSHIP_THRESHOLD,
    }
    return run_study("table", path, *(f"--set={key}={value}" for key, value in settings.items()))


@pytest.fixture(scope="module")
def members(study):
    return study.read_table("cluster_members").sort_values("point_id", ignore_index=True)


def test_clusters_summarise_only_rows_that_reach_the_membership_threshold(study, members):
    assert len(members) == len(TABLE.x)
    assert members.is_member.tolist() == (members.probability >= MEMBERSHIP_THRESHOLD).tolist()
    assert not members.is_member.all()
    clusters = study.read_table("clusters").set_index("cluster_id").sort_index()
    assert len(clusters) == 4
    for cluster_id, cluster in clusters.iterrows():
        is_in_cluster = members.is_member & (members.cluster_id == cluster_id)
        assert cluster.n_members == is_in_cluster.sum()
        assert cluster.rms_radius == pytest.approx(np.sqrt(scale(TABLE.x)[is_in_cluster].var(axis=0).sum()))
        centre = cluster[["centre_width__cm_", "centre_height"]].to_numpy(float)
        assert centre - 1e8 == pytest.approx(TABLE.x[is_in_cluster].mean(axis=0), abs=1e-5)


def test_silhouettes_and_adjusted_rand_of_the_members_match_scikit_learn(study, members):
    confident_members = members[members.is_member]
    expected = metrics.silhouette_samples(scale(TABLE.x)[confident_members.index], confident_members.cluster_id)
    assert study.read_table("silhouettes").sort_values("point_id").silhouette.to_numpy() == pytest.approx(
        expected, abs=1e-6
    )
    actual = study.read_table("validity_indices").query("k == 4 and index_name == 'adjusted_rand'").value.item()
    assert actual == pytest.approx(metrics.adjusted_rand_score(confident_members.label, confident_members.cluster_id))


def test_bic_matches_scikit_learn_and_gap_matches_the_closed_form(study):
    indices = study.read_table("validity_indices").set_index(["index_name", "k"])
    mixture = GaussianMixture(4, n_init=5, tol=1e-6, random_state=0).fit(scale(TABLE.x))
    assert indices.value["bic", 4] == pytest.approx(mixture.bic(scale(TABLE.x)), abs=0.2)
    # At k = 1, uniform data in a box of widths w has total variance sum(w^2) / 12, and the scaled rows have p = 2.
    reference_variance = (np.ptp(scale(TABLE.x), axis=0) ** 2).sum() / 12
    assert indices.value["gap", 1] == pytest.approx(np.log(reference_variance / 2), abs=0.04)
    gaps = indices.value["gap"].sort_index()
    assert indices["rank"]["gap"].idxmin() == gaps.index[gaps.diff(-1) > 0][0]
