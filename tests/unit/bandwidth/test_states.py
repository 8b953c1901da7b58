"""The partition of a trace's rates into states."""

import numpy as np
import pandas as pd
import pytest

from starhouse import settings
from starhouse_udfs.bandwidth.fluid import MarkovFluid
from starhouse_udfs.bandwidth.states import fit_partitions
from starhouse_udfs.errors import InputError

DEFAULT_SETTINGS = settings.defaults()
PAPER_SETTINGS = DEFAULT_SETTINGS | settings.read_config("markov_fluid")


def fit_edges(rates, setting_values):
    """Return {method: {k: edges}}, fitted to a histogram of 4,000 equal bins."""
    bins = pd.Series(rates).groupby(np.round((rates - rates.min()) / (np.ptp(rates) or 1) * 4000))
    edges_by_method = {}
    for method, k, edges in fit_partitions(bins.mean().to_numpy(), bins.size().to_numpy(float), setting_values):
        edges_by_method.setdefault(method, {})[k] = edges
    return edges_by_method


@pytest.mark.parametrize("seed", range(5))
def test_paper_trace_gives_nine_states_with_published_error_rates(seed):
    trace = pd.concat(MarkovFluid.from_settings(PAPER_SETTINGS).simulate_trace(14_000, seed))
    edges_by_method = fit_edges(trace.rate.to_numpy(), PAPER_SETTINGS)
    assert sorted(edges_by_method["gmm"]) == [7, 8, 9, 10, 11]
    # The error rates are from Fernández, Bavio & Marrón, section VII. The tolerance is three standard stds of the
    # difference between two such estimates.
    for method, error_rate in {"kde": 0.00236, "gmm": 0.00243, "affinity_propagation": 0.00386}.items():
        is_misclassified = np.searchsorted(edges_by_method[method][9], trace.rate) + 1 != trace.true_state
        assert is_misclassified.mean() == pytest.approx(error_rate, abs=3 * np.sqrt(2 * error_rate / 14_000))


@pytest.mark.parametrize(
    ("means", "stds", "probabilities"),
    [
        ([0, 1, 5], 0, None),
        ([0, 10], [0, 1.2], None),
        ([0, 100, 200, 5000], 10, None),
        ([0, 10, 30], 1.2, [0.8, 0.19, 0.01]),
        (range(16), 0.13, None),
    ],
    ids=["exact rates", "on and off", "uneven", "a rare state", "many"],
)
@pytest.mark.parametrize("unit", [1e-6, 1e9])
def test_default_settings_recover_states_at_any_scale(means, stds, probabilities, unit):
    rng, k = np.random.default_rng(1), len(means)
    states = rng.choice(k, 8000, p=probabilities)
    rates = unit * rng.normal(np.array(means)[states], np.broadcast_to(stds, k)[states])
    for method, edges_by_k in fit_edges(rates, DEFAULT_SETTINGS).items():
        assert min(edges_by_k) == k, method
        assert (np.searchsorted(edges_by_k[k], rates) != states).mean() < 0.002, method


def test_rare_bursts_form_a_separate_state():
    rates = np.r_[np.random.default_rng(0).normal(np.tile([10, 20], 2000), 1), 200, 201]
    assert [min(edges_by_k) for edges_by_k in fit_edges(rates, DEFAULT_SETTINGS).values()] == [3, 3, 3]


def test_constant_rate_gives_one_state():
    assert list(fit_edges(np.full(50, 7.0), PAPER_SETTINGS).values()) == [{1: []}] * 3


def test_trace_with_one_sojourn_raises_input_error():
    with pytest.raises(InputError, match="fewer than three rows"):
        fit_edges(np.array([1.0]), DEFAULT_SETTINGS)
