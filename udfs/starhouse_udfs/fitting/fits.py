"""The values of k in a sweep, their division into jobs, and the fits that a job produces from a sample."""

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from starhouse_udfs.errors import ConfigurationError
from starhouse_udfs.fitting.algorithms import ALGORITHMS, FitFunction
from starhouse_udfs.fitting.centres import Centres
from starhouse_udfs.fitting.gaussians import Mixture
from starhouse_udfs.fitting.model import MAX_K, Model, Settings, Solution
from starhouse_udfs.fitting.points import CoordinateTransform, Points
from starhouse_udfs.fitting.sampling import draw_uniform_sample
from starhouse_udfs.thresholds import MAX_K_COUNT

# A subsampled range advances by this fraction of k. The sweep later refines it around the best k.
_SUBSAMPLED_STEP_FRACTION = 0.12


def get_candidate_ks(settings: Settings) -> list[int]:
    """Return the k that can be selected: the range and the imposed `k`, or the internal override `only_ks`."""
    if only_ks := settings.get("only_ks"):
        return list(only_ks)
    return sorted({*_build_k_sequence(settings)[:-1], *filter(None, [settings.get("k")])})


def get_swept_ks(settings: Settings) -> list[int]:
    """Return the k that are fitted: the candidates, 1, and the neighbour at each end that the indices require."""
    if settings.get("only_ks"):
        return get_candidate_ks(settings)
    return sorted(
        {
            1,
            max(1, settings["k_min"] - (settings["k_step"] or 1)),
            *get_candidate_ks(settings),
            *_build_k_sequence(settings),
        }
    )


def is_k_range_subsampled(settings: Settings) -> bool:
    """Return whether `k_step` is unset and the range has more than MAX_K_COUNT values."""
    return not settings["k_step"] and settings["k_max"] - settings["k_min"] >= MAX_K_COUNT


def _build_k_sequence(settings: Settings) -> list[int]:
    """Return the values from `k_min` to `k_max`, followed by one more step."""
    first, last, step = settings["k_min"], settings["k_max"], settings["k_step"] or 1
    if first > last:
        raise ConfigurationError(f"k_min ({first}) is above k_max ({last}); raise k_max.")
    if not is_k_range_subsampled(settings):
        return list(range(first, last + step + 1, step))
    ks = [first]
    while ks[-1] < last:
        ks.append(min(ks[-1] + max(1, int(ks[-1] * _SUBSAMPLED_STEP_FRACTION)), last))
    return [*ks, last + 1]


@dataclass(frozen=True)
class Fit:
    """A fitted model of a scope, with its statistics.

    Attributes:
        algorithm: The algorithm's name.
        model: The model, in the coordinates of `space`.
        space: The transform from features to those coordinates.
        iterations: The iteration count, or None if the algorithm reports none.
        converged: False if the algorithm stopped at its iteration limit.
        n_fitted: The number of rows that the algorithm was fitted on.
        objective: The objective in feature units, on the rows last evaluated.
        k_found: The number of non-empty clusters among those rows.
        polish_passes: The number of iterations on all rows after the fit on a sample.
    """

    algorithm: str
    model: Model
    space: CoordinateTransform
    iterations: int | None
    converged: bool
    n_fitted: int
    objective: float = np.inf
    k_found: int = 0
    polish_passes: int = 0

    @property
    def k(self) -> int:
        return self.model.k

    def apply_statistics(self, statistics: np.ndarray) -> Fit:
        """Return a copy whose `objective` and `k_found` are computed from the model's sufficient `statistics`."""
        objective = self.model.compute_objective(statistics, self.space.scale)
        return replace(self, objective=objective, k_found=int(np.count_nonzero(statistics[:, 0])))

    def memberships(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (n,) cluster labels of (n, P) `features`, with -1 for noise, and their (n,) probabilities."""
        return self.model.predict_memberships(self.space.transform(features))


@dataclass(frozen=True)
class Job:
    """The fits of one algorithm at the ascending `ks`, which run as one task."""

    algorithm: str
    ks: tuple[int, ...]

    @property
    def cost(self) -> int:
        return ALGORITHMS[self.algorithm].cost * sum(self.ks)

    def compute_fits(self, sample: Points, settings: Settings, fit_models: FitFunction | None = None) -> list[Fit]:
        """Fit and evaluate on `sample`, omitting any k above the number of distinct rows that the algorithm receives.

        `fit_models` supplies the implementation of an algorithm that requires Spark.
        """
        algorithm, points = ALGORITHMS[self.algorithm], sample.merge_duplicates()
        n_fitted = min(len(sample), algorithm.max_rows or len(sample))
        training_points = points if algorithm.supports_weights else draw_uniform_sample(points, n_fitted)
        n_distinct = len(points if algorithm.supports_weights else training_points.merge_duplicates())
        ks = [k for k in self.ks if k <= n_distinct]
        if not ks:
            return []
        fit_models = fit_models or algorithm.fit_models
        with threadpool_limits(1):
            solutions = (
                fit_models(training_points, ks, settings)
                if n_distinct > 1
                else [self._build_single_cluster(training_points.merge_duplicates())]
            )
        if solutions[-1].model.k > MAX_K:
            raise ConfigurationError(
                f"The algorithm {self.algorithm} found {solutions[-1].model.k:,} clusters, above the "
                f"maximum of {MAX_K:,}; increase its radius or bandwidth."
            )
        fits = [
            Fit(self.algorithm, solution.model, points.space, solution.iterations, solution.converged, n_fitted)
            for solution in solutions
        ]
        return [fit.apply_statistics(fit.model.compute_statistics(points)) for fit in fits]

    def _build_single_cluster(self, point: Points) -> Solution:
        if self.algorithm == "gmm":
            p = point.rows.shape[1]
            return Solution(Mixture.from_covariances(np.ones(1), point.rows, np.eye(p)[None], np.ones(p)), iterations=0)
        return Solution(Centres(point.rows), iterations=0)


def plan_jobs(settings: Settings) -> list[Job]:
    """Divide one scope's sweep into independent jobs, each with a similar sum of k."""
    ks = np.array(get_swept_ks(settings))
    jobs = []
    for name in dict.fromkeys(settings["algorithms"]):
        if name != "given":
            n_jobs = np.ceil(ks.sum() / (ALGORITHMS[name].job_size or ks.sum()))
            job_numbers = np.ceil(np.cumsum(ks) / ks.sum() * n_jobs)
            jobs += [Job(name, tuple(ks[job_numbers == job_number].tolist())) for job_number in np.unique(job_numbers)]
    return jobs


def fit_array(features: np.ndarray, settings: Settings) -> list[Fit]:
    """Fit every algorithm at every k to all rows of the (n, P) `features`, without Spark.

    Args:
        features: Scaled, finite values. No preprocessing is applied.
        settings: The fitting settings, such as `starhouse.settings.defaults()` with overrides.

    Returns:
        The fits, by algorithm and then by ascending k.

    Raises:
        ConfigurationError: The settings are invalid for `features`, or an algorithm requires Spark.
    """
    points = Points.from_features(np.asarray(features, np.float64))
    return [fit for job in plan_jobs(settings) for fit in job.compute_fits(points, settings)]
