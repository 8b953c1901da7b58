from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.preprocessing import fit_preprocessors
from starhouse_udfs.steps.scopes import get_feature_names


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    dbt.config(materialized="study_table")
    feature_count = len(get_feature_names(dbt.ref("int_partition__points")))
    return fit_preprocessors(dbt.ref("int_subgroups__rows"), dbt.settings, feature_count)
