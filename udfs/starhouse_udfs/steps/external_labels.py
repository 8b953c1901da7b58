"""The Spark step that converts the values of `label_column` to a fit of the algorithm `given`."""

from collections import defaultdict

from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from starhouse_udfs.errors import ConfigurationError
from starhouse_udfs.fitting.external_labels import ExternalLabels
from starhouse_udfs.fitting.model import MAX_K
from starhouse_udfs.steps.scopes import get_feature_names

# The noise label of scikit-learn and most other tools, as the string of an integer or of a float.
_NOISE_STRINGS = ("-1", "-1.0")


def read_external_labels(points: DataFrame, n_scopes: int) -> dict[int, ExternalLabels]:
    """Return the distinct values of `label` in each of the `n_scopes` scopes of `points`, by scope id."""
    inertia = sql.expr(f"count(*) * ({' + '.join(f'var_pop({name})' for name in get_feature_names(points))})")
    label_rows = (
        points.where(~sql.col("label").isin(*_NOISE_STRINGS))
        .groupBy("scope_id", "label")
        .agg(sql.count("*"), inertia)
        .limit(MAX_K * n_scopes + 1)
        .collect()
    )
    scopes = defaultdict(list)
    for scope_id, *label_summary in sorted(label_rows):
        scopes[scope_id].append(label_summary)
    if not scopes:
        raise ConfigurationError(
            "The algorithm 'given' found no row with a label; set label_column to a column that has labels."
        )
    if max(map(len, scopes.values())) > MAX_K:
        raise ConfigurationError(
            f"label_column has over {MAX_K:,} distinct values; set it to a column of cluster labels, not ids."
        )
    columns = {scope_id: zip(*rows, strict=True) for scope_id, rows in scopes.items()}
    return {
        scope_id: ExternalLabels(list(names), sum(sizes), sum(inertias))
        for scope_id, (names, sizes, inertias) in columns.items()
    }
