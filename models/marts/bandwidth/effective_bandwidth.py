from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.bandwidth import compute_effective_bandwidth


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    """Compute the effective bandwidth of each method's estimated chain and of the true chain."""
    dbt.config(materialized="study_table")
    estimates = dbt.ref("traffic_generator").join(
        dbt.ref("traffic_states").withColumnRenamed("state", "from_state"), ["method", "from_state"]
    )
    return compute_effective_bandwidth(estimates, dbt.ref("int_bandwidth__true_chain"), dbt.settings)
