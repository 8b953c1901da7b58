from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.preprocessing import apply_preprocessors


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    filtered_rows = dbt.ref("int_partition__rows").where("removed_by is null")
    return apply_preprocessors(filtered_rows, dbt.ref("int_partition__treatments"))
