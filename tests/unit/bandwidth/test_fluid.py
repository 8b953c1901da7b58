"""The simulated Markov fluid and its effective bandwidth."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm

from starhouse_udfs.bandwidth.effective_bandwidth import build_default_grid, compute_alpha
from starhouse_udfs.bandwidth.fluid import MarkovFluid
from starhouse_udfs.errors import ConfigurationError


def build_fluid(generator, intervals=None):
    return MarkovFluid.from_settings({"trace_generator": generator, "trace_intervals": intervals, "trace_spread": 0.1})


def build_random_fluid(seed):
    rng = np.random.default_rng(seed)
    k = rng.integers(2, 8)
    jumps = rng.exponential(size=(k, k)) * (rng.random((k, k)) < 0.5) + np.roll(np.eye(k), 1, axis=1)
    np.fill_diagonal(jumps, 0)
    return build_fluid((jumps - np.diag(jumps.sum(axis=1))).tolist())


@pytest.mark.parametrize("seed", range(4))
def test_simulated_trace_matches_jump_rates_and_rate_distributions(seed, monkeypatch):
    monkeypatch.setattr("starhouse_udfs.bandwidth.fluid.BATCH_ROWS", 7000)
    source = build_random_fluid(seed)
    trace = pd.concat(source.simulate_trace(60_000, seed), ignore_index=True)
    sojourns = trace.assign(duration=trace.time.diff(), next_state=trace.true_state.shift(-1))[1:]
    assert len(sojourns) == 60_000
    assert (sojourns.duration > 0).all()
    time_by_state = sojourns.groupby("true_state").duration.sum().to_numpy()
    expected = (source.generator * time_by_state[:, None]).clip(0)
    jumps = pd.crosstab(sojourns.true_state, sojourns.next_state).to_numpy()
    assert (np.abs(jumps - expected) <= 4.5 * np.sqrt(expected)).all()
    assert time_by_state / time_by_state.sum() == pytest.approx(source.stationary_distribution, abs=0.015)
    assert sojourns.groupby("true_state").rate.mean().to_numpy() == pytest.approx(source.mean_rates, abs=15)
    assert sojourns.groupby("true_state").rate.std().to_numpy() == pytest.approx(100, rel=0.1)


@pytest.mark.parametrize("seed", range(10))
def test_alpha_matches_direct_formula_and_increases_from_mean_to_peak_rate(seed):
    source = build_random_fluid(seed)
    q, stationary, rates = chain = source.generator, source.stationary_distribution, source.mean_rates
    for s, t in [(1e-5, 0.1), (1e-3, 2), (1e-2, 5)]:
        expected = np.log(stationary @ expm((q + s * np.diag(rates)) * t).sum(axis=1)) / (s * t)
        assert compute_alpha(*chain, s, t) == pytest.approx(expected, rel=1e-9)
    alphas = np.array([compute_alpha(*chain, s, 3) for s in np.logspace(-9, 12, 22)])
    assert (np.diff(alphas) >= 0).all()
    assert stationary @ rates <= alphas[0] == pytest.approx(stationary @ rates, rel=1e-4)
    assert rates.max() >= alphas[-1] == pytest.approx(rates.max(), rel=1e-9)


@pytest.mark.parametrize("s", [1e-3, 1, 1e4])
def test_on_off_source_alpha_matches_closed_form_at_large_t(s):
    on, off, peak = 2.0, 5.0, 300.0
    drift = peak * s - on - off
    limit = (drift + np.sqrt(drift**2 + 4 * on * peak * s)) / (2 * s)
    source = build_fluid([[-on, on], [off, -off]], [[0, 0], [peak, peak]])
    assert compute_alpha(source.generator, source.stationary_distribution, source.mean_rates, s, 1e9) == pytest.approx(
        limit
    )


@pytest.mark.parametrize(("rate_unit", "time_unit"), [(1, 1), (1e-9, 1e3), (1e6, 1e-6)])
def test_default_grid_spans_mean_to_peak_rate_in_any_units(rate_unit, time_unit):
    source = build_random_fluid(0)
    _, stationary, rates = chain = (
        source.generator / time_unit,
        source.stationary_distribution,
        source.mean_rates * rate_unit,
    )
    s, t = build_default_grid(*chain)
    low, high = (
        (compute_alpha(*chain, s_bound, t[2]) - stationary @ rates) / (rates.max() - stationary @ rates)
        for s_bound in s[[0, -1]]
    )
    assert 0 < low < 0.1 < 0.99 < high < 1


@pytest.mark.parametrize(
    ("generator", "intervals", "cause"),
    [
        ([[-1, 1], [1, -1, 0]], None, "square"),
        ([[0.5, 0.5], [0.2, 0.8]], None, "sum to 0"),
        ([[-1, 1], [0, 0]], None, "cannot be reached"),
        ([[-1, 1], [1, -1]], [[0, 1]], "2 states but trace_intervals has 1"),
        ([[-1, 1], [1, -1]], [[0, 1], [3, 2]], "reversed interval"),
    ],
)
def test_invalid_generator_or_intervals_raise_configuration_error(generator, intervals, cause):
    with pytest.raises(ConfigurationError, match=cause):
        build_fluid(generator, intervals)
