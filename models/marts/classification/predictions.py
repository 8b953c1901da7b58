from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.classification import classify_rows


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    """Classify the unlabelled rows with the selected candidate."""
    dbt.config(materialized="study_table")
    selected_candidate = dbt.ref("classifier_candidates").where("is_chosen")
    return classify_rows(dbt.ref("int_classify__rows"), "unlabelled", selected_candidate, dbt.settings).drop("label")
