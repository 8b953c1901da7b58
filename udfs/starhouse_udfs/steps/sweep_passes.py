"""The sweep's Spark jobs: fit on each scope's sample, then refine and evaluate the fits on all of its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from starhouse_udfs.fitting.algorithms import ALGORITHMS
from starhouse_udfs.fitting.fits import Fit, Job
from starhouse_udfs.fitting.model import Settings
from starhouse_udfs.fitting.points import CoordinateTransform, Points
from starhouse_udfs.fitting.sampling import PILOT_ROW_COUNT, Pilot, PrioritizedPoints
from starhouse_udfs.steps.scopes import Scope
from starhouse_udfs.steps.shards import SHARD_ROW_COUNT, Shard
from starhouse_udfs.steps.tasks import KeyedCollection, get_core_count

# Shards emit this multiple of the sample size, because the pilot only estimates the mean importance.
_OVERSAMPLING_FACTOR = 1.5
# The maximum number of fitting tasks for each core.
_TASKS_PER_CORE = 8
# One task sums the statistics of this many shards.
_SHARDS_PER_REDUCE_TASK = 256

# Pairs of a scope id and a fit.
ScopedFits = list[tuple[int, Fit]]


@dataclass(frozen=True)
class _Task:
    """A job to run on a sample of `sample_size` of a scope's `n_points` rows."""

    scope_id: int
    job: Job
    n_points: int
    sample_size: int

    @property
    def threshold(self) -> float:
        """The priority below which shards emit their rows."""
        return _OVERSAMPLING_FACTOR * self.sample_size / self.n_points


def _fit_pilots(
    shards: KeyedCollection[Shard], large_scopes: dict[int, Scope]
) -> dict[int, tuple[CoordinateTransform, Pilot]]:
    """Fit the coordinate transform and the pilot of each of `large_scopes` to its rows with the lowest draws."""

    def fit_pilot(shard: Shard) -> Iterator[tuple[int, tuple[CoordinateTransform, Pilot]]]:
        if shard.scope_id in large_scopes:
            features = shard.features[np.argsort(shard.draws, kind="stable")[:PILOT_ROW_COUNT]]
            space = CoordinateTransform.from_features(features, large_scopes[shard.scope_id].ranges)
            yield shard.scope_id, (space, Pilot.from_points(space.transform(features)))

    first_shards: KeyedCollection[Shard] = KeyedCollection(shards.frame.where("key = 0"))
    return first_shards.flat_map(fit_pilot).collect_values() if large_scopes else {}


def fit_samples(
    shards: KeyedCollection[Shard], scopes: dict[int, Scope], jobs: list[Job], settings: Settings
) -> ScopedFits:
    """Run each of `jobs` on each scope's sample, which is the whole scope if that is within the sample size."""
    large_scopes = {scope_id: scope for scope_id, scope in scopes.items() if scope.n_points > settings["sample_size"]}
    pilots = _fit_pilots(shards, large_scopes)
    tasks = [
        _Task(scope_id, job, scope.n_points, min(scope.n_points, ALGORITHMS[job.algorithm].get_sample_size(settings)))
        for scope_id, scope in scopes.items()
        for job in jobs
    ]
    # Schedule the longest tasks first, to balance the load across cores.
    tasks.sort(key=lambda task: -task.sample_size * task.job.cost)

    def prioritize_rows(scope_id: int, features: np.ndarray, draws: np.ndarray) -> PrioritizedPoints:
        space, pilot = pilots[scope_id]
        return PrioritizedPoints.from_draws(space.transform(features), draws, pilot)

    def emit_candidates(shard: Shard) -> Iterator[tuple[int, Shard]]:
        priority = (
            prioritize_rows(shard.scope_id, shard.features, shard.draws).priority
            if shard.scope_id in large_scopes
            else 0
        )
        for index, task in enumerate(tasks):
            if task.scope_id == shard.scope_id:
                selection = priority < task.threshold if task.sample_size < task.n_points else slice(None)
                yield index, replace(shard, draws=shard.draws[selection], features=shard.features[selection])

    def run_task(index: int, candidates: list[Shard]) -> Points | list[Fit]:
        sorted_shards = sorted(candidates, key=lambda shard: shard.position)
        task, features = tasks[index], np.concatenate([shard.features for shard in sorted_shards])
        if task.sample_size < task.n_points:
            draws = np.concatenate([shard.draws for shard in sorted_shards])
            sample = prioritize_rows(task.scope_id, features, draws).draw_sample(task.sample_size, task.threshold)
        else:
            # All fits of a scope use one coordinate transform, so that a pass converts the rows only once.
            sample = (
                pilots[task.scope_id][0].transform(features)
                if task.scope_id in large_scopes
                else Points.from_features(features)
            )
        return sample if ALGORITHMS[task.job.algorithm].requires_spark else task.job.compute_fits(sample, settings)

    n_tasks = min(len(tasks), _TASKS_PER_CORE * get_core_count(shards.frame.sparkSession))
    results = shards.flat_map(emit_candidates).reduce_by_key(run_task, n_tasks)
    return [
        (tasks[index].scope_id, fit)
        for index, result in results.items()
        for fit in (_run_on_driver(tasks[index].job, result, settings) if isinstance(result, Points) else result)
    ]


def _run_on_driver(job: Job, sample: Points, settings: Settings) -> list[Fit]:
    """Run a job whose algorithm starts Spark jobs. Its module is imported on demand, because it loads MLlib."""
    return job.compute_fits(sample, settings, import_module(f"{__package__}.{job.algorithm}").fit_models)


def _compute_statistics(
    shards: KeyedCollection[Shard], fits: dict[int, tuple[int, Fit]], n_tasks: int
) -> dict[int, np.ndarray]:
    """Return the sufficient statistics of each of `fits` over its whole scope, computed in one pass."""

    def compute_shard_statistics(shard: Shard) -> Iterator[tuple[int, tuple[int, np.ndarray]]]:
        points = None
        for index, (scope_id, fit) in fits.items():
            if scope_id == shard.scope_id:
                points = points or fit.space.transform(shard.features)
                yield index, (shard.position, fit.model.compute_statistics(points))

    def sum_statistics(_: int, parts: list[tuple[int, np.ndarray]]) -> np.ndarray:
        """Sum by shard position, so that the floating-point result is deterministic."""
        return np.sum([statistics for _, statistics in sorted(parts, key=lambda part: part[0])], axis=0)

    return shards.flat_map(compute_shard_statistics).reduce_by_key(sum_statistics, n_tasks)


def refine_fits(
    shards: KeyedCollection[Shard], scopes: dict[int, Scope], fits: ScopedFits, max_passes: int
) -> ScopedFits:
    """Evaluate `fits` on all rows, and refine each for up to `max_passes` iterations while its gain is significant."""
    n_tasks = 1 + sum(scope.n_points for scope in scopes.values()) // (_SHARDS_PER_REDUCE_TASK * SHARD_ROW_COUNT)
    pending_fits = dict(enumerate(fits))
    evaluated_fits: dict[int, tuple[int, Fit]] = {}
    while pending_fits:
        for index, statistics in _compute_statistics(shards, pending_fits, n_tasks).items():
            scope_id, fit = pending_fits.pop(index)
            evaluated_fits[index] = scope_id, fit.apply_statistics(statistics)
            if fit.polish_passes < max_passes and (model := fit.model.run_iteration(statistics)):
                pending_fits[index] = scope_id, replace(fit, model=model, polish_passes=fit.polish_passes + 1)
    return list(evaluated_fits.values())
