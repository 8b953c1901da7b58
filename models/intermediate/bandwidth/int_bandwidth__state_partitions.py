from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.bandwidth import fit_state_partitions


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    """Fit the boundaries between states to the rate histogram, with each of `state_methods`."""
    dbt.config(materialized="study_table")
    return fit_state_partitions(dbt.ref("int_bandwidth__histogram"), dbt.settings)
