"""The distribution of Python objects and functions to executors."""

import numpy as np
import pytest
from pyspark import TaskContext

from starhouse_udfs.errors import StarhouseError
from starhouse_udfs.steps import tasks


def test_map_on_executors_runs_one_task_per_job_and_preserves_order(spark):
    results = tasks.map_on_executors(spark, lambda word: (word * 2, TaskContext.get().partitionId()), list("edcba"))
    assert results == [("ee", 0), ("dd", 1), ("cc", 2), ("bb", 3), ("aa", 4)]
    assert tasks.map_on_executors(spark, str, []) == []


def test_map_on_executors_reraises_the_first_starhouse_error(spark):
    def raise_if_nonzero(n):
        if n:
            raise StarhouseError(f"{n} is wrong")

    with pytest.raises(StarhouseError, match=r"^1 is wrong$"):
        tasks.map_on_executors(spark, raise_if_nonzero, [0, 1, 2])


def test_records_to_dataframe_accepts_tuples_dictionaries_and_no_records(spark):
    ddl = "id int, parts array<struct<name: string, size: double>>"
    for records in ([(1, [("a", 2.0)])], [{"id": 1, "parts": [{"name": "a", "size": 2, "unused": 0}]}]):
        assert tasks.records_to_dataframe(spark, records, ddl).collect() == [(1, [("a", 2.0)])]
    empty = tasks.records_to_dataframe(spark, [], ddl)
    assert (empty.dtypes[0], empty.count()) == (("id", "int"), 0)


def test_value_above_the_inline_limit_reaches_the_executors(spark):
    values = np.arange(tasks.MAX_INLINE_BYTES // 8 + 1)
    for _ in range(2):
        assert tasks.map_on_executors(spark, lambda i: values[i], [3, -1]) == [3, len(values) - 1]
