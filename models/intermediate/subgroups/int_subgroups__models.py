from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.fitting import sweep


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    dbt.config(materialized="study_table")
    return sweep(dbt.ref("int_subgroups__points"), dbt.settings)
