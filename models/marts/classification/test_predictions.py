from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.classification import classify_rows


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    """Classify the test rows with the best candidate of each algorithm."""
    dbt.config(materialized="study_table")
    best_candidates = dbt.ref("classifier_candidates").where("is_best_of_algorithm")
    return classify_rows(dbt.ref("int_classify__rows"), "test", best_candidates, dbt.settings)
