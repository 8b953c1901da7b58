"""Partition a trace's rates into states, by kernel density, Gaussian mixture or affinity propagation.

In every function, `rates` (n_bins,) and `counts` (n_bins,) are a histogram in ascending order of rate, and
`pilot_edges` are the state boundaries of the kernel density at the window from `modes.select_window`.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from starhouse_udfs.bandwidth.modes import MAX_STATES, find_density_edges, select_window
from starhouse_udfs.errors import ConfigurationError, InputError
from starhouse_udfs.fitting.algorithms import ALGORITHMS
from starhouse_udfs.fitting.model import Settings
from starhouse_udfs.fitting.points import CoordinateTransform

EdgesByK = dict[int, np.ndarray]

# For affinity propagation, a merged bin spans at most 1 / _AFFINITY_BINS of the rows and of the range of rates.
_AFFINITY_BINS = 200
# More states than this indicate a window or a preference that does not match the scale of the rates.
_MAX_FITTED_STATES = 5 * MAX_STATES
# The settings of the Gaussian mixture, for each k.
_MIXTURE_SETTINGS = {"max_iterations": 200, "restarts": 2}


class Partition(NamedTuple):
    """States as the right-closed intervals between ascending `edges`. A mixture of k may give fewer than k states."""

    method: str
    k: int
    edges: list[float]


def _convert_labels_to_edges(rates: np.ndarray, counts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return, for each pair of clusters with adjacent means, the threshold that misclassifies the fewest rows.

    The (n_bins,) `labels` need not form intervals: a wide Gaussian also claims the distant tail of a narrow one.
    """
    clusters = sorted(np.unique(labels), key=lambda cluster: np.average(rates, weights=counts * (labels == cluster)))
    last_bins = [
        np.cumsum(counts * (labels == low) - counts * (labels == high))[:-1].argmax()
        for low, high in pairwise(clusters)
    ]
    return np.unique(((rates[:-1] + rates[1:]) / 2)[last_bins])


def _fit_edges(
    algorithm: str,
    rates: np.ndarray,
    counts: np.ndarray,
    k_values: range,
    settings: Settings,
    merged_bins: np.ndarray | None = None,
) -> EdgesByK:
    """Fit `algorithm`, and return each solution's edges. `merged_bins` (n_bins,) maps the bins to coarser ones."""
    coordinates = CoordinateTransform.from_features(rates[:, None])
    bin_indices = np.arange(len(rates)) if merged_bins is None else merged_bins
    weights = np.bincount(bin_indices, counts)
    training_points = coordinates.transform((np.bincount(bin_indices, counts * rates) / weights)[:, None])
    solutions = ALGORITHMS[algorithm].fit_models(
        replace(training_points, weights=weights.astype(np.float32)).merge_duplicates(), k_values, settings
    )
    points = coordinates.transform(rates[:, None])
    return {fit.model.k: _convert_labels_to_edges(rates, counts, fit.model.predict_labels(points)) for fit in solutions}


def _fit_mixture_edges(rates: np.ndarray, counts: np.ndarray, pilot_edges: np.ndarray, settings: Settings) -> EdgesByK:
    # The default range starts at the number of pilot states. With a smaller k allowed, the silhouette would prefer to
    # merge adjacent states whenever one state is distant from the rest.
    min_k, max_k = settings["state_k_range"] or (max(len(pilot_edges) + 1, 2), max(len(pilot_edges) + 3, 12))
    if min_k > max_k:
        raise ConfigurationError(f"state_k_range=[{min_k}, {max_k}] is reversed; write it as [min, max].")
    k_values = range(min(min_k, len(rates)), min(max_k, len(rates)) + 1)
    return _fit_edges("gmm", rates, counts, k_values, _MIXTURE_SETTINGS | {"seed": settings["seed"]})


def _estimate_preference(rates: np.ndarray, counts: np.ndarray, pilot_edges: np.ndarray) -> float | None:
    """Return a preference whose magnitude is between the maximum gain of a split and the minimum cost of a merge.

    Splitting a Gaussian state in half removes 2 / pi of its sum of squares. Merging two states adds n1 n2 / (n1 + n2)
    times the squared distance between their means. The result is None if the pilot estimate has only one state.
    """
    if not len(pilot_edges):
        return None
    states = np.searchsorted(pilot_edges, rates)
    sizes = np.bincount(states, counts)
    means = np.bincount(states, counts * rates) / sizes
    split_gain = 2 / np.pi * np.bincount(states, counts * (rates - means[states]) ** 2).max()
    merge_cost = (np.diff(means) ** 2 / (1 / sizes[:-1] + 1 / sizes[1:])).min()
    return -max(np.sqrt(split_gain * merge_cost), merge_cost / 4)


def _fit_affinity_edges(rates: np.ndarray, counts: np.ndarray, pilot_edges: np.ndarray, settings: Settings) -> EdgesByK:
    # Affinity propagation is quadratic in the number of points, so adjacent bins are merged first.
    row_fractions, range_fractions = counts.cumsum() / counts.sum(), (rates - rates[0]) / np.ptp(rates)
    merged_bins = np.unique(
        np.ceil(row_fractions * _AFFINITY_BINS) + np.ceil(range_fractions * _AFFINITY_BINS), return_inverse=True
    )[1]
    preference_per_row = settings["state_preference_per_row"]
    preference = (
        preference_per_row * counts.sum() if preference_per_row else _estimate_preference(rates, counts, pilot_edges)
    )
    algorithm_settings = {"affinity_preference": preference, "seed": settings["seed"]}
    return _fit_edges("affinity_propagation", rates, counts, range(0), algorithm_settings, merged_bins)


def _fit_density_edges(rates: np.ndarray, counts: np.ndarray, pilot_edges: np.ndarray, settings: Settings) -> EdgesByK:
    window = settings["state_window"]
    edges = find_density_edges(rates, counts, window) if window else pilot_edges
    return {len(edges) + 1: edges}


_METHODS = {"kde": _fit_density_edges, "gmm": _fit_mixture_edges, "affinity_propagation": _fit_affinity_edges}


def fit_partitions(rates: np.ndarray, counts: np.ndarray, settings: Settings) -> Iterator[Partition]:
    """Yield one partition for each method in the setting `state_methods`, except that `gmm` yields one for each k."""
    if counts.sum() < 2:
        raise InputError("The trace has fewer than three rows with a rate and distinct times; provide a longer trace.")
    pilot_edges = find_density_edges(rates, counts, select_window(rates, counts))
    for method in settings["state_methods"]:
        edges_by_k = _METHODS[method](rates, counts, pilot_edges, settings) if len(rates) > 1 else {1: pilot_edges}
        for k, edges in edges_by_k.items():
            if k > _MAX_FITTED_STATES:
                raise ConfigurationError(
                    f"The method {method} finds {k} states, and the maximum is {_MAX_FITTED_STATES}; adjust "
                    f"state_window ({settings['state_window']}) or state_preference_per_row "
                    f"({settings['state_preference_per_row']}) to the scale of the rates."
                )
            yield Partition(method, k, edges.tolist())
