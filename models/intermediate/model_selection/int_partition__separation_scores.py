from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.separation_scores import compute_separation_scores


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    dbt.config(materialized="study_table")
    return compute_separation_scores(dbt.ref("int_partition__points"), dbt.ref("int_partition__models"), dbt.settings)
