"""k-medoids by FasterPAM (Schubert & Rousseeuw 2021), from the `kmedoids` package."""

from collections.abc import Sequence

import numpy as np
from kmedoids import fasterpam
from scipy.spatial.distance import cdist

from starhouse_udfs.fitting.centres import Centres
from starhouse_udfs.fitting.model import Settings, Solution
from starhouse_udfs.fitting.points import Points


def fit_models(points: Points, ks: Sequence[int], settings: Settings) -> list[Solution]:
    """Return a solution for each of `ks`, whose centres are the medoids."""
    distances = cdist(points.rows, points.rows).astype(np.float32)
    max_iterations = settings["max_iterations"]
    results = (fasterpam(distances, k, max_iterations, random_state=settings["seed"], n_cpu=1) for k in ks)
    return [
        Solution(Centres(points.rows[result.medoids]), result.n_iter, result.n_iter < max_iterations)
        for result in results
    ]
