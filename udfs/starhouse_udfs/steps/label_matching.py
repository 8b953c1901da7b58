"""Find the optimal one-to-one matching of clusters to labels, which gives the minimum classification error."""

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql.types import LongType, StructField, StructType
from scipy.optimize import linear_sum_assignment


def count_matched_rows(cells: pd.DataFrame) -> int:
    """Return the maximum number of rows that a one-to-one matching of clusters to labels classifies correctly.

    `cells` is a contingency table with label, cluster_id and n_rows. Noise, with a negative cluster_id, is not matched.
    """
    clusters = cells[cells["cluster_id"] >= 0]
    counts = clusters.pivot(index="label", columns="cluster_id", values="n_rows").fillna(0).to_numpy(dtype=float)
    return int(counts[linear_sum_assignment(counts, maximize=True)].sum())


def match_clusters_to_labels(contingency: DataFrame, keys: list[str]) -> DataFrame:
    """Count the correctly matched rows of each contingency table.

    Args:
        contingency: The cells, with the columns `keys`, label, cluster_id and n_rows.
        keys: The columns that identify one contingency table.

    Returns:
        One row per table, with `keys` and n_matched.
    """

    def match_table(cells: pd.DataFrame) -> pd.DataFrame:
        return cells[keys].head(1).assign(n_matched=count_matched_rows(cells))

    schema = StructType([*contingency.select(*keys).schema, StructField("n_matched", LongType())])
    return contingency.groupBy(*keys).applyInPandas(match_table, schema)
