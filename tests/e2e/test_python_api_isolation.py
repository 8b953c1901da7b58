"""`starhouse.run` raises typed errors through dbt and Spark, and restores the process's settings."""

import gc
import logging
import os

import pandas as pd
import pytest
from pyspark.logger import PySparkLogger

import starhouse


def snapshot_process_settings():
    loggers = [logging.getLogger(name) for name in ("", "py4j", "great_expectations")]
    loggers.append(PySparkLogger.getLogger("SQLQueryContextLogger"))
    logger_states = [(logger.level, logger.disabled, list(logger.handlers), list(logger.filters)) for logger in loggers]
    return gc.get_threshold(), gc.isenabled(), logging.raiseExceptions, logger_states, dict(os.environ)


def test_a_failed_gate_raises_quality_gate_error_and_leaves_the_process_unchanged(spark, tmp_path):
    customers = pd.DataFrame({"customer": [1, 1, *range(2, 40)], "spend": range(40), "visits": [1, 2, 3, 4] * 10})
    before = snapshot_process_settings()
    with pytest.raises(starhouse.QualityGateError) as raised:
        starhouse.run(customers, warehouse=tmp_path, id_column="customer", features=["spend", "visits"])
    assert raised.value.exit_code == 3
    assert [finding["column_name"] for finding in raised.value.findings] == ["point_id"]
    assert snapshot_process_settings() == before
