from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.label_matching import match_clusters_to_labels


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    """Match each method's estimated states one to one to the true states."""
    counts = dbt.ref("int_bandwidth__state_counts").withColumnsRenamed({"true_state": "label", "state": "cluster_id"})
    return match_clusters_to_labels(counts, ["method"])
