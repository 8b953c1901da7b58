from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.preprocessing import apply_preprocessors
from starhouse_udfs.steps.scopes import get_feature_names


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    feature_count = len(get_feature_names(dbt.ref("int_partition__points")))
    return apply_preprocessors(dbt.ref("int_subgroups__rows"), dbt.ref("int_subgroups__treatments"), feature_count)
