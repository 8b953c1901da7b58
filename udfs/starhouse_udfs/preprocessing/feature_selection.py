"""Forward wrapper selection of columns (Tizón 2017, after Dy & Brodley 2004).

Each column is first tested alone. It is selected if its separation score indicates clusters, or if its quantile bins
are associated with those of another column. The selected columns are then clustered together, and every column that is
associated with those clusters is added, until none is. The remaining columns have no clusters and are independent of
the others, so they would only add noise.
"""

import numpy as np
from scipy.special import chdtrc

from starhouse_udfs.fitting.fits import fit_array
from starhouse_udfs.model_selection.separation import compute_separation
from starhouse_udfs.thresholds import MIN_STRUCTURE_SCORE

# The probability that a step selects a noise column. That costs less than losing an informative one, so it is not tiny.
_SIGNIFICANCE_LEVEL = 0.01
# The number of rows that are tested. An association that is undetectable in this many is too weak to matter.
_SAMPLE_SIZE = 3000
# The number of quantile bins of each feature.
_BIN_COUNT = 4
# The largest k at which the selected features are clustered together.
_MAX_CLUSTER_COUNT = 8
# Above this feature count there are too many pairs to test. Such a table is projected, which removes most of its noise.
_MAX_FEATURE_COUNT = 500
# The settings of the k-means sweeps within the selection.
_SWEEP_SETTINGS = {"algorithms": ["kmeans"], "k_step": 1, "seed": 0, "restarts": 1, "max_iterations": 50}


def select_informative_columns(exact: np.ndarray, jittered: np.ndarray, column_indices: np.ndarray) -> set[int]:
    """Return the indices of the informative columns, or of all columns if none is informative.

    Args:
        exact: (n, p) scaled features.
        jittered: (n, p) the same features with jitter.
        column_indices: (p,) the source column of each feature.
    """
    exact, jittered = exact[:_SAMPLE_SIZE], jittered[:_SAMPLE_SIZE]
    if not 2 < len(set(column_indices)) <= len(column_indices) <= _MAX_FEATURE_COUNT:
        return set(column_indices)
    bins = _encode_quantile_bins(exact)
    is_selected = _find_associated_features(bins, column_indices)
    # The highest score among noise columns grows with the number of columns tested.
    min_score = MIN_STRUCTURE_SCORE * (1 + np.log(len(column_indices)))
    is_selected |= [
        not selected and _score_single_feature(values) >= min_score
        for selected, values in zip(is_selected, jittered.T, strict=True)
    ]
    while (is_selected := np.isin(column_indices, column_indices[is_selected])).any() and not is_selected.all():
        cluster_indicators = np.stack(
            [
                _encode_one_hot(labels, _MAX_CLUSTER_COUNT + 1)
                for labels in _compute_kmeans_labels(jittered[:, is_selected], _MAX_CLUSTER_COUNT)
            ],
            1,
        )
        is_added = ~is_selected & (
            _compute_independence_p_values(bins, cluster_indicators).min(axis=1)
            < _SIGNIFICANCE_LEVEL / cluster_indicators.shape[1]
        )
        if not is_added.any():
            break
        is_selected |= is_added
    return set(column_indices[is_selected] if is_selected.any() else column_indices)


def find_associated_flags(exact: np.ndarray, column_indices: np.ndarray) -> set[int]:
    """Return the indices of the columns that have a binary feature associated with that of another column.

    `exact` is (n, p) scaled features, and `column_indices` is the (p,) source column of each.
    """
    is_flag = np.array([len(np.unique(values)) == 2 for values in exact.T], bool)
    if not 1 < is_flag.sum() <= _MAX_FEATURE_COUNT:
        return set()
    return set(
        column_indices[is_flag][
            _find_associated_features(_encode_quantile_bins(exact[:_SAMPLE_SIZE, is_flag]), column_indices[is_flag])
        ]
    )


def _encode_quantile_bins(exact: np.ndarray) -> np.ndarray:
    return np.stack([_encode_one_hot(_assign_quantile_bins(values), _BIN_COUNT) for values in exact.T], axis=1)


def _find_associated_features(bins: np.ndarray, column_indices: np.ndarray) -> np.ndarray:
    """Return a (p,) mask of the features whose bins are associated with those of a feature of another column."""
    p_values = np.where(column_indices[:, None] == column_indices, 1, _compute_independence_p_values(bins, bins))
    return p_values.min(axis=1) < _SIGNIFICANCE_LEVEL / len(column_indices) ** 2 * 2


def _assign_quantile_bins(values: np.ndarray) -> np.ndarray:
    """Return the (n,) quantile bin of each value. Equal values share a bin, and a dominant value has its own."""
    edges = np.quantile(values, np.arange(1, _BIN_COUNT) / _BIN_COUNT)
    bin_indices = np.searchsorted(edges, values, side="left")
    return bin_indices if bin_indices.any() else np.searchsorted(edges, values, side="right")


def _encode_one_hot(labels: np.ndarray, k: int) -> np.ndarray:
    return np.eye(k, dtype=np.float32)[labels]


def _compute_independence_p_values(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return (a, b) p-values of Pearson's independence test between (n, a, k) and (n, b, l) one-hot labels."""
    counts = np.tensordot(first, second, (0, 0))
    sizes, other_sizes = first.sum(axis=0), second.sum(axis=0)
    expected = np.multiply.outer(sizes, other_sizes) / len(first)
    # Expected counts are clipped to 1 in the denominator, or one row in a sparse cell would be significant.
    statistic = ((counts - expected) ** 2 / expected.clip(1)).sum(axis=(1, 3), dtype=np.float64)
    degrees_of_freedom = np.outer((sizes > 0).sum(axis=1) - 1, (other_sizes > 0).sum(axis=1) - 1)
    return chdtrc(degrees_of_freedom.clip(1), statistic)


def _compute_kmeans_labels(features: np.ndarray, k_max: int) -> list[np.ndarray]:
    fits = fit_array(features, _SWEEP_SETTINGS | {"k_min": 2, "k_max": k_max})
    return [fit.memberships(features)[0] for fit in fits]


def _score_single_feature(values: np.ndarray) -> float:
    features = values[:, None]
    separations = (compute_separation(features, labels) for labels in _compute_kmeans_labels(features, _BIN_COUNT))
    return max((result.score for result in separations if result), default=0.0)
