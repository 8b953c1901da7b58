"""King profiles, dispersions and mass segregation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from starhouse.simulation import Cluster, cluster_stars
from starhouse.simulation.sky import Cone
from starhouse_udfs.astrometry import KM_S_PER_AU_YR
from starhouse_udfs.dynamics import footprint, king, segregation
from starhouse_udfs.dynamics.dispersion import measure_dispersion
from starhouse_udfs.dynamics.structure import measure_structure
from tests.support import structure_data
from tests.support.structure_data import CENTRE_DEG

SQUARE = np.array([[0.0, 0.0], [4.0, 0.0], [4.0, 4.0], [0.0, 4.0]])
CLUSTER = Cluster(300, 100, 10, 500, 5, -3, dispersion_km_s=0.5)


def simulate_members(cluster=CLUSTER, g_limit=18):
    return structure_data.to_structure_rows(cluster_stars(cluster, 1, g_limit).dropna(subset="parallax"))


@pytest.mark.parametrize("centre", [(2.0, 1.5), (0.1, 2.0), (-0.5, -0.3)])
def test_profile_integral_matches_a_sum_on_a_grid(centre):
    core_radius, tidal_radius, axis_ratio, angle = 0.7, 2.8, 0.6, 0.4
    axis = (np.arange(400) + 0.5) / 100
    offsets = (axis[:, None] - centre[0] + 1j * (axis - centre[1])) * np.exp(-1j * angle)
    radii = np.hypot(offsets.real * axis_ratio**0.5, offsets.imag / axis_ratio**0.5)
    profile = np.maximum(1 / np.hypot(1, radii / core_radius) - 1 / np.hypot(1, tidal_radius / core_radius), 0) ** 2
    shear = -np.log(axis_ratio) * np.exp(2j * angle)
    parameters = [*centre, np.log(core_radius), np.log(tidal_radius / core_radius - 1), shear.real, shear.imag, 0]
    model = king.KingModel(SQUARE, np.ones(4), SQUARE)
    assert model.integrate_profile(np.array([parameters]))[0] == pytest.approx(profile.sum() / 100**2, rel=0.01)


@pytest.mark.parametrize("origin", [(1.0, 2.0), (-1.0, 2.0)])
def test_ray_intervals_add_up_to_the_area_from_inside_and_outside(origin):
    entries, exits = footprint.compute_ray_intervals(ConvexHull(SQUARE).equations, np.array(origin))
    assert np.pi * np.mean(exits**2 - entries**2) == pytest.approx(16, rel=0.01)


@pytest.mark.parametrize("is_cut", [False, True])
def test_core_radius_intervals_cover_the_truth(is_cut):
    is_covered = []
    for truth, stars in structure_data.simulate_king_clusters(30, 0, is_cut):
        row = measure_structure(stars)
        is_covered.append(row["core_radius_low_deg"] < truth["core_radius_deg"] < row["core_radius_high_deg"])
    assert 0.5 < np.mean(is_covered) < 0.87


def test_cone_that_cuts_the_cluster_does_not_bias_its_centre_and_shape():
    directions = structure_data.draw_king_directions(np.random.default_rng(0), 2000, 0.1, 1.0, 0.4, 30)
    cone = Cone(CENTRE_DEG[0], CENTRE_DEG[1] + 0.35, 0.4)
    stars = structure_data.to_position_rows(directions[:, cone.contains(directions)])
    row = measure_structure(stars)
    assert stars["dec_deg"].mean() > CENTRE_DEG[1] + 0.05
    assert (row["king_ra_deg"], row["king_dec_deg"]) == pytest.approx(CENTRE_DEG, abs=0.02)
    assert row["core_radius_deg"] == pytest.approx(0.1, rel=0.2)
    assert row["ellipticity"] == pytest.approx(0.4, abs=0.08)
    assert row["position_angle_deg"] == pytest.approx(30, abs=8)


def test_row_order_does_not_change_the_result():
    stars = simulate_members()
    np.testing.assert_equal(measure_structure(stars.sample(frac=1, random_state=0)), measure_structure(stars))


def test_quantities_that_the_stars_cannot_determine_are_omitted():
    stars = simulate_members()
    assert measure_structure(stars[:5]) == {}
    assert {name.split("_")[0] for name in measure_structure(stars[:19])} == {"dispersion"}
    assert "core_radius_deg" not in measure_structure(simulate_members(replace(CLUSTER, distance_pc=40, radius_pc=20)))
    assert "mass_segregation_ratio" not in measure_structure(stars.assign(g_mag=np.nan))
    assert "core_radius_deg" not in measure_structure(stars.assign(ra_deg=10.0, dec_deg=20.0))


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"distance_pc": 2000, "dispersion_km_s": 1.5},
        # Like the Hyades, whose depth and perspective spread the proper motions by ten times the dispersion.
        {"distance_pc": 47, "pmra_mas_yr": 100, "radial_velocity_km_s": 39, "radius_pc": 4, "dispersion_km_s": 0.3},
    ],
)
def test_dispersion_matches_the_truth_with_and_without_a_radial_velocity(overrides):
    cluster = replace(CLUSTER, **overrides)
    members, expected = simulate_members(cluster), cluster.dispersion_km_s / KM_S_PER_AU_YR / cluster.distance_pc * 1000
    for stars in (members, members.assign(cluster_velocity_km_s=np.nan)):
        row = measure_dispersion(stars)
        error = (row["dispersion_high_mas_yr"] - row["dispersion_low_mas_yr"]) / 2
        assert row["dispersion_mas_yr"] == pytest.approx(expected, abs=3 * error)
        assert 0.02 < error / expected < 0.08


def test_unresolved_dispersion_gives_only_an_upper_limit():
    members = simulate_members(replace(CLUSTER, n_members=100, distance_pc=100_000, age_myr=11_000), 21)
    row = measure_dispersion(members)
    assert "dispersion_mas_yr" not in row and row["dispersion_low_mas_yr"] == 0
    assert 0.01 < row["dispersion_high_mas_yr"] < np.sqrt(members["motion_variance"].median())


def test_few_field_stars_do_not_inflate_the_dispersion():
    members = simulate_members()
    contaminated = pd.concat([members, members[:5].assign(pmra_mas_yr=members["pmra_mas_yr"].mean() + 2)])
    assert measure_dispersion(contaminated) == pytest.approx(measure_dispersion(members), rel=0.04)


def test_tree_lengths_match_scipy():
    samples = np.random.default_rng(0).random((20, 10, 2))
    expected = [minimum_spanning_tree(cdist(points, points)).sum() for points in samples]
    np.testing.assert_allclose(segregation.compute_tree_lengths(samples), expected)


def test_concentrating_the_brightest_stars_multiplies_the_segregation_ratio():
    rng = np.random.default_rng(0)
    points, g = rng.normal(size=(200, 2)), rng.permutation(200).astype(float)
    mixed = segregation.measure_mass_segregation(points, g, rng)
    segregated = segregation.measure_mass_segregation(points * np.where(g < 10, 0.25, 1)[:, None], g, rng)
    assert mixed["mass_segregation_ratio"] == pytest.approx(1, abs=0.4)
    assert segregated["mass_segregation_ratio"] == pytest.approx(4 * mixed["mass_segregation_ratio"], rel=0.1)
