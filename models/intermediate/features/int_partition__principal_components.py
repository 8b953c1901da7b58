from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.principal_components import compute_scope_components


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    dbt.config(materialized="study_table")
    return compute_scope_components(dbt.ref("int_partition__covariance"), dbt.settings["pca"])
