from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.classification.algorithms import list_candidates
from starhouse_udfs.steps.classification import collect_training_examples, cross_validate


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    """Cross-validate every candidate classifier on the training split."""
    dbt.config(materialized="study_table")
    candidates = list_candidates(dbt.settings["classifiers"], dbt.settings["classifier_grids"] or {})
    return cross_validate(spark, collect_training_examples(dbt.ref("int_classify__rows"), dbt.settings), candidates)
