"""The sweep, which converts a table of points to a table of fits."""

from typing import Any

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame

from starhouse_udfs.fitting.algorithms import ALGORITHMS
from starhouse_udfs.fitting.external_labels import ExternalLabels
from starhouse_udfs.fitting.fits import Fit, Job, get_candidate_ks, plan_jobs
from starhouse_udfs.fitting.model import Settings
from starhouse_udfs.serialization import serialize
from starhouse_udfs.steps import mllib
from starhouse_udfs.steps.external_labels import read_external_labels
from starhouse_udfs.steps.scopes import Scope, read_scopes, select_fitted_features
from starhouse_udfs.steps.shards import make_shards
from starhouse_udfs.steps.sweep_passes import ScopedFits, fit_samples, refine_fits
from starhouse_udfs.steps.tasks import to_dataframe

_FIT_SCHEMA = pa.schema(
    {
        "fit_id": pa.int64(),
        "scope_id": pa.int32(),
        "algorithm": pa.string(),
        "k": pa.int32(),
        "k_found": pa.int32(),
        "iterations": pa.int32(),
        "converged": pa.bool_(),
        "objective": pa.float64(),
        "is_candidate": pa.bool_(),
        "finds_own_k": pa.bool_(),
        "n_fitted": pa.int64(),
        "is_extended": pa.bool_(),
        "polish_passes": pa.int32(),
        "n_parameters": pa.int32(),
        "model": pa.string(),
    }
)


def run_sweep(points: DataFrame, settings: Settings) -> DataFrame:
    """Fit every algorithm at every k in every scope of `points`, and return one row for each fit."""
    settings, points = dict(settings), select_fitted_features(points)
    scopes = read_scopes(points)
    rows = []
    if scopes and plan_jobs(settings):
        rows += [
            _build_fit_row(scope_id, fit, scopes[scope_id], settings)
            for scope_id, fit in _fit_scopes(points, scopes, settings)
        ]
    if scopes and "given" in settings["algorithms"]:
        rows += [
            _build_external_labels_row(scope_id, external_labels)
            for scope_id, external_labels in read_external_labels(points, len(scopes)).items()
        ]
    table = pa.Table.from_pylist(rows, _FIT_SCHEMA).sort_by("fit_id")
    return to_dataframe(points.sparkSession, table)


def _fit_scopes(points: DataFrame, scopes: dict[int, Scope], settings: Settings) -> ScopedFits:
    mllib_algorithms = [
        name for name in settings["algorithms"] if settings["engine"] == "mllib" and name in mllib.ALGORITHMS
    ]
    jobs = [job for job in plan_jobs(settings) if job.algorithm not in mllib_algorithms]
    # MLlib rejects k = 1, so the native engine fits it.
    jobs += [Job(name, (1,)) for name in mllib_algorithms]
    shards = make_shards(points, scopes)
    if any(scope.n_points > settings["sample_size"] for scope in scopes.values()):
        shards.frame.persist(StorageLevel.MEMORY_AND_DISK)
    try:
        fits = fit_samples(shards, scopes, jobs, settings)
        unsampled_fits: ScopedFits = []
        sampled_fits: ScopedFits = []
        for scope_id, fit in fits:
            is_unsampled = scopes[scope_id].n_points <= ALGORITHMS[fit.algorithm].get_sample_size(settings)
            (unsampled_fits if is_unsampled else sampled_fits).append((scope_id, fit))
        mllib_fits = [
            (scope_id, fit)
            for scope_id, space in {scope_id: fit.space for scope_id, fit in fits if mllib_algorithms}.items()
            for fit in mllib.fit_scope(points.where(points.scope_id == scope_id), space, mllib_algorithms, settings)
        ]
        refined_fits = refine_fits(shards, scopes, sampled_fits, settings["polish_passes"])
        return unsampled_fits + refined_fits + refine_fits(shards, scopes, mllib_fits, max_passes=0)
    finally:
        shards.frame.unpersist()


def _build_row(scope_id: int, algorithm: str, k: int, **columns: Any) -> dict[str, Any]:
    # The decimal digits of `fit_id` are the scope id, the algorithm's index (two digits) and k (four digits).
    fit_id = (scope_id * 100 + list(ALGORITHMS).index(algorithm)) * 10_000 + k
    keys = {"fit_id": fit_id, "scope_id": scope_id, "algorithm": algorithm, "k": k}
    return keys | {"finds_own_k": ALGORITHMS[algorithm].finds_own_k} | columns


def _build_fit_row(scope_id: int, fit: Fit, scope: Scope, settings: Settings) -> dict[str, Any]:
    return _build_row(
        scope_id,
        fit.algorithm,
        fit.k,
        k_found=fit.k_found,
        iterations=fit.iterations,
        converged=fit.converged,
        objective=fit.objective,
        is_candidate=ALGORITHMS[fit.algorithm].finds_own_k or fit.k in get_candidate_ks(settings),
        n_fitted=fit.n_fitted,
        is_extended=fit.n_fitted < scope.n_points,
        polish_passes=fit.polish_passes,
        n_parameters=fit.model.n_parameters,
        model=serialize(fit),
    )


def _build_external_labels_row(scope_id: int, external_labels: ExternalLabels) -> dict[str, Any]:
    return _build_row(
        scope_id,
        "given",
        len(external_labels.names),
        k_found=len(external_labels.names),
        converged=True,
        objective=external_labels.objective,
        is_candidate=True,
        n_fitted=external_labels.n_labelled,
        is_extended=False,
        polish_passes=0,
        model=serialize(external_labels),
    )
