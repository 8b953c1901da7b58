from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.bandwidth.fluid import MarkovFluid


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    """Return the true chain of the simulated fluid, with one row per pair of states."""
    return spark.createDataFrame(MarkovFluid.from_settings(dbt.settings).tabulate_chain())
