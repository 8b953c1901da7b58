"""The Spark step of isochrone fitting, which fits each cluster on an executor."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from starhouse_udfs.isochrone_fitting import file_formats, isochrones
from starhouse_udfs.isochrone_fitting.columns import FIT_SCHEMA, to_fit_table
from starhouse_udfs.steps.tasks import get_core_count


def fit_isochrones(members: DataFrame, settings: Mapping[str, Any]) -> DataFrame:
    """Fit each cluster in `int_populations__member_photometry`, and return one row of FIT_SCHEMA for each."""
    # The driver reads user-supplied isochrones, which are serialised with the closure. Executors load the bundled grid.
    custom_grid = file_formats.read_grid(settings["isochrones"]) if settings["isochrones"] else None
    seed = settings["seed"]

    def fit_group(rows: pa.Table) -> pa.Table:
        # The import is deferred to the executor, so that the driver does not load numba.
        from starhouse_udfs.isochrone_fitting.fit import fit_cluster

        row = fit_cluster(rows.to_pandas(), custom_grid or isochrones.load_bundled_grid(), seed)
        return to_fit_table(row | {"cluster_id": rows["cluster_id"][0].as_py()})

    # A cluster has few rows but is slow to fit, so a fixed partition count stops Spark from coalescing them by size.
    n_tasks = get_core_count(members.sparkSession)
    return (
        members.repartition(n_tasks, "cluster_id")
        .groupBy("cluster_id")
        .applyInArrow(fit_group, from_arrow_schema(FIT_SCHEMA))
    )
