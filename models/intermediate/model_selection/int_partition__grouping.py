from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.assignment import build_assignment_pipeline


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    dbt.config(materialized="study_table")
    filtered_rows = dbt.ref("int_partition__rows").where("scope_id = 1 and removed_by is null")
    return build_assignment_pipeline(
        dbt.ref("int_partition__selected_fit"), filtered_rows, dbt.settings["columns"], dbt.published
    )
