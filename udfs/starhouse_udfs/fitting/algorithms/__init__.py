"""The registry of clustering algorithms.

Each algorithm has an entry in ALGORITHMS, and a module in this package with `fit_models(points, ks, settings) ->
list[Solution]`. `points` are weighted, distinct and sorted if the entry has `supports_weights`. An algorithm returns
one solution for each of the ascending `ks`, unless it has `finds_own_k`: then it ignores `ks` and returns one solution.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module

from starhouse_udfs.errors import ConfigurationError
from starhouse_udfs.fitting.model import Settings, Solution
from starhouse_udfs.fitting.points import Points

type FitFunction = Callable[[Points, Sequence[int], Settings], list[Solution]]


@dataclass(frozen=True)
class Algorithm:
    """The properties by which the sweep samples and schedules an algorithm.

    Attributes:
        name: The value in the setting `algorithms`, and the name of the module.
        finds_own_k: Whether the algorithm determines the cluster count itself.
        sample_factor: The multiple of the setting `sample_size` that it is fitted on, above 1 if iterations are cheap.
        max_rows: The maximum sample size, for an algorithm whose cost is quadratic in the row count.
        supports_weights: If false, the algorithm receives a uniform sample, which may contain duplicates.
        job_size: The approximate sum of k in one task, or None if tasks would each recompute the same tree or matrix.
            It is independent of the core count, so the results are too.
        requires_spark: Whether it starts Spark jobs. Its `fit_models` is then in the module of the same name in
            `starhouse_udfs.steps`, and runs on the driver.
        cost: The relative time per unit of k, used to start the longest tasks first.
    """

    name: str
    finds_own_k: bool = False
    sample_factor: int = 1
    max_rows: int | None = None
    supports_weights: bool = True
    job_size: int | None = None
    requires_spark: bool = False
    cost: int = 1

    def get_sample_size(self, settings: Settings) -> int:
        """Return the number of rows that the sweep samples for this algorithm."""
        return self.sample_factor * settings["sample_size"]

    def fit_models(self, points: Points, ks: Sequence[int], settings: Settings) -> list[Solution]:
        """Run the `fit_models` of the algorithm's module."""
        if self.requires_spark:
            raise ConfigurationError(
                f"The algorithm {self.name} requires Spark; remove it from algorithms, or use `starhouse run`."
            )
        # The module is imported on demand, so that a worker loads scikit-learn only if the algorithm uses it.
        return import_module(f"{__name__}.{self.name}").fit_models(points, ks, settings)


# An algorithm's index is part of `fit_id`, so append new algorithms at the end.
ALGORITHMS = {
    algorithm.name: algorithm
    for algorithm in (
        Algorithm("given", finds_own_k=True),
        Algorithm("kmeans", sample_factor=5, job_size=900, cost=4),
        Algorithm("bisecting_kmeans", sample_factor=5),
        Algorithm("gmm", job_size=300, cost=40),
        Algorithm("kmedians", job_size=900, cost=20),
        Algorithm("kmedoids", max_rows=4_000, supports_weights=False, cost=20),
        Algorithm("power_iteration", max_rows=1_000, supports_weights=False, requires_spark=True),
        Algorithm("dbscan", finds_own_k=True, max_rows=15_000, supports_weights=False),
        Algorithm("hdbscan", finds_own_k=True, max_rows=15_000, supports_weights=False),
        Algorithm("mean_shift", finds_own_k=True, max_rows=15_000, supports_weights=False),
        Algorithm("affinity_propagation", finds_own_k=True, max_rows=1_500, supports_weights=False),
        Algorithm("kde_minima", finds_own_k=True),
    )
}
