from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.structure import integrate_orbits


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    """Integrate each cluster's Galactic orbit."""
    return integrate_orbits(dbt.ref("int_structure__phase_space"))
