"""Kelly's effective bandwidth of a Markov fluid."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import expm


def compute_alpha(
    generator: np.ndarray, stationary_distribution: np.ndarray, rates: np.ndarray, s: float, t: float
) -> float:
    """Compute the effective bandwidth alpha(s, t) = log(pi exp((Q + sH) t) 1) / (s t).

    The exponential overflows when an entry of s t H exceeds 709. The peak rate p is therefore factored out as
    exp(s p t). The remainder is computed as exp(A) = exp(A / 2^m)^(2^m), rescaled after each squaring, with the scale
    accumulated as a logarithm. Every entry is non-negative, so there is no cancellation.

    Args:
        generator: (k, k) the matrix Q, in jumps per unit of time.
        stationary_distribution: (k,) the probabilities pi.
        rates: (k,) the diagonal of H: the mean rate of each state.
        s: The space parameter, in units of 1 / (rate * time).
        t: The time parameter.

    Returns:
        alpha, in the unit of `rates`.
    """
    peak_rate = rates.max()
    exponent = (generator + np.diag(s * (rates - peak_rate))) * t
    n_squarings = max(0, int(np.frexp(np.abs(exponent).max())[1]))
    power, log_scale = np.maximum(expm(np.ldexp(exponent, -n_squarings)), 0), 0.0
    for _ in range(n_squarings):
        power = power @ power
        log_scale = 2 * log_scale + np.log(power.max())
        power /= power.max()
    return float(peak_rate + (log_scale + np.log(stationary_distribution @ power.sum(axis=1))) / (s * t))


def build_default_grid(
    generator: np.ndarray, stationary_distribution: np.ndarray, rates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return 18 round values of s and 4 of t, over which alpha increases from the mean rate to the peak rate.

    The arguments are those of `compute_alpha`. The scale of t is the mean sojourn time. The scale of s is the
    reciprocal of the volume that one sojourn at the peak rate sends in excess of the mean rate.
    """
    jump_rate = -stationary_distribution @ generator.diagonal()
    sojourn_time = 1 / jump_rate if jump_rate > 0 else 1.0
    excess_volume = (rates.max() - stationary_distribution @ rates) * sojourn_time or 1.0
    s_decades = np.round(-np.log10(excess_volume)) + np.arange(-2, 4)
    s_values = [float(f"{digit}e{decade:.0f}") for decade in s_decades for digit in (1, 2, 5)]
    return np.array(s_values), np.array(
        [float(f"1e{decade:.0f}") for decade in np.round(np.log10(sojourn_time)) + np.arange(-1, 3)]
    )


def tabulate_alpha(estimates: pd.DataFrame, truth: pd.DataFrame, settings: Mapping[str, Any]) -> list[tuple[Any, ...]]:
    """Compute alpha for each method's chain, and for the true chain, on one grid of s and t.

    Args:
        estimates: One row for each method and pair of states, with the columns method, from_state, to_state,
            jump_rate, stationary_share and mean_rate.
        truth: The true chain, with the same columns except method. It is empty if the true chain is unknown.
        settings: `bandwidth_s` and `bandwidth_t` override the default grid of the chain with the most states.

    Returns:
        Tuples of (method, s, t, alpha, true alpha or None, mean rate, peak rate).
    """
    chains = {method: _extract_chain_arrays(chain) for method, chain in estimates.groupby("method")}
    s_values, t_values = build_default_grid(*max(chains.values(), key=lambda chain: len(chain[0])))
    grid = list(
        product(map(float, settings["bandwidth_s"] or s_values), map(float, settings["bandwidth_t"] or t_values))
    )
    true_chain = _extract_chain_arrays(truth) if len(truth) else None
    true_alphas = [true_chain and compute_alpha(*true_chain, s, t) for s, t in grid]
    return [
        (method, s, t, compute_alpha(generator, stationary, rates, s, t), true_alpha, stationary @ rates, rates.max())
        for method, (generator, stationary, rates) in chains.items()
        for (s, t), true_alpha in zip(grid, true_alphas, strict=True)
    ]


def _extract_chain_arrays(chain: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return Q, pi and the diagonal of H from a table with one row for each pair of states."""
    states = chain.groupby("from_state").first()
    generator = chain.pivot(index="from_state", columns="to_state", values="jump_rate")
    return generator.to_numpy(), states["stationary_share"].to_numpy(), states["mean_rate"].to_numpy()
