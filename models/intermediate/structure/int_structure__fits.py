from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.structure import fit_structures


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    """Measure each cluster's profile, dispersion and mass segregation."""
    dbt.config(materialized="study_table")
    return fit_structures(dbt.ref("int_structure__members"), dbt.settings)
