"""Whole runs of the bandwidth branch, on a simulated trace and on a trace from a file."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm
from sklearn.metrics import normalized_mutual_info_score, silhouette_score

from starhouse_udfs.bandwidth.fluid import MarkovFluid
from tests.support.dbt_checks import run_dbt_tests

GENERATOR = [[-3, 3, 0, 0], [1, -2, 1, 0], [0, 2, -6, 4], [5, 0, 5, -10]]
STATE_NAMES = {1: "idle", 2: "voice", 3: "it's video", 4: "burst"}


@pytest.fixture(scope="module")
def paper_study(run_study):
    return run_study("paper", "--config", "markov_fluid")


@pytest.fixture(scope="module")
def user_trace():
    intervals = [[0, 0], [1e6, 2e6], [3e6, 4e6], [9e6, 1e7]]
    fluid = MarkovFluid.from_settings({"trace_generator": GENERATOR, "trace_intervals": intervals, "trace_spread": 0.1})
    return pd.concat(fluid.simulate_trace(3000, seed=2), ignore_index=True)


@pytest.fixture(scope="module")
def user_study(run_study, user_trace, tmp_path_factory):
    """A study of a shuffled trace with custom column names, timestamps, a duplicate row and a row with no time."""
    table = pd.DataFrame(
        {
            "Rate (bit/s)": user_trace.rate,
            "Time": pd.Timestamp("2024-05-01") + pd.to_timedelta(user_trace.time, "s").dt.round("us"),
            "activity": user_trace.true_state.map(STATE_NAMES),
        }
    )
    table = pd.concat([table, table.iloc[[5]], table.iloc[[9]].assign(Time=pd.NaT)])
    path = tmp_path_factory.mktemp("trace") / "trace.csv"
    table.sample(frac=1, random_state=0).to_csv(path, index=False)
    overrides = ["steps=[bandwidth]", "rate_column=Rate (bit/s)", "label_column=activity"]
    return run_study("user_trace", path, *(f"--set={setting}" for setting in overrides))


def assign_states(study, method, rates):
    states = study.read_table("traffic_states").query("method == @method").sort_values("state")
    return np.searchsorted(states.upper_rate[:-1], rates) + 1


def test_markov_fluid_config_reproduces_published_results(paper_study):
    mixtures = paper_study.read_table("traffic_mixtures").set_index("k")
    assert sorted(mixtures.index) == [7, 8, 9, 10, 11]
    assert mixtures.index[mixtures.is_chosen].tolist() == mixtures.index[mixtures.is_elbow].tolist() == [9]
    methods = paper_study.read_table("traffic_methods").set_index("method").loc[["kde", "gmm", "affinity_propagation"]]
    assert methods.n_states.tolist() == [9, 9, 9]
    # The expected values are from Fernández, Bavio & Marrón, section VII and table IV.
    assert methods.classification_error.tolist() == pytest.approx([0.00236, 0.00243, 0.00386], abs=0.0015)
    assert methods.normalised_mutual_information.tolist() == pytest.approx([0.992, 0.992, 0.989], abs=0.004)


def test_estimated_alpha_is_near_true_alpha_and_between_mean_and_peak_rate(paper_study):
    grid = paper_study.read_table("effective_bandwidth")
    assert (grid.alpha / grid.true_alpha - 1).abs().max() < 0.02
    assert grid.alpha.between(grid.mean_rate, grid.peak_rate).all()
    assert (grid.s * grid.t * grid.peak_rate).max() > 1e4  # A direct exponential would overflow.
    means = np.r_[512 + 1024 * np.arange(8), 9216]
    for row in grid.query("s * t < 0.01").itertuples():
        growth = expm((1 - 9 * np.eye(9) + row.s * np.diag(means)) * row.t).sum() / 9
        assert row.true_alpha == pytest.approx(np.log(growth) / (row.s * row.t))


def test_mutual_information_and_classification_error_match_scikit_learn(paper_study):
    trace = paper_study.read_table("traffic_trace")
    assert len(trace) == 14_000
    for row in paper_study.read_table("traffic_methods").itertuples():
        states = assign_states(paper_study, row.method, trace.rate)
        assert row.normalised_mutual_information == pytest.approx(
            normalized_mutual_info_score(trace.true_state, states)
        )
        assert row.classification_error == pytest.approx((trace.true_state.astype(int) != states).mean())


def test_mixture_silhouette_matches_scikit_learn(user_study):
    rates, edges = (
        user_study.read_table("traffic_trace").rate.to_numpy(),
        user_study.read_table("int_bandwidth__state_partitions"),
    )
    for row in user_study.read_table("traffic_mixtures").query("k < 8").itertuples():
        states = np.searchsorted(edges.query("method == 'gmm' and k == @row.k").edges.item(), rates)
        assert row.silhouette == pytest.approx(silhouette_score(rates[:, None], states, metric="l1"), abs=2e-3)


def test_shuffled_trace_with_invalid_rows_gives_same_estimates_as_clean_trace(user_study, user_trace):
    sojourns = user_trace.assign(duration=user_trace.time.diff())[1:]
    time_by_state = sojourns.groupby("true_state").duration.sum().to_numpy()
    jumps = pd.crosstab(sojourns.true_state.to_numpy(), np.roll(sojourns.true_state, -1)).to_numpy()
    expected = (jumps - np.diag(jumps.sum(axis=1))) / time_by_state[:, None]
    for method, cells in user_study.read_table("traffic_generator").groupby("method"):
        generator = cells.pivot(index="from_state", columns="to_state", values="jump_rate").to_numpy()
        assert generator == pytest.approx(expected, rel=1e-4), method
        assert cells.true_jump_rate.to_numpy() == pytest.approx(cells.jump_rate.to_numpy())
        states = user_study.read_table("traffic_states").query("method == @method").sort_values("state")
        assert states.true_state.tolist() == list(STATE_NAMES.values())
        assert states.stationary_share.to_numpy() @ generator == pytest.approx(np.zeros(4), abs=1e-9)
        assert states.mean_rate @ states.stationary_share == pytest.approx(
            np.average(sojourns.rate, weights=sojourns.duration), rel=1e-5
        )
    assert user_study.read_table("filter_funnel").sort_values("cut_order").rows_out.tolist() == [3002, 3000]


@pytest.mark.parametrize("cause", ["look like durations", "overlap in time"])
def test_durations_or_overlapping_files_exit_with_cause(starhouse, user_trace, tmp_path, cause):
    trace = user_trace[["rate", "time"]]
    files = [trace.assign(time=trace.time.diff())] if "durations" in cause else [trace[::2], trace[1::2]]
    for index, rows in enumerate(files):
        rows.to_csv(tmp_path / f"{index}.csv", index=False)
    result = starhouse("run", tmp_path / "*.csv", "--set", "steps=bandwidth", "--warehouse", tmp_path / "warehouse")
    assert (result.code, cause in result.err) == (1, True)


def test_bandwidth_marts_pass_dbt_tests(dbt, paper_study):
    run_dbt_tests(dbt, paper_study, "marts.bandwidth", steps=["bandwidth"], dataset="sample")
