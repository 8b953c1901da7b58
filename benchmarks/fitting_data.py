"""The two synthetic datasets of the fitting benchmarks."""

import argparse

import numpy as np

from starhouse.simulation import Survey

# The number of stars in the Tycho-Gaia Astrometric Solution, which the thesis clustered.
TGAS_ROW_COUNT = 2_057_050


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that select the dataset and its shape."""
    parser.add_argument("--data", choices=["stars", "blobs"], default="stars", help="stars have 5 features")
    parser.add_argument("--rows", type=int, default=TGAS_ROW_COUNT)
    parser.add_argument("--features", type=int, default=5, help="the feature count of blobs")


def simulate_bright_stars(n_rows: int) -> Survey:
    """Return a simulated survey similar to TGAS, in which most parallaxes are precise."""
    return Survey(n_rows, seed=1, g_limit=12)


def make_blobs(n_rows: int, n_features: int) -> np.ndarray:
    """Return (n_rows, n_features) points from 30 Gaussian clusters of unequal size and shape, some overlapping."""
    rng = np.random.default_rng(1)
    sizes = rng.multinomial(n_rows, rng.dirichlet(np.full(30, 2.0)))
    clusters = [
        rng.normal(0, 8 / np.sqrt(n_features), n_features)
        + rng.standard_normal((size, n_features)) @ (np.eye(n_features) + rng.normal(0, 0.15, (n_features, n_features)))
        for size in sizes
    ]
    return rng.permutation(np.vstack(clusters))
