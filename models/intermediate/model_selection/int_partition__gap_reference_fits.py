from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.gap_reference import fit_gap_references


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    dbt.config(materialized="study_table")
    return fit_gap_references(dbt.ref("int_partition__points"), dbt.ref("int_partition__models"), dbt.settings["seed"])
