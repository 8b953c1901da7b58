"""The Spark step that computes each scope's principal components."""

import math

import numpy as np
from pyspark.sql import DataFrame

from starhouse_udfs.preprocessing.principal_components import compute_principal_components
from starhouse_udfs.steps.tasks import records_to_dataframe


def compute_scope_components(covariances: DataFrame, n_components: float) -> DataFrame:
    """Return one row for each scope, component and feature, with its loading.

    Args:
        covariances: One row for each scope, with the `lower_triangle` of its covariance matrix.
        n_components: The component count or, if below 1, the fraction of the variance to retain.
    """
    rows = []
    for scope_id, triangle in covariances.select("scope_id", "lower_triangle").collect():
        size = math.isqrt(2 * len(triangle))
        matrix = np.zeros((size, size))
        # `eigh` reads only the lower triangle.
        matrix[np.tril_indices(size)] = triangle
        loadings, variance_ratios = compute_principal_components(matrix, n_components)
        rows += [
            (scope_id, component, feature_index, float(loading), float(variance_ratios[component]))
            for (component, feature_index), loading in np.ndenumerate(loadings)
        ]
    schema = "scope_id int, component int, feature_index int, loading double, variance_share double"
    return records_to_dataframe(covariances.sparkSession, rows, schema)
