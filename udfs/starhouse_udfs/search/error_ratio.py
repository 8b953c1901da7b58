"""Infer the Gaia release from astrometric errors. The ratio of motion error to parallax error falls with time."""

import numpy as np

# The range of a field's median ratio of motion error to parallax error, per year. It varies with the scanning law.
ERROR_RATIO_RANGES = {"DR4": (0.35, 0.65), "DR3": (0.65, 1.2), "DR2": (1.45, 2.2)}
MIN_STAR_COUNT = 10  # stars with all three errors; the median of fewer is too noisy


def infer_release_from_errors(
    parallax_error: np.ndarray, pmra_error: np.ndarray, pmdec_error: np.ndarray
) -> str | None:
    """Return the release whose range contains the median error ratio, or None. Units are mas and mas/yr."""
    is_valid = (parallax_error > 0) & (pmra_error > 0) & (pmdec_error > 0)
    if is_valid.sum() < MIN_STAR_COUNT:
        return None
    ratio = np.median(np.sqrt(pmra_error[is_valid] * pmdec_error[is_valid]) / parallax_error[is_valid])
    return next((release for release, (low, high) in ERROR_RATIO_RANGES.items() if low < ratio < high), None)
