"""Fit k-means to uniform random data, which is the reference distribution of the gap statistic."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from starhouse_udfs.fitting.fits import fit_array
from starhouse_udfs.steps.scopes import get_feature_names

# The number of reference datasets for each scope.
REFERENCE_DRAW_COUNT = 10
# The maximum size of a reference dataset. More rows barely change the within-group variance.
MAX_REFERENCE_ROWS = 10_000


def compute_reference_variances(widths: np.ndarray, n_rows: int, ks: Sequence[int], seed: Sequence[int]) -> list[float]:
    """Fit k-means to one uniform random dataset, and return the within-group sum of squares per row at each k.

    Args:
        widths: (p,) edge lengths of the box from which the rows are drawn.
        n_rows: The number of rows, which is capped at MAX_REFERENCE_ROWS.
        ks: The numbers of groups.
        seed: The seed of the random number generator.
    """
    reference_rows = np.random.default_rng(seed).random((min(n_rows, MAX_REFERENCE_ROWS), len(widths))) * widths
    sweep_settings = {"algorithms": ["kmeans"], "k_step": 1, "seed": 0, "restarts": 1, "max_iterations": 100}
    fits = fit_array(
        reference_rows, sweep_settings | {"k_min": min(k for k in [*ks, max(ks) + 1] if k > 1), "k_max": max(2, *ks)}
    )
    variances = {fit.k: fit.objective / len(reference_rows) for fit in fits}
    return [variances.get(k, 0.0) for k in ks]


def fit_gap_references(points: DataFrame, fits: DataFrame, seed: int) -> DataFrame:
    """Compute the reference variances of each fit, from uniform data in the bounding box of its scope.

    Args:
        points: The points, with scope_id and f0, f1 ...
        fits: One row per fit, with scope_id, fit_id and k.
        seed: The setting `seed`.

    Returns:
        One row per fit and reference dataset, with fit_id, draw and variance.
    """
    widths = sql.array(*(sql.max(name) - sql.min(name) for name in get_feature_names(points)))
    boxes = points.groupBy("scope_id").agg(widths.alias("widths"), sql.count("*").alias("n_rows"))
    draws = fits.select(
        "scope_id", "fit_id", "k", sql.explode(sql.lit(list(range(REFERENCE_DRAW_COUNT)))).alias("draw")
    )

    def fit_reference(rows: pd.DataFrame) -> pd.DataFrame:
        box = rows.iloc[0]
        variances = compute_reference_variances(box.widths, box.n_rows, rows.k.tolist(), [seed, box.scope_id, box.draw])
        return rows[["fit_id", "draw"]].assign(variance=variances)

    by_draw = draws.join(sql.broadcast(boxes), "scope_id").groupBy("scope_id", "draw")
    return by_draw.applyInPandas(fit_reference, "fit_id long, draw int, variance double")
