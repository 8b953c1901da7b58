from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.bandwidth import simulate_trace


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    """Simulate a trace from the `trace_*` settings."""
    return simulate_trace(spark, dbt.settings)
