"""The Spark steps of the bandwidth branch."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame, SparkSession

from starhouse_udfs.bandwidth.effective_bandwidth import tabulate_alpha
from starhouse_udfs.bandwidth.fluid import MarkovFluid
from starhouse_udfs.steps.tasks import records_to_dataframe


def simulate_trace(spark: SparkSession, settings: Mapping[str, Any]) -> DataFrame:
    """Simulate the trace that the `trace_*` settings define, in one task, since each state depends on the previous."""
    fluid, n_jumps, seed = MarkovFluid.from_settings(settings), settings["trace_jumps"], settings["seed"]

    def generate_batches(_: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        return fluid.simulate_trace(n_jumps, seed)

    return spark.range(1, numPartitions=1).mapInPandas(generate_batches, "rate double, time double, true_state int")


def fit_state_partitions(histogram: DataFrame, settings: Mapping[str, Any]) -> DataFrame:
    """Partition the rates of `histogram` (rate, n_rows) into states, and return rows of (method, k, edges).

    The fit runs on the driver, because the histogram has at most 14,000 bins for a trace of any length.
    """
    # The import is deferred, so that a worker that only simulates a trace does not load the clustering algorithms.
    from starhouse_udfs.bandwidth.states import fit_partitions

    bins = histogram.toArrow().to_pandas().sort_values("rate")
    partitions = fit_partitions(bins["rate"].to_numpy(float), bins["n_rows"].to_numpy(float), settings)
    return records_to_dataframe(histogram.sparkSession, list(partitions), "method string, k int, edges array<double>")


def compute_effective_bandwidth(estimates: DataFrame, truth: DataFrame, settings: Mapping[str, Any]) -> DataFrame:
    """Return the rows of the mart `effective_bandwidth`. `tabulate_alpha` describes the arguments."""
    rows = tabulate_alpha(estimates.toArrow().to_pandas(), truth.toArrow().to_pandas(), settings)
    schema = "method string, s double, t double, alpha double, true_alpha double, mean_rate double, peak_rate double"
    table = records_to_dataframe(estimates.sparkSession, rows, schema)
    return table.selectExpr("*", "try_divide(alpha - true_alpha, abs(true_alpha)) as relative_error")
