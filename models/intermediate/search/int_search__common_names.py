from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.common_names import create_common_names


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    """Return the star clusters of the Messier, NGC and IC lists."""
    return create_common_names(spark)
