"""The structure and dynamics columns and the curve marts, on the shared build of the sample."""

import astropy.units as u
import numpy as np
import pytest
from astropy.constants import G
from astropy.coordinates import SkyCoord

from starhouse.simulation import SAMPLE
from starhouse_udfs.dynamics.orbits import import_galpy


@pytest.fixture(scope="module")
def clusters(sample):
    return sample.read_table("star_clusters").set_index("cluster_id").sort_values("distance_pc")


@pytest.fixture(scope="module")
def members(sample):
    return sample.read_table("star_cluster_members").query("probability >= 0.5 and not is_tail")


def test_dispersions_match_the_truth_within_their_errors(clusters):
    expected = SAMPLE.true_clusters().sort_values("distance_pc")["dispersion_km_s"].to_numpy()
    assert (
        (clusters["velocity_dispersion_km_s"] - expected).abs() < 3 * clusters["velocity_dispersion_error_km_s"]
    ).all()
    assert (clusters["velocity_dispersion_error_km_s"] < 0.3 * expected).all()


def test_every_value_is_inside_its_interval(clusters):
    for name in clusters.filter(like="_low"):
        values = clusters[[name, name.replace("_low", ""), name.replace("_low", "_high")]]
        assert (np.diff(values) >= 0).all(), name


def test_virial_ratio_and_relaxation_time_match_their_formulas_with_units(clusters):
    mass, star_mass = (clusters[name].to_numpy() * u.Msun for name in ("mass_msun", "mean_stellar_mass_msun"))
    radius = clusters["half_radius_pc"].to_numpy() * u.pc
    dispersion = clusters["velocity_dispersion_km_s"].to_numpy() * u.km / u.s
    virial_ratio = 9.75 * dispersion**2 * radius / (2 * G * mass)
    np.testing.assert_allclose(clusters["virial_ratio"], virial_ratio.to_value(""), rtol=1e-3)
    n_stars = mass / star_mass
    relaxation_time = 0.138 * np.sqrt(n_stars * (4 / 3 * radius) ** 3 / (G * star_mass)) / np.log(0.4 * n_stars)
    np.testing.assert_allclose(clusters["relaxation_time_myr"], relaxation_time.to_value(u.Myr), rtol=1e-3)


def test_orbits_match_galpy(clusters):
    galpy = import_galpy()
    columns = ["ra_deg", "dec_deg", "distance_pc", "pmra_mas_yr", "pmdec_mas_yr", "radial_velocity_km_s"]
    orbits = galpy.orbit.Orbit(clusters[columns].to_numpy() / [1, 1, 1000, 1, 1, 1], radec=True)
    np.testing.assert_allclose(clusters["galactocentric_radius_kpc"], orbits.r(), rtol=1e-4)
    orbits.integrate(np.linspace(0, 3, 3001) * u.Gyr, galpy.potential.MWPotential2014, progressbar=False)
    np.testing.assert_allclose(
        clusters[["pericentre_kpc", "apocentre_kpc", "eccentricity", "z_max_kpc"]],
        np.c_[orbits.rperi(), orbits.rap(), orbits.e(), orbits.zmax()],
        rtol=0.01,
    )


def test_observed_mass_is_the_sum_of_the_members_and_less_than_the_total(clusters, members):
    expected = members.groupby("cluster_id")["mass_msun"].sum()[clusters.index]
    np.testing.assert_allclose(clusters["observed_mass_msun"], expected)
    assert (clusters["mass_low_msun"] > expected).all()


def test_mass_function_is_the_histogram_of_the_members_masses(sample, clusters, members):
    bins_by_cluster = sample.read_table("mass_functions").sort_values("bin_index").groupby("cluster_id")
    for cluster_id in clusters.index:
        bins, masses = bins_by_cluster.get_group(cluster_id), members["mass_msun"][members["cluster_id"] == cluster_id]
        expected, _ = np.histogram(masses.dropna(), [*bins["min_mass_msun"], bins["max_mass_msun"].iloc[-1]])
        assert bins["n_members"].tolist() == expected.tolist() and expected.sum() == masses.count()
        assert bins["is_complete"].is_monotonic_increasing and bins["is_complete"].nunique() == 2


def test_radial_profile_counts_the_members_and_follows_the_king_curve(sample, clusters, members):
    profiles = sample.read_table("radial_profiles").sort_values("ring_index")
    for cluster_id, cluster in clusters.iterrows():
        rings, stars = (rows[rows["cluster_id"] == cluster_id] for rows in (profiles, members))
        centre = SkyCoord(cluster["king_ra_deg"], cluster["king_dec_deg"], unit="deg")
        offsets = SkyCoord(stars["ra_deg"], stars["dec_deg"], unit="deg").separation(centre).deg
        assert rings["n_members"].tolist() == np.histogram(offsets, [0, *rings["outer_radius_deg"]])[0].tolist()
        assert rings["covered_fraction"].iloc[0] == pytest.approx(1) and rings["covered_fraction"].iloc[-1] < 0.5
    residuals = (profiles["density_per_deg2"] - profiles["king_density_per_deg2"]) / profiles["density_error_per_deg2"]
    assert 0.4 < residuals[profiles["expected_members"] > 10].pow(2).mean() < 2


def test_isochrone_passes_through_the_main_sequence_members(sample, clusters, members):
    points = sample.read_table("cluster_isochrones").query("phase == 'main sequence'").sort_values("point_index")
    for cluster_id in clusters.index:
        curve, stars = (rows[rows["cluster_id"] == cluster_id] for rows in (points, members))
        for column in ("g_mag", "bp_rp_mag", "absolute_g_mag", "intrinsic_bp_rp_mag"):
            residuals = stars[column] - np.interp(stars["mass_msun"], curve["mass_msun"], curve[column])
            assert abs(residuals.median()) < 0.1, column


def test_posterior_draws_reproduce_the_intervals(sample, clusters):
    draws = sample.read_table("posterior_draws").join(clusters[["log_age_low", "log_age_high"]], "cluster_id")
    assert set(draws["cluster_id"]) == set(clusters.index)
    assert draws["log_age"].between(draws["log_age_low"], draws["log_age_high"]).mean() == pytest.approx(0.68, abs=0.05)
