"""The likelihood, the sampler, the checks and the conversions that the isochrone fit is built from."""

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import ICRS, Galactocentric, SkyCoord
from scipy import stats

from starhouse_udfs.isochrone_fitting import components, diagnostics, parameters, passbands, physics, sampling
from starhouse_udfs.isochrone_fitting.isochrones import load_bundled_grid
from starhouse_udfs.isochrone_fitting.posterior import MAX_EVALUATED_STARS, Posterior, select_representative_stars
from starhouse_udfs.isochrone_fitting.priors import Parallax, Prior
from starhouse_udfs.isochrone_fitting.systematics import add_systematic_errors, compute_systematic_errors
from tests.support import ages_data

# The parameters of a globular cluster with a blue horizontal branch, and with no field stars.
GLOBULAR_PARAMETERS = np.array([10.07, 0.8, 14.0, -1.5, -3, -30, 0, -1, 0, -0.3, 23, 5, 0])


def build_prior():
    return Prior(load_bundled_grid(), Parallax(0.16, 0.02), {})


def test_log_likelihood_matches_mixture_of_scipy_student_distributions():
    g, colour = np.array([12.6, 15.2, 15.3, 17.0, 18.6, 19.5]), np.array([1.7, 0.5, 1.4, 1.25, 1.0, 1.05])
    posterior = Posterior(build_prior(), g, colour)
    densities, visible_count = 0, 0
    for mean_g, mean_colour, count, _, gg, cc, gc, *_ in posterior.observe_components(GLOBULAR_PARAMETERS).T.tolist():
        distribution = stats.multivariate_t([mean_g, mean_colour], [[gg, gc], [gc, cc]], df=6)
        densities += count * distribution.pdf(np.c_[g, colour])
        visible_count += count * stats.t.cdf((g[-1] - mean_g) / np.sqrt(gg), df=6)
    log_likelihoods, _ = posterior.evaluate_photometry(GLOBULAR_PARAMETERS[None])
    assert log_likelihoods[0] == pytest.approx(np.log(densities / visible_count).sum(), abs=0.05)


def test_branch_position_moves_helium_burning_stars_without_changing_their_number():
    posterior = Posterior(build_prior(), np.array([12.0, 30.0]), np.ones(2))
    is_branch = components.COMPONENT_TYPES == components.HORIZONTAL_BRANCH
    totals, branch_counts = [], []
    for position in (-20, 8):
        values = GLOBULAR_PARAMETERS.copy()
        values[parameters.BRANCH_POSITION] = position
        counts = posterior.observe_components(values)[components.COUNT].astype(float)
        totals.append(counts[is_branch | (components.COMPONENT_TYPES > 0)].sum())
        branch_counts.append(counts[is_branch].sum())
    assert totals[0] == pytest.approx(totals[1], rel=1e-3)
    assert branch_counts[1] > 20 * branch_counts[0]


@pytest.mark.parametrize("n_stars", [193, 260, 20_000])
def test_representative_stars_keep_total_weight_and_colour_distribution(n_stars):
    colour, weights = np.random.default_rng(0).normal(1, 0.3, n_stars), np.minimum(1, 40 / np.arange(1, n_stars + 1))
    indices, selected_weights = select_representative_stars(colour, weights)
    assert len(indices) == MAX_EVALUATED_STARS and (np.diff(indices) >= 0).all()
    assert selected_weights.sum() == pytest.approx(weights.sum())
    assert np.average(colour[indices], weights=selected_weights) == pytest.approx(
        np.average(colour, weights=weights), abs=0.01
    )


class NormalModulusPosterior:
    """A posterior whose likelihood is a mixture of normal distributions in the modulus alone."""

    def __init__(self, means, std):
        self.prior, self.means, self.std = Prior(load_bundled_grid(), Parallax(0, 1e6), {}), np.array(means), std

    def compute_log_likelihood(self, values):
        return np.logaddexp.reduce(-0.5 * ((values[:, [parameters.MODULUS]] - self.means) / self.std) ** 2, axis=1)


def test_sampler_recovers_analytic_posterior_with_two_equal_modes():
    samples = sampling.sample_posterior(NormalModulusPosterior([10, 13], 0.3), np.random.default_rng(0))
    moduli = samples.draws[:, parameters.MODULUS]
    assert samples.is_converged
    assert (moduli < 11.5).mean() == pytest.approx(0.5, abs=0.12)
    assert moduli[moduli < 11.5].std() == pytest.approx(0.3, rel=0.15)
    assert samples.draws[:, parameters.EXTINCTION].mean() == pytest.approx(2, rel=0.2)


@pytest.mark.parametrize(
    ("modulus_offsets", "log_deficits", "is_converged", "n_kept_chains"),
    [
        ([0, 0, 0, 0], [0, 1, 2, 3], True, 4),
        ([0, 0, 0, 2], [0, 1, 2, 3], False, 4),
        ([0, 0, 0, 2], [0, 1, 2, 30], True, 3),
        ([0, 2, 2, 2], [0, 30, 30, 30], False, 1),
    ],
)
def test_chains_converge_only_if_enough_of_them_find_the_same_mode(
    monkeypatch, modulus_offsets, log_deficits, is_converged, n_kept_chains
):
    rng = np.random.default_rng(0)
    chains = rng.normal(GLOBULAR_PARAMETERS, 0.05, (4, 100, parameters.N_PARAMETERS))
    chains[..., parameters.MODULUS] += np.c_[modulus_offsets]
    monkeypatch.setattr(sampling, "run_chains", lambda *_: (chains, np.array(log_deficits)))
    samples = sampling.sample_posterior(None, rng)
    assert (samples.is_converged, len(samples.draws)) == (is_converged, 100 * n_kept_chains)


def test_known_value_is_combined_with_systematic_error_by_inverse_variance():
    draws = np.tile(GLOBULAR_PARAMETERS, (20_000, 1))
    stds = compute_systematic_errors(draws)[0]
    known_values = {parameters.MODULUS: (14.2, stds[parameters.MODULUS])}
    values = add_systematic_errors(draws, known_values, np.random.default_rng(0))
    np.testing.assert_allclose(values.mean(axis=0), [10.07, 0.8, 14.1, -1.5], atol=0.01)
    np.testing.assert_allclose(values.std(axis=0), stds * [1, 1, 0.5**0.5, 1], rtol=0.03)


@pytest.mark.parametrize(
    ("velocity_km_s", "log_age", "distance_factor", "expected"),
    [
        ((0, 232, 0), 8.0, 1, False),
        ((0, 232, 150), 8.0, 1, True),
        ((0, 232, 150), 10.0, 1, False),
        ((0, 232, 150), 10.0, 6, True),
    ],
)
def test_kinematics_contradict_young_cluster_off_the_disc_orbit_and_any_unbound_cluster(
    velocity_km_s, log_age, distance_factor, expected
):
    frame = Galactocentric(*[-6.2, 0.3, 0] * u.kpc, *velocity_km_s * u.km / u.s, galcen_distance=8.2 * u.kpc)
    icrs = SkyCoord(frame).transform_to(ICRS())
    cluster = pd.Series(
        [icrs.ra.deg, icrs.dec.deg, icrs.pm_ra_cosdec.value, icrs.pm_dec.value],
        ["ra_deg", "dec_deg", "pmra_mas_yr", "pmdec_mas_yr"],
    )
    assert diagnostics.contradicts_kinematics(cluster, log_age, distance_factor * icrs.distance.pc) == expected


@pytest.mark.parametrize("extinction", [0.0, 1.5, 9.0])
def test_remove_extinction_inverts_apply_extinction(extinction):
    g, colour = np.linspace(-3, 12, 50), np.linspace(-0.4, 4, 50)
    observed = physics.apply_extinction(g, colour, extinction)
    np.testing.assert_allclose(physics.remove_extinction(*observed, extinction), [g, colour], atol=0.001)


def test_dr2_photometry_converts_to_edr3_photometry_of_the_same_stars_and_back(shared, monkeypatch):
    monkeypatch.setattr(ages_data, "DATA_DIRECTORY", shared / "data")
    pairs = ages_data.read_release_pairs()[1::2]
    dr2, edr3 = (pairs.filter(like=release).to_numpy(float).T for release in ("_dr2", "_edr3"))
    converted = passbands.convert_dr2_to_edr3(*dr2)
    assert np.median(np.abs(converted - edr3), axis=1).max() < 0.006
    np.testing.assert_allclose(passbands.convert_edr3_to_dr2(*converted), dr2, atol=1e-9)
