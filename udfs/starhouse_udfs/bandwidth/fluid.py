"""A Markov fluid: a continuous-time Markov chain whose state determines the distribution of a link's rate."""

from bisect import bisect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from starhouse_udfs.errors import ConfigurationError

# The maximum number of rows in one batch of a simulated trace.
BATCH_ROWS = 200_000
# The tolerance of a generator's row sum, relative to the exit rate. It allows a diagonal rounded to three digits.
_ROW_SUM_TOLERANCE = 2e-3


@dataclass(frozen=True)
class MarkovFluid:
    """A Markov fluid of k states, with normally distributed rates in each.

    Attributes:
        generator: (k, k) the matrix Q, whose rows sum to 0.
        mean_rates: (k,) the mean rate of each state.
        rate_stds: (k,) the standard deviation of the rate in each state.
    """

    generator: np.ndarray
    mean_rates: np.ndarray
    rate_stds: np.ndarray

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """Build the fluid from `trace_generator`, `trace_intervals` and `trace_spread`.

        A state's mean rate is the midpoint of its interval, and its standard deviation is `trace_spread` times the
        interval's width.

        Raises:
            ConfigurationError: The generator is invalid or reducible, or the intervals do not match it.
        """
        generator, k = settings["trace_generator"], len(settings["trace_generator"])
        intervals = settings["trace_intervals"] or [[1000 * state, 1000 * (state + 1)] for state in range(k)]
        if k < 2 or any(len(row) != k for row in generator):
            raise ConfigurationError(
                f"trace_generator={generator} is not a square matrix of two or more states; provide one row and one "
                "column for each state."
            )
        if len(intervals) != k:
            raise ConfigurationError(
                f"trace_generator has {k} states but trace_intervals has {len(intervals)}; provide one interval for "
                "each state."
            )
        q, (low, high) = np.array(generator, dtype=float), np.array(intervals, dtype=float).T
        jump_rates = q - np.diag(q.diagonal())
        exit_rates = jump_rates.sum(axis=1)
        if (
            not np.isfinite(q).all()
            or (jump_rates < 0).any()
            or (np.abs(q.sum(axis=1)) > _ROW_SUM_TOLERANCE * exit_rates).any()
        ):
            raise ConfigurationError(
                f"trace_generator={generator} is not a generator matrix; each row must sum to 0 and be negative on "
                "the diagonal only."
            )
        if connected_components(jump_rates, connection="strong")[0] > 1:
            raise ConfigurationError(
                f"trace_generator={generator} has a state that cannot be reached from another; add the missing "
                "jump rates."
            )
        if not (np.isfinite(high - low) & (low <= high)).all():
            raise ConfigurationError(
                f"trace_intervals={intervals} has an unbounded or reversed interval; write each as [low, high]."
            )
        return cls(jump_rates - np.diag(exit_rates), (low + high) / 2, settings["trace_spread"] * (high - low))

    @property
    def stationary_distribution(self) -> np.ndarray:
        """The (k,) solution of pi Q = 0 that sums to 1. The k equations have rank k - 1, so the sum replaces one."""
        k = len(self.generator)
        return np.linalg.solve(np.vstack([self.generator.T[1:], np.ones(k)]), np.eye(k)[-1])

    def tabulate_chain(self) -> pd.DataFrame:
        """Return one row for each pair of states, numbered from 1, with the columns of the macro `markov_chain`."""
        from_states, to_states = np.indices(self.generator.shape).reshape(2, -1)
        return pd.DataFrame(
            {
                "from_state": (from_states + 1).astype(str),
                "to_state": (to_states + 1).astype(str),
                "jump_rate": self.generator.ravel(),
                "mean_rate": self.mean_rates[from_states],
                "stationary_share": self.stationary_distribution[from_states],
            }
        )

    def simulate_trace(self, n_jumps: int, seed: int) -> Iterator[pd.DataFrame]:
        """Yield batches of (rate, time, true_state): one row at time 0, then one at the end of each sojourn."""
        rng = np.random.default_rng(seed)
        exit_rates = -self.generator.diagonal()
        cumulative_rates = (self.generator + np.diag(exit_rates)).cumsum(axis=1)
        transition_cdfs = (cumulative_rates / cumulative_rates[:, -1:]).tolist()
        state, time = int(rng.choice(len(exit_rates), p=self.stationary_distribution)), 0.0
        yield pd.DataFrame({"rate": [self.mean_rates[state]], "time": [time], "true_state": [state + 1]})
        for start in range(0, n_jumps, BATCH_ROWS):
            states = np.empty(min(BATCH_ROWS, n_jumps - start), dtype=int)
            for index, draw in enumerate(rng.random(len(states)).tolist()):
                states[index], state = state, bisect(transition_cdfs[state], draw)
            times = time + rng.exponential(1 / exit_rates[states]).cumsum()
            time = times[-1]
            rates = rng.normal(self.mean_rates[states], self.rate_stds[states])
            yield pd.DataFrame({"rate": rates, "time": times, "true_state": states + 1})
