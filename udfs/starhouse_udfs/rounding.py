"""Detect rounded columns and add jitter, so that the gaps between discrete values are not mistaken for clusters."""

import numpy as np

# The standard deviation of the jitter, as a fraction of the rounding step. Two equal Gaussians two standard deviations
# apart have one mode, so no rounded column, even a boolean one, has a density dip between adjacent values.
JITTER_STD_PER_STEP = 0.5
# Gaps whose relative difference is below this tolerance are equal, apart from floating-point error.
_STEP_TOLERANCE = 1e-3


def detect_rounding_step(values: np.ndarray) -> float:
    """Return the step to which the (n_rows,) `values` are rounded, or 0 if they are continuous.

    The values count as rounded if there are ties, and the median gap between adjacent values equals the minimum gap.
    """
    distinct_values = np.unique(values)
    if not 1 < len(distinct_values) < len(values):
        return 0.0
    gaps = np.sort(np.diff(distinct_values))
    return float(gaps[0]) if gaps[len(gaps) // 2] < gaps[0] * (1 + _STEP_TOLERANCE) else 0.0


def generate_normal_noise(draws: np.ndarray, n_columns: int) -> np.ndarray:
    """Return (n_rows, n_columns) standard normal values, from the (n_rows,) uniform `draws` in [0, 1).

    Each row is a hash (SplitMix64) of its own draw, so the result does not depend on the order or batching of the rows.
    """
    from scipy.special import ndtri

    increments = np.arange(1, n_columns + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (draws * 2.0**53).astype(np.uint64)[:, None] + increments
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(multiplier)
    return ndtri(((bits >> np.uint64(12)) + 0.5) / 2.0**52)


def add_jitter(features: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Add jitter to the rounded columns of the (n_rows, n_features) `features`, seeded by the (n_rows,) `draws`."""
    steps = np.array([detect_rounding_step(column) for column in features.T])
    return features + JITTER_STD_PER_STEP * steps * generate_normal_noise(draws, len(steps))
