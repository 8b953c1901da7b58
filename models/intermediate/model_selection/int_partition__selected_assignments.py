from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.labelling import assign_points


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    selected_fits = dbt.ref("int_partition__best_k").where("is_chosen and scope_id = 1").select("fit_id")
    return assign_points(
        dbt.ref("int_partition__points"), dbt.ref("int_partition__models").join(selected_fits, "fit_id")
    )
