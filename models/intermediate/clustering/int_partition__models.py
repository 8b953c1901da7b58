from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.sweep_refinement import run_refined_sweep


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    dbt.config(materialized="study_table")
    return run_refined_sweep(dbt.ref("int_partition__points"), dbt.settings)
