"""Affinity propagation (Frey & Dueck 2007) on negative squared distances, by scikit-learn."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import AffinityPropagation

from starhouse_udfs.errors import ConfigurationError
from starhouse_udfs.fitting.centres import Centres
from starhouse_udfs.fitting.model import Settings, Solution
from starhouse_udfs.fitting.points import Points

# The messages oscillate unless they are heavily damped.
_DAMPING = 0.9
# With that damping, convergence takes more iterations than the other algorithms require.
_MAX_ITERATIONS = 1000
# The run has converged when the exemplars are unchanged for this many iterations.
_CONVERGENCE_ITERATIONS = 40
# By default, an exemplar must reduce the sum of squares by this fraction of the total. With the customary preference,
# the median similarity, the cluster count would grow with the row count.
_MIN_GAIN_FRACTION = 0.02


def fit_models(points: Points, ks: Sequence[int], settings: Settings) -> list[Solution]:
    """Return one solution, whose centres are the exemplars."""
    # The objective is the sum of the similarities to the exemplars. Weighting each row's similarities makes a
    # preference equivalent for a sample and for all rows. Equal rows are merged, because their messages would tie and
    # never converge.
    distinct = points.merge_duplicates()
    similarities = -cdist(distinct.rows, distinct.rows, "sqeuclidean") * distinct.weights[:, None]
    preference = settings["affinity_preference"]
    default_preference = -_MIN_GAIN_FRACTION * distinct.total_weight * float(np.trace(distinct.covariance))
    estimator = AffinityPropagation(
        damping=_DAMPING,
        max_iter=_MAX_ITERATIONS,
        convergence_iter=_CONVERGENCE_ITERATIONS,
        preference=default_preference if preference is None else preference / points.space.scale**2,
        affinity="precomputed",
        random_state=settings["seed"],
    )
    with warnings.catch_warnings(action="ignore"):
        fitted = estimator.fit(similarities)
    if not len(fitted.cluster_centers_indices_):
        raise ConfigurationError(
            f"Affinity propagation found no exemplar with affinity_preference={preference}; set it closer to zero."
        )
    return [
        Solution(
            Centres(distinct.rows[fitted.cluster_centers_indices_]), fitted.n_iter_, fitted.n_iter_ < _MAX_ITERATIONS
        )
    ]
