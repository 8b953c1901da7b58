from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.quality import QualityCheck, require_rows, run_quality_gate


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    """Validate the first scope's remaining rows against the suite `partition`."""
    dbt.config(materialized="study_table")
    rows = dbt.ref("int_quality__partition_rows")
    # If there are other steps, they continue without rows to partition, as for a field of distant stars.
    if dbt.settings["steps"] == ["partition"]:
        require_rows(rows)
    return run_quality_gate(
        [QualityCheck("partition", rows.where("scope_id = 1 and removed_by is null"), "point_id")], dbt.suites
    )
