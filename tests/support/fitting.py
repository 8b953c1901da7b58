"""Synthetic data and single fits for the tests of the clustering algorithms."""

import numpy as np

from starhouse import settings
from starhouse_udfs.fitting import fit_array

DEFAULTS = settings.defaults()


def fit_algorithm(x, algorithm, k=None, **overrides):
    """Return the fit of `algorithm` to the (n, p) `x` at `k`. Omit `k` if the algorithm determines it."""
    fits = fit_array(x, DEFAULTS | {"algorithms": [algorithm], "k_min": k or 2, "k_max": k or 2} | overrides)
    (matching_fit,) = [fit for fit in fits if k in (None, fit.k)]
    return matching_fit


def make_blobs(n, seed=0):
    """Return (n, 3) rows and (n,) labels of four unit Gaussians, at least nine standard deviations apart."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(4, n, p=[0.4, 0.3, 0.2, 0.1])
    return rng.normal(size=(n, 3)) + np.array([[0, 0, 0], [9, 0, 0], [0, 9, 0], [9, 9, 9]])[labels], labels
