from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.search import find_cluster_candidates


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    """Search each tile for cluster candidates."""
    dbt.config(materialized="study_table")
    return find_cluster_candidates(dbt.ref("int_search__tiles"), dbt.settings)
