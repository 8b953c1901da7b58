"""The isochrone fit of one cluster."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad

from starhouse.simulation import Cluster, cluster_stars
from starhouse_udfs.isochrone_fitting import passbands, physics
from starhouse_udfs.isochrone_fitting.columns import to_fit_table
from starhouse_udfs.isochrone_fitting.fit import fit_cluster
from starhouse_udfs.isochrone_fitting.isochrones import IsochroneGrid, load_bundled_grid
from tests.support import ages_data

CLUSTER = Cluster(250, 100, 10, 900, 1, 1, age_myr=1500, extinction_mag=0.8, binary_share=0.5)


def simulate_members(cluster=CLUSTER, g_limit=19):
    return ages_data.to_member_rows(cluster_stars(cluster, 1, g_limit).dropna(subset="parallax"))


def fit_members(members, grid=None):
    return fit_cluster(members, grid or load_bundled_grid())


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"age_myr": 15, "extinction_mag": 2.0, "extinction_spread_mag": 0.2},
        {"age_myr": 4000, "distance_pc": 9000, "metallicity_dex": -0.3, "extinction_mag": 0.3},
    ],
)
def test_simulated_cluster_fit_recovers_true_parameters(overrides):
    cluster = replace(CLUSTER, **overrides)
    row = fit_members(simulate_members(cluster, 20))
    assert row["log_age"] == pytest.approx(np.log10(cluster.age_myr) + 6, abs=0.1)
    assert row["extinction_v_mag"] == pytest.approx(cluster.extinction_mag, abs=0.15)
    assert row["distance_modulus_mag"] == pytest.approx(5 * np.log10(cluster.distance_pc / 10), abs=0.15)
    assert row["log_age_low"] < row["log_age"] < row["log_age_high"]
    assert row["sequence_probability"] > 0.5


@pytest.mark.usefixtures("real_data")
def test_real_clusters_match_published_fits_and_field_groups_get_low_sequence_probability():
    clusters = dict(list(ages_data.read_open_clusters().items())[1::24])
    fits = pd.DataFrame([fit_members(ages_data.to_member_rows(stars)) for stars in clusters.values()], list(clusters))
    published = ages_data.read_published_parameters().loc[fits.index]
    assert (fits["log_age"] - published["log_age_median"]).abs().median(skipna=False) < 0.11
    assert (fits["extinction_v_mag"] - published["av_median"]).abs().median() < 0.15
    assert (fits["distance_modulus_mag"] - published["dm_median"]).abs().median() < 0.075
    assert np.log10(fits["mass_msun"] / published["mass_total_integ_almeida23"]).abs().median() < 0.22
    assert (fits["sequence_probability"] >= 0.5).mean() > 0.9
    groups = [ages_data.to_member_rows(stars, -0.03) for _, stars in ages_data.sample_field_groups(1, seed=1)][::3]
    assert np.mean([fit_members(group).get("sequence_probability", 0) >= 0.5 for group in groups]) < 0.15


def test_shuffled_rows_at_another_sky_position_give_identical_fit():
    members = simulate_members()
    expected, reordered = (
        fit_members(members),
        fit_members(members.sample(frac=1, random_state=0).assign(l_deg=10.0, b_deg=-60.0, ra_deg=20.0, dec_deg=-5.0)),
    )
    for name in expected.keys() - {"jacobi_radius_pc", "jacobi_mass_msun"}:
        assert to_fit_table(expected)[name] == to_fit_table(reordered)[name]


def test_uncounted_stars_get_masses_and_off_sequence_flags_without_changing_fit():
    members = simulate_members()
    isochrone = load_bundled_grid().interpolate_isochrone(np.log10(1.5e9), 0)
    solar_magnitudes = [np.interp(0, isochrone[:, 0], isochrone[:, band]) for band in (1, 2, 3)]
    g, colour = physics.apply_extinction(
        solar_magnitudes[0] + 5 * np.log10(90), solar_magnitudes[1] - solar_magnitudes[2], 0.8
    )
    # The extra stars are a white dwarf, a blue straggler, a solar-mass star, and the same star with no colour.
    extra_stars = members[:4].assign(
        source_id=[-1, -2, -3, -4], is_counted=False, g_mag=[20.9, 10.5, g, g], bp_rp_mag=[0.2, 0.3, colour, np.nan]
    )
    row = fit_members(pd.concat([members, extra_stars]))
    stars = pd.DataFrame(
        {"is_off_sequence": row["are_off_sequence"], "mass": row["star_masses_msun"]}, row["source_ids"]
    )
    assert stars["is_off_sequence"][[-1, -2, -3, -4]].tolist() == [True, True, False, None]
    np.testing.assert_allclose(stars["mass"][[-1, -2, -3, -4]], [np.nan, np.nan, 1, 1], rtol=0.04)
    assert stars["is_off_sequence"][stars.index >= 0].sum() == 0
    classes = pd.Series(row["stellar_classes"], stars.index)[[-1, -2, -3, -4]]
    assert classes.fillna("null").tolist() == ["white dwarf", "blue straggler", "main sequence", "null"]
    solar_index = stars.index.get_loc(-3)
    assert row["absolute_g_mags"][solar_index] == pytest.approx(solar_magnitudes[0], abs=0.1)
    assert row["intrinsic_bp_rp_mags"][solar_index] == pytest.approx(
        solar_magnitudes[1] - solar_magnitudes[2], abs=0.05
    )
    assert (row["log_age"], row["mass_msun"]) == tuple(map(fit_members(members).get, ("log_age", "mass_msun")))


def test_unfittable_members_return_only_a_flag():
    members, grid = simulate_members(), load_bundled_grid()
    assert fit_members(members.assign(bp_rp_mag=np.nan)) == {"flag": "no_colours"}
    assert fit_members(members.assign(g_mag=0.0)) == {"flag": "no_colours"}
    assert fit_members(members[:9]) == {"flag": "too_few_stars"}
    white_dwarfs = members.assign(g_mag=np.linspace(14, 17, len(members)), parallax_mas=20.0, offset_deg=1.0)
    assert fit_members(white_dwarfs.assign(bp_rp_mag=(white_dwarfs["g_mag"] - 15) / 4)) == {"flag": "off_grid"}
    is_young = grid.log_ages < 8.8
    assert fit_members(
        members, IsochroneGrid(grid.metallicities, grid.log_ages[is_young], grid.points[:, is_young])
    ) == {"flag": "off_grid"}


def test_cumulative_count_and_mass_match_integrals_of_kroupa_mass_function():
    def compute_kroupa_density(mass):
        return mass**-1.3 if mass < 0.5 else 0.5 * mass**-2.3

    def integrate_moment(order, max_mass):
        return quad(
            lambda mass: mass**order * compute_kroupa_density(mass), 0.08, max_mass, points=[min(max_mass, 0.5)]
        )[0]

    for max_mass in (0.3, 2, 50):
        count = physics.compute_cumulative_count(np.log10(max_mass))
        assert count / physics.compute_cumulative_count(1) == pytest.approx(
            integrate_moment(0, max_mass) / integrate_moment(0, 10)
        )
        assert physics.compute_cumulative_mass(np.log10(max_mass), 0) / count == pytest.approx(
            integrate_moment(1, max_mass) / integrate_moment(0, max_mass)
        )


@pytest.fixture
def real_data(shared, monkeypatch):
    monkeypatch.setattr(ages_data, "DATA_DIRECTORY", shared / "data")


@pytest.mark.parametrize(("binary_fraction", "slope"), [(0.15, 2.8), (0.6, 1.2)])
def test_rich_simulated_cluster_recovers_binary_fraction_and_slope(binary_fraction, slope):
    cluster = replace(CLUSTER, n_members=1200, age_myr=500, binary_share=binary_fraction, mass_function_slope=slope)
    row = fit_members(simulate_members(cluster))
    assert row["binary_fraction"] == pytest.approx(binary_fraction, abs=0.08)
    assert np.nanmean(row["binary_probabilities"]) == pytest.approx(row["binary_fraction"], abs=0.03)
    assert row["mass_function_slope"] == pytest.approx(slope, abs=0.25)
    assert not row["is_suspect_fit"]


def test_dr2_photometry_gives_the_same_fit_with_the_isochrone_in_dr2_passbands():
    members = simulate_members()[:60]
    g, colour = passbands.convert_edr3_to_dr2(members["g_mag"], members["bp_rp_mag"])
    expected, actual = (
        fit_members(members),
        fit_members(members.assign(g_mag=g, bp_rp_mag=colour, has_dr2_passbands=True)),
    )
    assert actual["extinction_v_mag"] == pytest.approx(expected["extinction_v_mag"], abs=0.01)
    curve = passbands.convert_edr3_to_dr2(expected["isochrone_g_mag"], expected["isochrone_bp_rp_mag"])
    np.testing.assert_allclose(actual["isochrone_bp_rp_mag"][:60], curve[1][:60], atol=0.005)


def test_known_extinction_narrows_the_fit_and_contradictory_values_are_flagged():
    members = simulate_members()[:60]
    row = fit_members(members.assign(known_extinction_v_mag=0.8, known_extinction_v_error_mag=0.01))
    assert [row["extinction_v_low_mag"], row["extinction_v_high_mag"]] == pytest.approx([0.79, 0.81], abs=0.005)
    assert row["suspect_fit_reason"] is None
    row = fit_members(members.assign(known_distance_modulus_mag=12.0, known_distance_modulus_error_mag=0.3))
    assert row["suspect_fit_reason"] == "prior"
    assert fit_members(members.assign(pmra_mas_yr=200.0))["suspect_fit_reason"] == "kinematics"


def test_metallicity_beyond_the_grid_is_flagged():
    grid = load_bundled_grid()
    is_metal_rich = grid.metallicities > -0.5
    members = simulate_members(replace(CLUSTER, age_myr=12_000, metallicity_dex=-1.0, distance_pc=2500))
    row = fit_members(
        members, IsochroneGrid(grid.metallicities[is_metal_rich], grid.log_ages, grid.points[is_metal_rich])
    )
    assert "grid_edge" in row["suspect_fit_reason"]


@pytest.mark.usefixtures("real_data")
def test_pleiades_cut_at_g_15_agrees_with_the_whole_list():
    stars = ages_data.read_open_clusters()["Melotte_22"]
    whole, cut = (fit_members(ages_data.to_member_rows(rows)) for rows in (stars, stars.query("phot_g_mean_mag < 15")))
    assert cut["log_age_low"] < whole["log_age"] < cut["log_age_high"]
    assert cut["distance_modulus_low_mag"] < whole["distance_modulus_mag"] < cut["distance_modulus_high_mag"]


@pytest.mark.usefixtures("real_data")
def test_globular_clusters_match_published_values_or_are_flagged():
    clusters, published = ages_data.read_globular_clusters()
    m80, terzan1 = (
        fit_members(ages_data.to_member_rows(clusters[name])) for name in ("NGC_6093_M_80", "Terzan_1_HP_2")
    )
    assert not m80["is_suspect_fit"] and m80["log_age"] > 10
    assert m80["distance_modulus_mag"] == pytest.approx(published.loc["NGC_6093_M_80", "distance_modulus"], abs=0.15)
    assert m80["metallicity_dex"] == pytest.approx(published.loc["NGC_6093_M_80", "metallicity"], abs=0.3)
    assert list(m80["stellar_classes"]).count("horizontal branch") > 50
    assert terzan1["is_suspect_fit"]


def test_fit_of_a_sequence_that_no_isochrone_follows_is_flagged_and_agrees_between_seeds(shared):
    stars = pd.read_csv(shared / "faults/astrometry/dr4_cluster_at_2000pc.csv")
    members = ages_data.to_member_rows(stars, -0.056).assign(parallax_error_mas=0.0053)
    rows = pd.DataFrame([fit_cluster(members, load_bundled_grid(), seed) for seed in range(3)])
    assert rows["log_age"].between(rows["log_age_low"].max(), rows["log_age_high"].min()).all()
    assert np.ptp(rows["distance_modulus_mag"]) < 0.15
    assert rows["is_suspect_fit"].all()
