"""Power iteration clustering by MLlib, which runs on the driver."""

from collections.abc import Sequence

from pyspark.ml.clustering import PowerIterationClustering
from pyspark.sql import SparkSession

from starhouse_udfs.fitting.algorithms.power_iteration import build_edge_table
from starhouse_udfs.fitting.centres import Centres
from starhouse_udfs.fitting.model import Settings, Solution
from starhouse_udfs.fitting.neighbours import Neighbours
from starhouse_udfs.fitting.points import Points
from starhouse_udfs.steps.tasks import to_dataframe

# The iteration limit. It is low because the edge weights of `build_edge_table` already include many walk steps.
_MAX_ITERATIONS = 4


def fit_models(points: Points, ks: Sequence[int], settings: Settings) -> list[Solution]:
    """Return a solution for each of `ks`, using the active SparkSession."""
    edges = to_dataframe(SparkSession.active(), build_edge_table(points)).persist()
    max_iterations = min(settings["max_iterations"], _MAX_ITERATIONS)

    def fit_at_k(k: int) -> Solution:
        if k == 1:
            return Solution(Centres(points.rows[:1]))
        estimator = PowerIterationClustering(k=k, maxIter=max_iterations, initMode="degree", weightCol="weight")
        assignments = estimator.assignClusters(edges).toArrow().sort_by("id")
        return Solution(Neighbours.from_labels(points.rows, assignments["cluster"].to_numpy(), k))

    solutions = [fit_at_k(k) for k in ks]
    edges.unpersist()
    return solutions
