"""Principal component analysis of a covariance matrix."""

import numpy as np
from numpy.typing import NDArray

# A component that explains at most this fraction of the variance is rounding error.
_MIN_VARIANCE_RATIO = 1e-12


def compute_principal_components(covariance: NDArray[np.float64], n_components: float) -> tuple[NDArray, NDArray]:
    """Return the (m, p) loadings and the (m,) explained variance ratios, by descending variance.

    Args:
        covariance: A (p, p) matrix, of which only the lower triangle is read.
        n_components: The maximum m or, if below 1, the fraction of the variance to retain.
    """
    variances, vectors = np.linalg.eigh(covariance)
    ratios = variances[::-1] / max(variances.sum(), np.finfo(float).tiny)
    requested_count = (
        int(n_components)
        if n_components >= 1
        else int(np.searchsorted(np.cumsum(ratios), n_components, side="right")) + 1
    )
    count = min(requested_count, int((ratios > _MIN_VARIANCE_RATIO).sum()))
    loadings = vectors[:, ::-1].T[:count]
    # An eigenvector's sign is arbitrary. Making its largest loading positive makes the result deterministic.
    largest = np.take_along_axis(loadings, np.abs(loadings).argmax(axis=1)[:, None], axis=1)
    return loadings * np.sign(largest), ratios[:count]
