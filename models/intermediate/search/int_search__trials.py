from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse.simulation.injection import run_trials
from starhouse_udfs.steps.search import TRIALS_SCHEMA, map_tiles


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    """Run the injection and shuffling trials on each tile."""
    dbt.config(materialized="study_table")
    return map_tiles(dbt.ref("int_search__tiles"), partial(run_trials, settings=dbt.settings), TRIALS_SCHEMA)
