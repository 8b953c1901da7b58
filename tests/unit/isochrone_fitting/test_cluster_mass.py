"""The total mass and the Jacobi radius."""

import numpy as np
import pandas as pd
import pytest

from starhouse.simulation import Cluster, cluster_stars
from starhouse.simulation.clusters import compute_expected_mass_msun
from starhouse_udfs.isochrone_fitting import physics
from starhouse_udfs.isochrone_fitting.cluster_mass import (
    compute_jacobi_radius,
    compute_offsets_from_peak,
    estimate_cluster_mass,
)
from starhouse_udfs.isochrone_fitting.fit import fit_cluster
from starhouse_udfs.isochrone_fitting.isochrones import LOG_MASS, MAIN_SEQUENCE_END, G, load_bundled_grid
from tests.support import ages_data


def estimate_with_true_isochrone(cluster, g):
    """Estimate the mass of a cluster without extinction from the magnitudes `g`. Also return the stellar masses."""
    log_age, modulus = np.log10(cluster.age_myr) + 6, 5 * np.log10(cluster.distance_pc / 10)
    dwarfs = load_bundled_grid().interpolate_isochrone(log_age, 0)[:MAIN_SEQUENCE_END]
    masses = 10 ** np.interp(modulus - g, np.maximum.accumulate(-dwarfs[:, G]), dwarfs[:, LOG_MASS])
    draws = pd.DataFrame(
        {"log_age": [log_age], "distance_modulus_mag": modulus, "binary_fraction": cluster.binary_share}
    )
    draws = draws.assign(metallicity_dex=0.0, extinction_v_mag=0.0)
    stars = pd.DataFrame({"g_mag": g, "mass_msun": masses, "l_deg": 90.0, "b_deg": 0.0})
    stars = stars.assign(star_ra_deg=10.0, star_dec_deg=np.linspace(0, 1, len(g)))
    return estimate_cluster_mass(load_bundled_grid(), draws, stars, np.random.default_rng(0)), masses


@pytest.mark.parametrize(("age_myr", "slope"), [(50, physics.HIGH_MASS_SLOPE), (2500, 0.5)])
def test_mass_matches_the_truth_and_its_interval_widens_at_a_brighter_limit(age_myr, slope):
    cluster = Cluster(600, 100, 10, 200, 1, 1, age_myr=age_myr, binary_share=0.2, mass_function_slope=slope)
    g, expected = cluster_stars(cluster, 1, 19)["phot_g_mean_mag"].to_numpy(), compute_expected_mass_msun(cluster, 19)
    (deep, masses), (shallow, _) = (estimate_with_true_isochrone(cluster, g[g < limit]) for limit in (19, 12))
    deep_error, shallow_error = ((row["mass_high_msun"] - row["mass_low_msun"]) / 2 for row in (deep, shallow))
    assert deep["mass_msun"] == pytest.approx(expected, rel=0.12)
    assert shallow["mass_msun"] == pytest.approx(expected, abs=2 * shallow_error)
    assert shallow_error > 2 * deep_error
    assert deep["observed_mass_msun"] == pytest.approx(masses.sum())
    assert deep["mean_stellar_mass_msun"] < masses.mean() * 1.1
    assert deep["completeness_mass_msun"] < 0.3 < 0.7 < shallow["completeness_mass_msun"]


def test_mass_exceeds_the_sum_of_the_members_if_the_faint_stars_are_overabundant():
    cluster = Cluster(100, 100, 10, 85, 1, 1, age_myr=700, mass_function_slope=0.0)
    g = np.r_[cluster_stars(cluster, 1, 18)["phot_g_mean_mag"], np.linspace(18.1, 20, 90)]
    row, masses = estimate_with_true_isochrone(cluster, g)
    assert masses.sum() < row["mass_low_msun"] < row["mass_msun"] < 1.3 * masses.sum()


def test_depleted_real_cluster_has_the_same_mass_at_two_magnitude_limits(shared, monkeypatch):
    monkeypatch.setattr(ages_data, "DATA_DIRECTORY", shared / "data")
    members = ages_data.to_member_rows(ages_data.read_open_clusters()["Ruprecht_147"])
    deep, shallow = (fit_cluster(members[members["g_mag"] < limit], load_bundled_grid()) for limit in (19, 12))
    assert shallow["mass_low_msun"] < deep["mass_high_msun"] and deep["mass_low_msun"] < shallow["mass_high_msun"]
    assert shallow["mass_msun"] == pytest.approx(deep["mass_msun"], rel=0.4)


def test_one_sided_tail_does_not_displace_the_density_peak():
    rng = np.random.default_rng(0)
    ra, dec = np.r_[0, rng.normal(0, 1, 150), rng.uniform(0, 30, 150)] % 360, np.r_[0, rng.normal(0, 1, 300)]
    assert compute_offsets_from_peak(ra, dec)[0] < 0.4


def test_jacobi_radius_uses_only_enclosed_mass():
    # Near the Sun, the Jacobi radius is about 1.4 pc * (M / M_sun)^(1/3) (Portegies Zwart et al. 2010).
    offsets = np.degrees(np.r_[np.linspace(40, 60, 50), np.linspace(0, 5, 50)] / 300)
    masses = np.repeat([2.0, 20.0], 50)
    assert compute_jacobi_radius(masses, offsets, 300, 90, 0) == pytest.approx((14, 1000), rel=0.02)
    radius, mass = compute_jacobi_radius(masses[:50], offsets[:50], 300, 90, 0)
    assert np.isnan(radius) and mass == 0
