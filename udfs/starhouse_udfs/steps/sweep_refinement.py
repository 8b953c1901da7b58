"""Sweep a long range of k on a coarse grid, and then refine the grid around the k with the highest score."""

import numpy as np
from pyspark.sql import DataFrame

from starhouse_udfs.fitting.algorithms import ALGORITHMS
from starhouse_udfs.fitting.fits import is_k_range_subsampled
from starhouse_udfs.fitting.model import Settings
from starhouse_udfs.steps.separation_scores import compute_separation_scores
from starhouse_udfs.steps.sweep import run_sweep

# The maximum number of new values of k that one round fits on each side of the best k.
_NEW_KS_PER_SIDE = 3
# These replace the user's vote settings, so that changing those does not repeat the sweep.
_VOTE_SETTINGS = {"vote_rows": 20_000, "pair_rows": 100}


def select_refinement_ks(fitted_ks: set[int], best_k: int) -> list[int]:
    """Return new, evenly spaced values of k between `best_k` and its nearest neighbours in `fitted_ks`.

    The result is empty once those neighbours are adjacent to `best_k`.
    """
    lower_k = max((k for k in fitted_ks if k < best_k), default=best_k)
    upper_k = min((k for k in fitted_ks if k > best_k), default=best_k)
    grid = np.r_[np.linspace(lower_k, best_k, _NEW_KS_PER_SIDE + 2), np.linspace(best_k, upper_k, _NEW_KS_PER_SIDE + 2)]
    return sorted(set(grid.round().astype(int).tolist()) - fitted_ks)


def run_refined_sweep(points: DataFrame, settings: Settings) -> DataFrame:
    """Run the sweep on `points` and, if its range of k was subsampled, refine it for each scope.

    Return the rows of `run_sweep`, one per fit, including the fits of the refinement rounds.
    """
    models = run_sweep(points, settings)
    algorithms = [name for name in settings["algorithms"] if not ALGORITHMS[name].finds_own_k]
    if not is_k_range_subsampled(settings):
        return models
    for (scope_id,) in sorted(models.select("scope_id").distinct().collect()):
        scope_points = points.where(points.scope_id == scope_id)
        competing_fits = models.where((models.scope_id == scope_id) & models.is_candidate & ~models.finds_own_k)
        fitted_ks: set[int] = set()
        while k_by_fit_id := {row.fit_id: row.k for row in competing_fits.select("fit_id", "k").collect()}:
            fitted_ks.update(k_by_fit_id.values())
            scores = (
                compute_separation_scores(scope_points, competing_fits, _VOTE_SETTINGS)
                .select("score", "fit_id")
                .collect()
            )
            score, best_fit_id = max(scores, default=(0, None))
            if score <= 0 or not (new_ks := select_refinement_ks(fitted_ks, k_by_fit_id[best_fit_id])):
                break
            fitted_ks.update(new_ks)
            new_fits = run_sweep(scope_points, {**settings, "algorithms": algorithms, "only_ks": new_ks})
            models = models.unionByName(new_fits)
            # A score depends on the other fits that are scored with it, so the fits of the best k are scored again.
            competing_fits = competing_fits.where(competing_fits.k == k_by_fit_id[best_fit_id]).unionByName(new_fits)
    return models.coalesce(1)
