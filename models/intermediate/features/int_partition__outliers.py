from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.outliers import flag_outliers
from starhouse_udfs.steps.preprocessing import apply_preprocessors, fit_preprocessors


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    dbt.config(materialized="study_table")
    points = dbt.ref("int_partition__filtered_points")
    if dbt.settings["scaling"] == ["auto"]:
        points = apply_preprocessors(points, fit_preprocessors(points, dbt.settings))
    return flag_outliers(points, dbt.settings)
