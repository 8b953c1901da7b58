from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.isochrone_fitting import fit_isochrones


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    """Fit an isochrone to the photometry of each cluster's members."""
    dbt.config(materialized="study_table")
    return fit_isochrones(dbt.ref("int_populations__member_photometry"), dbt.settings)
