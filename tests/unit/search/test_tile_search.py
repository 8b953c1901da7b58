"""The search of one tile: completeness, false alarms and robustness to unusual input."""

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord, SkyOffsetFrame

from starhouse.settings import defaults
from starhouse.simulation import Cluster, catalogue, sample
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.search import stars as columns
from starhouse_udfs.search.tile import MIN_MEMBERS, MIN_SIGNIFICANCE, search_tile
from tests.support import search_fields
from tests.support.search_tools import score_detections, to_search_input


def get_true_labels(stars):
    return stars.true_cluster.fillna(-1).to_numpy(int)


def get_member_id_sets(stars, detections):
    members = detections[detections.probability >= 0.5]
    return [set(stars.source_id.iloc[rows.row]) for _, rows in members.groupby("candidate")]


@pytest.fixture(scope="module")
def stars():
    return to_search_input(sample())


def test_real_fields_agree_with_published_members(shared, tmp_path):
    scores, _ = search_fields.evaluate_search(
        search_fields.search_without_spark, Warehouse.from_location(tmp_path), shared, shared / "data"
    )
    assert scores["recovered"] >= 33
    assert scores["mean_f1"] >= 0.90
    assert scores["unexplained"] <= 5
    assert scores["in controls"] == 0
    assert scores["Hyades F1"] >= 0.85
    assert scores["rho Oph controls found"] >= 0.8
    assert scores["rho Oph fraction of file"] < 0.5


def test_wide_field_has_few_misses_few_false_alarms_and_calibrated_probabilities():
    stars = to_search_input(catalogue(300_000, 7, cone=(118, -30, 4), clusters=120))
    detections = search_tile(stars)
    counts, recovered_stars = score_detections(get_true_labels(stars), detections)
    assert counts["missed"] <= 25
    sizes = stars.true_cluster.value_counts()
    assert set(sizes.index[sizes >= 30]) <= set(recovered_stars.truth)
    assert counts["false alarms"] <= 1
    for low in (0.1, 0.4, 0.6, 0.9):
        in_bin = recovered_stars[recovered_stars.probability.between(low, low + 0.2)]
        assert in_bin.is_member.mean() == pytest.approx(in_bin.probability.mean(), abs=0.07)
    assert detections.groupby("row").probability.sum().max() <= 1


@pytest.mark.parametrize("cone", [(118, -30, 3), (0, 90, 5), (0, 0, 180)])
def test_field_without_clusters_gives_no_detection(cone):
    assert search_tile(to_search_input(catalogue(30_000, 1, cone=cone, clusters=0))).empty


def test_default_thresholds_match_settings_defaults():
    assert defaults()["search_significance"] == MIN_SIGNIFICANCE
    assert defaults()["search_min_members"] == MIN_MEMBERS


def test_spatial_overdensity_of_field_stars_gives_no_detection():
    stars = to_search_input(catalogue(200_000, 2, cone=(118, -30, 1), clusters=0))
    is_in_overdensity = np.hypot(stars.ra_deg - 118, stars.dec_deg + 30) < 0.1
    assert search_tile(stars[is_in_overdensity | (stars.index % 10 == 0)]).empty


def test_result_is_independent_of_row_order_and_thread_count(stars):
    shuffled = stars.sample(frac=1, random_state=0)
    detections, shuffled_detections = search_tile(stars), search_tile(shuffled, n_threads=2)
    assert list(stars.source_id.iloc[detections.row]) == list(shuffled.source_id.iloc[shuffled_detections.row])
    assert list(detections.probability) == list(shuffled_detections.probability)


def test_field_rotated_to_pole_gives_same_members(stars):
    motions = {"pm_lon_coslat": stars.pmra.to_numpy() * u.mas / u.yr, "pm_lat": stars.pmdec.to_numpy() * u.mas / u.yr}
    at_pole = SkyCoord(
        (stars.ra - stars.ra.mean()).to_numpy() * u.deg * np.cos(np.radians(stars.dec.mean())),
        (stars.dec - stars.dec.mean()).to_numpy() * u.deg,
        frame=SkyOffsetFrame(origin=SkyCoord(0 * u.deg, 90 * u.deg)),
        **motions,
    ).icrs
    rotated = stars.assign(
        ra_deg=at_pole.ra.deg,
        dec_deg=at_pole.dec.deg,
        pmra_mas_yr=at_pole.pm_ra_cosdec.value,
        pmdec_mas_yr=at_pole.pm_dec.value,
    )
    expected, actual = get_member_id_sets(stars, search_tile(stars)), get_member_id_sets(rotated, search_tile(rotated))
    assert len(expected) == len(actual) == 5
    assert all(max(len(a & b) / len(a | b) for b in actual) > 0.95 for a in expected)


@pytest.mark.parametrize("missing_columns", [columns.INPUT_COLUMNS[5:11], columns.INPUT_COLUMNS[5:]])
def test_clusters_are_recovered_without_errors_or_magnitudes(stars, missing_columns):
    counts, _ = score_detections(
        get_true_labels(stars), search_tile(stars.assign(**dict.fromkeys(missing_columns, np.nan)))
    )
    assert counts == {"clusters": 5, "missed": 0, "false alarms": 0}


def test_input_of_members_only_gives_one_cluster(stars):
    members = stars[get_true_labels(stars) == 1]
    (group,) = get_member_id_sets(members, search_tile(members))
    assert len(group) > 0.97 * len(members)


def test_double_cluster_gives_two_detections():
    pair = (
        Cluster(400, 35, 57, 2300, -0.65, -1.15, radius_pc=3),
        Cluster(300, 35.8, 57, 2300, -0.7, -1.1, radius_pc=3),
    )
    stars = to_search_input(catalogue(20_000, 1, cone=(35.4, 57, 1), clusters=pair))
    assert score_detections(get_true_labels(stars), search_tile(stars))[0] == {
        "clusters": 2,
        "missed": 0,
        "false alarms": 0,
    }


@pytest.mark.parametrize(("n_members", "distance_pc", "dispersion_km_s"), [(8000, 5400, 13), (15_000, 2500, 8)])
def test_globular_cluster_gives_one_detection(n_members, distance_pc, dispersion_km_s):
    globular = Cluster(n_members, 200, -47, distance_pc, -3.2, -6.7, 230, radius_pc=8, dispersion_km_s=dispersion_km_s)
    stars = to_search_input(catalogue(20_000, 1, cone=(200, -47, 0.7), g_limit=19, clusters=(globular,)))
    assert score_detections(get_true_labels(stars), search_tile(stars))[0] == {
        "clusters": 1,
        "missed": 0,
        "false alarms": 0,
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "transform",
    [
        lambda stars: stars.head(0),
        lambda stars: stars.head(21),
        lambda stars: stars.assign(ra_deg=10.0, dec_deg=90.0),
        lambda stars: stars.assign(parallax_mas=0.0, pmra_mas_yr=0.0, pmdec_mas_yr=0.0),
        lambda stars: stars.assign(parallax_error_mas=0.0, pmra_pmdec_corr=1.0),
        lambda stars: stars.assign(parallax_mas=-stars.parallax_mas),
        lambda stars: stars.assign(parallax_mas=400 * stars.parallax_mas, pmra_mas_yr=100 * stars.pmra_mas_yr),
    ],
)
def test_degenerate_input_gives_finite_results(stars, transform):
    detections = search_tile(transform(stars.head(1500)))
    assert np.isfinite(detections.to_numpy(float)).all()
    assert detections.probability.between(0.1, 1).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("outlier_fraction", [0.001, 0.05])
def test_clusters_are_recovered_despite_extreme_proper_motion_outliers(stars, outlier_fraction):
    """The outliers lie on one line, which makes the field's covariances nearly singular in float32."""
    rng = np.random.default_rng(0)
    is_outlier = (rng.random(len(stars)) < outlier_fraction) & (get_true_labels(stars) < 0)
    motion = np.where(is_outlier, rng.uniform(-19_000, 19_000, len(stars)), np.nan)
    detections = search_tile(
        stars.assign(**{name: np.where(is_outlier, motion, stars[name]) for name in ("pmra_mas_yr", "pmdec_mas_yr")})
    )
    assert score_detections(get_true_labels(stars), detections)[0] == {"clusters": 5, "missed": 0, "false alarms": 0}
