from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.preprocessing import fit_preprocessors


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    dbt.config(materialized="study_table")
    dbt.ref("int_quality__partition_gate")
    return fit_preprocessors(dbt.ref("int_partition__rows").where("removed_by is null"), dbt.settings)
