from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.labelling import assign_points


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    points, models = dbt.ref("int_partition__points"), dbt.ref("int_partition__models")
    return assign_points(points, models, probabilities=dbt.settings["membership_threshold"] > 0)
