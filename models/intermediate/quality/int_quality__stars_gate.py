from typing import Any

from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.steps.quality import QualityCheck, run_quality_gate


def model(dbt: Any, spark: SparkSession) -> DataFrame:
    """Validate `stars` against the suites `landed`, `astrometry` and `units`."""
    dbt.config(materialized="study_table")
    stars = dbt.ref("stars")
    checks = [
        QualityCheck("landed", stars, "source_id"),
        QualityCheck("astrometry", stars.where("is_possible and has_astrometry"), "source_id"),
        QualityCheck("units", dbt.ref("int_quality__unit_evidence"), "stars_per_square_deg"),
    ]
    return run_quality_gate(checks, dbt.suites)
