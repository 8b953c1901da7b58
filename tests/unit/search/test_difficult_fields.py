"""The tile search on rich clusters, blends and tails, and its quality flags."""

import numpy as np
import pandas as pd
import pytest

from starhouse.simulation import Cluster, catalogue, sample
from starhouse_udfs.search.known_members import measure_known_cluster
from starhouse_udfs.search.output_rows import FLAGS, select_members
from starhouse_udfs.search.tile import search_tile
from tests.support import search_skies as skies
from tests.support.search_tools import score_detections, to_search_input


def count_detections(stars, detections):
    return score_detections(stars.true_cluster.fillna(-1).to_numpy(int), detections)[0]


def test_real_globular_clusters_are_recovered_without_fragmenting(shared):
    stars = skies.read_sky_region(shared, "globulars_edr3")
    published = pd.read_parquet(shared / "data/sky/globulars_edr3_members.parquet")
    detections = search_tile(stars, "EDR3")
    scores = skies.score_listed_clusters(stars, detections, published, 100)
    assert len(scores) == 61 and (scores.f1 >= 0.5).sum() >= 59
    assert scores.f1.mean() >= 0.9
    extra = detections[
        ~detections.candidate.isin(skies.score_listed_clusters(stars, detections, published, 1).candidate)
    ]
    assert extra.candidate.nunique() <= 3
    assert extra.has_suspect_astrometry.all()


def test_cone_members_are_independent_of_other_cones(shared):
    stars = skies.read_sky_region(shared, "four_globulars_edr3")
    detections = search_tile(stars, "EDR3")
    assert detections.candidate.nunique() == 4
    for _, cone in stars.groupby("field"):
        separate = search_tile(cone, "EDR3")
        combined = detections[stars.source_id.iloc[detections.row].isin(cone.source_id).to_numpy()]
        assert list(cone.source_id.iloc[separate.row]) == list(stars.source_id.iloc[combined.row])
        assert list(separate.probability) == list(combined.probability)


def test_bright_sky_search_deblends_clusters_and_finds_hyades_tails(shared):
    stars = skies.read_sky_region(shared, "allsky_bright_dr3")
    detections = search_tile(stars, "DR3")
    scores = skies.score_listed_clusters(
        stars, detections, pd.read_csv(shared / "data/sky/allsky_bright_dr3_members.csv"), 10
    )
    assert len(scores) == 81 and (scores.f1 >= 0.5).sum() >= 76
    assert scores.candidate[["ASCC_16", "ASCC_19", "ASCC_21", "NGC_1980"]].nunique() == 4
    assert (skies.get_hyades_tail_probabilities(stars, detections) >= 0.5).sum() >= 15
    assert detections.groupby("row").probability.sum().max() <= 1 + 1e-9


@pytest.mark.parametrize("name", skies.RICH_CLUSTERS)
def test_cluster_dominating_its_cone_is_one_unflagged_detection(name):
    stars = skies.simulate_rich_cone(name, 0)
    detections = search_tile(stars)
    assert count_detections(stars, detections) == {"clusters": 1, "missed": 0, "false alarms": 0}
    assert not (detections.has_suspect_field | detections.has_suspect_astrometry).any()


def test_comoving_neighbours_in_sparse_field_are_deblended():
    pair = (Cluster(120, 83, 0, 400, 1, -1, radius_pc=1.5), Cluster(60, 83, 2, 400, 1, -1, radius_pc=1.5))
    stars = to_search_input(catalogue(400, 1, cone=(83, 1, 5), g_limit=14, clusters=pair))
    assert count_detections(stars, search_tile(stars)) == {"clusters": 2, "missed": 0, "false alarms": 0}


@pytest.mark.parametrize(("pmra_mas_yr", "n_clusters"), [(1, 1), (2, 2)])
def test_small_group_near_rich_cluster_is_separate_only_if_its_motion_differs(pmra_mas_yr, n_clusters):
    pair = (Cluster(300, 83, 0, 400, 1, -1, radius_pc=1.5), Cluster(14, 83, 2.5, 400, pmra_mas_yr, -1, radius_pc=1.5))
    stars = to_search_input(catalogue(1000, 1, cone=(83, 1, 5), g_limit=14, clusters=pair))
    assert search_tile(stars).candidate.nunique() == n_clusters


def test_tail_stars_of_simulated_cluster_are_mostly_true_members():
    cluster = Cluster(600, 67, 16, 80, 60, -20, 39, radius_pc=3, tail_share=0.3)
    stars = to_search_input(catalogue(150_000, 1, g_limit=13, clusters=(cluster,)))
    tails = search_tile(stars).query("is_tail and probability >= 0.5")
    assert len(tails) > 50
    assert stars.true_cluster.notna().to_numpy()[tails.row].mean() > 0.8


def test_detections_in_dust_gap_are_flagged_as_suspect_field(shared):
    detections = search_tile(to_search_input(pd.read_parquet(shared / "faults/skies/dust_hole.parquet")))
    assert not detections.empty
    assert detections.has_suspect_field.all()


def test_duplicate_stars_with_different_ids_give_no_detection():
    stars = to_search_input(catalogue(10_000, 1, cone=(118, -30, 3), clusters=0))
    assert search_tile(pd.concat([stars, stars]).assign(source_id=np.arange(2 * len(stars)))).empty


def test_only_truncated_or_high_ruwe_clusters_are_flagged():
    stars = to_search_input(catalogue(5000, 1, cone=(118, -30, 1.5), clusters=(Cluster(200, 118, -30, 800, -4, 5),)))
    assert search_tile(stars)[list(FLAGS)].any().tolist() == [False] * 4
    assert search_tile(stars[stars.ra_deg < 118.05]).is_cut_by_edge.tolist()[:1] == [True]
    assert search_tile(stars.assign(ruwe=3.0)).has_suspect_astrometry.tolist()[:1] == [True]


@pytest.mark.parametrize("n_members", [1, 2, 400])
def test_known_members_are_all_kept_and_give_the_true_dispersion(n_members):
    stars = to_search_input(sample()).query("true_cluster == 1").head(n_members)
    detections = measure_known_cluster(stars, "SIM")
    assert len(select_members(detections)) == len(stars)
    assert detections.dispersion_mas_yr[0] * 4.74 * 0.42 == pytest.approx(0.4, abs=0.4 / np.sqrt(n_members) + 0.03)
