"""Run a load's tasks on a cluster's executors or in local threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from starhouse.spark.machine import MachineResources

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


# The maximum number of threads. Each holds a few chunks in memory, and with more the disk is the bottleneck.
MAX_THREADS = 16


def run_jobs[Job, Result](
    spark: SparkSession | None, function: Callable[[Job], Result], jobs: Sequence[Job]
) -> list[Result]:
    """Return `function(job)` for each of `jobs`, computed on the executors of `spark`, or in threads if it is None."""
    if spark is not None and jobs:
        from starhouse_udfs.steps import tasks

        return tasks.map_on_executors(spark, function, jobs)
    # Embedded Spark would use the same cores. Arrow releases the GIL, and threads have no start-up cost.
    pool = ThreadPoolExecutor(min(MachineResources.from_settings({}).cores, MAX_THREADS))
    try:
        return list(pool.map(function, jobs))
    finally:
        # After a failure or an interrupt, running jobs stop when they detect that their directory was deleted.
        pool.shutdown(wait=False, cancel_futures=True)
