"""The search's dbt models, on a simulated sky with clusters at tile boundaries and coordinate singularities."""

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord

from starhouse.ingestion import ingest_files
from starhouse.simulation import Cluster, catalogue, sample
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.errors import StarhouseError
from tests.support.dbt_checks import run_dbt_tests
from tests.support.dbt_context import load_macros

TILE_STARS = 5000
CLUSTERS = {
    "north pole": Cluster(300, 10, 89.99, 400, 12, -9),
    "seam": Cluster(250, 0.01, -20, 700, -6, 7, radial_velocity_km_s=25, dispersion_km_s=0.6),
    "cube's corner": Cluster(200, 45, 35.26, 1000, 5, 4),
    "face's middle {{ 1 }}": Cluster(150, 270, 0, 2000, -4, 2),
    "Hyades-like": Cluster(400, 135, -10, 47, 100, -25, radial_velocity_km_s=39, radius_pc=4),
    "wide": Cluster(120, 200, 45, 333, -20, 10, radius_pc=8),
}
NAMES = np.array([None, *CLUSTERS])
MARTS = (
    "+star_clusters",
    "+missed_clusters",
    "+member_scores",
    "+planted_clusters+",
    "+search_false_alarms",
    "+star_cluster_members",
)


def create_warehouse(spark, directory, **tables):
    warehouse = Warehouse.from_location(directory / "warehouse")
    for name, table in tables.items():
        table.to_parquet(directory / f"{name}.parquet")
        ingest_files(None, warehouse, [directory / f"{name}.parquet"], name)
    return warehouse


def build_search_marts(dbt, warehouse, **settings):
    return dbt(warehouse, "run", "-s", *MARTS, "--exclude", "int_quality__stars_gate", steps=["search"], **settings)


def build_member_list(stars, names):
    members = stars[stars.true_cluster.notna()]
    return pd.DataFrame({"Source": members.source_id, "Cluster": names[members.true_cluster.to_numpy(int)]})


@pytest.fixture(scope="module")
def stars():
    return catalogue(50_000, 3, g_limit=16, clusters=tuple(CLUSTERS.values()))


@pytest.fixture(scope="module")
def sky(spark, dbt, stars, tmp_path_factory):
    entries = [
        (
            name,
            c.ra_deg,
            c.dec_deg,
            1000 / c.distance_pc,
            c.pmra_mas_yr,
            c.pmdec_mas_yr,
            57 * c.radius_pc / c.distance_pc,
        )
        for name, c in CLUSTERS.items()
        if name not in ("wide", "north pole")
    ]
    entries += [
        ("behind the seam", 0.01, -20, 0.4, -6, 7, 0.3),
        ("wide and sparse", 0.01, -20, 1000 / 700, -6, 7, 9.0),
        ("too near for the file", 0.01, -20, 900, 0, 0, 0.3),
        ("no stars there", 190, 25, 1, 0, 0, 0.001),
    ]
    known_clusters = pd.DataFrame(entries, columns=["Name", "RA_ICRS", "DE_ICRS", "Plx", "pmRA", "pmDE", "r50"])
    warehouse = create_warehouse(
        spark, tmp_path_factory.mktemp("sky"), sky=stars, known=known_clusters, listed=build_member_list(stars, NAMES)
    )
    study = build_search_marts(
        dbt, warehouse, study="sky", search_tile_stars=TILE_STARS, catalogue="known", member_list="listed"
    )
    # The tiles are never stored. A query that reads them defines their view.
    query = "select 1 from {{ ref('int_search__tiles') }} where false"
    dbt(warehouse, "show", "--inline", query, study="sky", search_tile_stars=TILE_STARS)
    study.tiles = spark.table("global_temp.int_search__tiles").select("tile_id", "source_id", "is_own").toPandas()
    return study


@pytest.fixture(scope="module")
def matched_clusters(sky):
    scores = sky.read_table("member_scores").merge(sky.read_table("star_clusters"), on="cluster_id")
    return scores.set_index("listed_name")


def test_tiles_are_bounded_in_size_and_each_star_has_one_owning_tile(sky, stars):
    sizes = sky.tiles.groupby("tile_id").size()
    assert len(sizes) > 24
    assert sizes.max() < 1.2 * TILE_STARS
    assert not sky.tiles.duplicated(["tile_id", "source_id"]).any()
    assert sorted(sky.tiles.source_id[sky.tiles.is_own]) == sorted(stars.source_id[stars.parallax.notna()])


def test_tiled_search_reports_each_cluster_once_with_its_members(sky, matched_clusters):
    assert (
        sorted(sky.read_table("star_clusters").cluster_id) == sorted(matched_clusters.cluster_id) == [1, 2, 3, 4, 5, 6]
    )
    assert matched_clusters.recall.min() > 0.95
    assert matched_clusters.precision.min() > 0.95
    assert matched_clusters.sort_values("cluster_id").significance.is_monotonic_decreasing


def test_member_scores_match_f1_computed_from_id_sets(sky, matched_clusters, stars):
    members = sky.read_table("star_cluster_members").query("probability >= 0.5 and not is_tail")
    for label, name in enumerate(CLUSTERS, 1):
        true_ids = set(stars.source_id[stars.true_cluster.isin([label]) & stars.parallax.notna()])
        detected_ids = set(members.source_id[members.cluster_id == matched_clusters.cluster_id[name]])
        assert matched_clusters.f1[name] == pytest.approx(
            2 * len(true_ids & detected_ids) / (len(true_ids) + len(detected_ids))
        )
        assert matched_clusters.n_members[name] == len(detected_ids)


@pytest.mark.parametrize("name", CLUSTERS)
def test_cluster_summaries_match_simulated_parameters(matched_clusters, name):
    expected, measured = CLUSTERS[name], matched_clusters.loc[name]
    centre = SkyCoord(measured.ra_deg * u.deg, measured.dec_deg * u.deg)
    assert (
        centre.separation(SkyCoord(expected.ra_deg * u.deg, expected.dec_deg * u.deg)).deg
        < 4 * measured.centre_error_deg
    )
    assert measured.b_deg == pytest.approx(centre.galactic.b.deg, abs=1e-4)
    assert measured.distance_pc == pytest.approx(expected.distance_pc, abs=3 * measured.distance_error_pc, rel=0.02)
    assert np.hypot(measured.pmra_mas_yr, measured.pmdec_mas_yr) == pytest.approx(
        np.hypot(expected.pmra_mas_yr, expected.pmdec_mas_yr), rel=0.03
    )
    assert measured.half_radius_pc == pytest.approx(expected.radius_pc, rel=0.25)
    assert measured.velocity_dispersion_km_s == pytest.approx(expected.dispersion_km_s, rel=0.35)
    assert measured.radial_velocity_km_s == pytest.approx(expected.radial_velocity_km_s, abs=1.5)
    assert measured.cluster_class == ("loose group" if name == "wide" else "compact cluster")


def test_catalogue_names_matches_and_lists_missed_entries(sky, matched_clusters):
    new_clusters = matched_clusters[matched_clusters.is_new]
    assert sorted(new_clusters.index) == ["north pole", "wide"]
    assert (matched_clusters.name[~matched_clusters.is_new] == matched_clusters.index[~matched_clusters.is_new]).all()
    centre = SkyCoord(new_clusters.ra_deg["wide"] * u.deg, new_clusters.dec_deg["wide"] * u.deg)
    digits = centre.to_string("hmsdms", sep="", precision=3).split()
    assert new_clusters.name["wide"] == f"SH J{digits[0][:6]}{digits[1][:5]}"
    missed = sky.read_table("missed_clusters").set_index("name")
    assert missed.is_detectable.to_dict() == {"behind the seam": False, "wide and sparse": True}
    assert missed.blended_with_cluster_id["wide and sparse"] == matched_clusters.cluster_id["seam"]


@pytest.fixture(scope="module")
def cone(spark, tmp_path_factory):
    stars = sample()
    listed = build_member_list(stars, np.array([None, *"ABCDE"]))
    return create_warehouse(spark, tmp_path_factory.mktemp("cone"), cone=stars, listed=listed)


def test_search_with_cuts_trials_and_member_catalogue_builds_consistent_marts(dbt, cone):
    study = build_search_marts(
        dbt, cone, study="cone", catalogue="listed", search_trials=4, search_max_g=17.5, search_max_ruwe=1.4
    )
    assert sorted(study.read_table("star_clusters").name) == list("ABCDE")
    members = study.read_table("star_cluster_members")
    assert 17 < members.g_mag.max() <= 17.5
    assert members.ruwe.max() <= 1.4
    planted, completeness = study.read_table("planted_clusters"), study.read_table("search_completeness")
    assert completeness.n_planted.sum() == len(planted) >= 10
    assert completeness.n_recovered.sum() == planted.is_recovered.sum() >= 0.8 * len(planted)
    alarms = study.read_table("search_false_alarms").query("is_setting").iloc[0]
    assert alarms.n_false_alarms <= 1
    assert 4 * 2000 < alarms.n_stars_shuffled < 4 * 6000
    run_dbt_tests(dbt, study, "planted_clusters+", "search_false_alarms", steps=["search"], search_trials=4)


def test_known_clusters_are_measured_after_the_where_filter(spark, dbt, tmp_path):
    """The input has two clusters of one association, a distant cluster, and a star that is listed twice."""
    clusters = Cluster(80, 83, 0, 400, 1, -1), Cluster(60, 84, 3, 420, 1.5, -1), Cluster(50, 83, 1, 900, -5, 4)
    stars = catalogue(400, 1, cone=(83, 1, 5), g_limit=15, clusters=clusters).dropna(subset="parallax")
    stars["label"] = np.array([None, "A {{ 1 }}", "B'", "C"])[stars.true_cluster.fillna(0).to_numpy(int)]
    stars = pd.concat([stars, stars.query("label == 'C'").nsmallest(1, "phot_g_mean_mag").assign(label="B'")])
    stars = stars.drop(columns="designation").rename(columns={"phot_g_mean_mag": "Gmag"})
    where = "Gmag < 14.5 and coalesce(label, '') != '${x}' -- bright"
    settings = {"cluster_column": "label", "where": where, "release": "dr2", "parallax_zero_point": -0.1}
    models = ("-s", "+int_search__associations", "filter_funnel", "--exclude", "int_quality__stars_gate")
    study = dbt(
        create_warehouse(spark, tmp_path, given=stars), "run", *models, study="given", steps=["search"], **settings
    )
    measured = study.read_table("int_search__clusters").set_index("given_name").sort_index()
    kept = stars.query("Gmag < 14.5")
    assert measured.n_members.to_dict() == kept.label.value_counts().to_dict()
    parents = study.read_table("int_search__associations").set_index("cluster_id").parent_id
    assert measured.cluster_id.map(parents).fillna(0).tolist() == [1, 1, 0]
    assert measured.distance_pc.iloc[0] == pytest.approx(1000 / (2.5 + 0.1), rel=0.01)
    assert measured.parallax_error_mas.between(0.043, 0.05).all()
    funnel = study.read_table("filter_funnel").sort_values("cut_order")
    assert funnel.cut.tolist()[:2] == [f"where {where}", "repeated source"]
    assert funnel.rows_removed.tolist()[:2] == [len(stars) - len(kept), 1]


def test_cluster_class_depends_on_member_count_and_radius(spark):
    is_compact = {"10, 6, 2": 1, "9, 1, 0.01": 0, "500, 6.1, 0.06": 0, "500, null, 0.05": 1, "20000, 9, 0.07": 1}
    classes = spark.sql(
        "select " + ", ".join(load_macros(1).classify_cluster(*case.split(",")) for case in is_compact)
    ).first()
    assert list(classes) == ["compact cluster" if flag else "loose group" for flag in is_compact.values()]


@pytest.mark.parametrize("target", ["b", [118.9, -38.45]])
def test_search_target_reports_only_that_cluster(dbt, cone, target):
    models = ("-s", "+star_clusters", "--exclude", "int_quality__stars_gate")
    study = dbt(cone, "run", *models, study="cone", steps=["search"], catalogue="listed", search_target=target)
    assert study.read_table("star_clusters").name.tolist() == ["B"]


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("stars", {"where": "absent > 1"}, "absent"),
        ("stars", {"release": "DR2"}, "files say SIM"),
        ("star_clusters", {"search_target": [400, 0]}, "position in degrees"),
        ("filter_funnel", {"search_max_ruwe": 1.4, "dataset": "listed"}, "column ruwe"),
    ],
)
def test_setting_incompatible_with_dataset_raises_error(dbt, cone, model, settings, message):
    with pytest.raises(StarhouseError, match=message):
        dbt(cone, "run", "-s", model, study="cone", steps=["search"], **settings)


def test_cut_that_removes_all_stars_gives_empty_tables(dbt, cone):
    study = build_search_marts(dbt, cone, study="nothing", dataset="cone", search_max_g=-5)
    assert study.read_table("star_clusters").empty
    assert "probability" in study.read_table("star_cluster_members")


def test_missing_catalogue_dataset_is_named_in_error(dbt, cone):
    with pytest.raises(StarhouseError, match="starhouse load FILE --dataset absent"):
        dbt(cone, "run", "-s", "int_search__catalogue", study="cone", catalogue="absent")


def test_catalogue_marts_pass_their_dbt_tests(dbt, sky):
    settings = {"steps": ["search"], "catalogue": "known", "member_list": "listed"}
    run_dbt_tests(dbt, sky, "star_clusters", "star_cluster_members", "missed_clusters", "member_scores", **settings)
