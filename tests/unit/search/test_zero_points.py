"""Parallax zero points, and their use in planted clusters and in the isochrone fit."""

import numpy as np
import pandas as pd
import pytest

from starhouse.simulation.injection import plant_clusters, run_trials
from starhouse_udfs.search.zero_point import compute_zero_points, estimate_wavenumber, resolve_release
from tests.support.search_skies import simulate_dr4_field
from tests.support.search_tools import to_search_input


@pytest.fixture(scope="module")
def tile():
    stars = to_search_input(simulate_dr4_field(0, clusters=0))
    return stars.assign(tentative_parallax_bias_mas=stars.tentative_parallax_bias, tile_id=0, is_own=True)


@pytest.mark.parametrize(("release", "expected"), [(None, "DR4"), ("SIM", "DR4"), ("DR4", "DR4"), ("DR2", "DR2")])
def test_bias_column_selects_dr4_unless_another_release_is_stated(tile, release, expected):
    assert resolve_release(tile.assign(pmra_error_mas_yr=np.nan), release) == expected


def test_dr4_zero_point_is_the_bias_unless_the_setting_replaces_it(tile):
    stars = tile[:2].assign(tentative_parallax_bias_mas=[-0.05, np.nan])
    np.testing.assert_array_equal(compute_zero_points(stars, "DR4"), [-0.05, np.nan])
    assert np.isnan(compute_zero_points(stars.drop(columns="tentative_parallax_bias_mas"), "DR4")).all()
    assert compute_zero_points(stars, "DR4", 0).tolist() == [0, 0]
    assert compute_zero_points(stars, "DR4", -0.02).tolist() == [-0.02, -0.02]
    assert compute_zero_points(stars, "DR2").tolist() == [-0.029, -0.029]


def test_planted_members_have_the_true_parallax_plus_the_zero_point(tile):
    field = tile.assign(zero_point_mas=-0.056)
    stars, clusters = plant_clusters(field, field.query("0.3 < parallax_mas < 1"), "DR4", np.random.default_rng(0), 20)
    members = stars.merge(clusters[["planted", "distance_pc"]], on="planted")
    assert (members.parallax_mas - 1000 / members.distance_pc).median() == pytest.approx(-0.056, abs=0.005)


def test_trial_distances_match_those_of_a_field_with_corrected_parallaxes(tile):
    settings = {"search_significance": 6.5, "search_min_members": 6, "search_trials": 1, "seed": 0}
    corrected = tile.assign(parallax_mas=tile.parallax_mas - tile.tentative_parallax_bias_mas)
    actual = run_trials(tile, "DR4", settings | {"parallax_zero_point": "auto"}).distance_pc.dropna()
    expected = run_trials(corrected, "DR4", settings | {"parallax_zero_point": 0}).distance_pc.dropna()
    assert len(expected) > 0
    assert actual.tolist() == pytest.approx(expected.tolist())


def test_zero_points_match_gaia_package_with_measured_or_estimated_wavenumber(shared):
    from zero_point import zpt

    rows = to_search_input(pd.read_parquet(shared / "data/fields/ngc2420_edr3.parquet"))
    rows = rows.query("1.25 < nu_eff_used_in_astrometry < 1.7 or 1.25 < pseudocolour < 1.7")
    zpt.load_tables()
    names = ["phot_g_mean_mag", "nu_eff_used_in_astrometry", "pseudocolour", "ecl_lat", "astrometric_params_solved"]
    expected = zpt.get_zpt(*rows[names].to_numpy(float).T)
    complete_rows = rows.assign(nu_eff_per_um=rows.nu_eff_used_in_astrometry, pseudocolour_per_um=rows.pseudocolour)
    assert compute_zero_points(complete_rows, "EDR3") == pytest.approx(expected, abs=1e-5)
    assert np.nanmedian(np.abs(estimate_wavenumber(rows.bp_rp) - rows.nu_eff_used_in_astrometry)) < 0.01
    estimated = compute_zero_points(rows.drop(columns=names[-1]), None)
    assert estimated.mean() == pytest.approx(expected.mean(), abs=0.001)
    assert set(compute_zero_points(rows, "DR2")) == {-0.029}
    assert resolve_release(rows, None) == "DR3"
    assert resolve_release(rows.assign(pmra_error_mas_yr=np.nan), None) is None
