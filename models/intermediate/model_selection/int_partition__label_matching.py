from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.label_matching import match_clusters_to_labels


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    return match_clusters_to_labels(dbt.ref("int_partition__contingency"), ["fit_id"])
