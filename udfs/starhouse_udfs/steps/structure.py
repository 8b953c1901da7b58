"""The Spark steps that measure each cluster's structure and integrate its orbit, on the executors."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema

from starhouse_udfs.dynamics.orbits import ORBIT_COLUMNS, compute_orbits
from starhouse_udfs.intervals import list_interval_columns
from starhouse_udfs.steps.tasks import get_core_count

# The unit suffix of each fitted quantity's column names.
UNIT_SUFFIXES = {
    "core_radius": "_deg",
    "tidal_radius": "_deg",
    "ellipticity": "",
    "dispersion": "_mas_yr",
    "mass_segregation_ratio": "",
}
STRUCTURE_SCHEMA = pa.schema(
    {
        "cluster_id": pa.int64(),
        **{
            column: pa.float64() for name, unit in UNIT_SUFFIXES.items() for column in list_interval_columns(name, unit)
        },
        **dict.fromkeys(("position_angle_deg", "king_ra_deg", "king_dec_deg"), pa.float64()),
        **dict.fromkeys(("king_amplitude_per_deg2", "background_per_deg2"), pa.float64()),
        **dict.fromkeys(("footprint_entries_deg", "footprint_exits_deg"), pa.list_(pa.float64())),
        "boundary_source_ids": pa.list_(pa.int64()),
    }
)
ORBIT_SCHEMA = pa.schema({"cluster_id": pa.int64(), **dict.fromkeys(ORBIT_COLUMNS, pa.float64())})
# Importing galpy takes as long as about 60 orbits, so each task gets this many consecutive cluster ids.
CLUSTERS_PER_BATCH = 200


def fit_structures(members: DataFrame, settings: Mapping[str, Any]) -> DataFrame:
    """Measure each cluster in `int_structure__members`, and return one row of STRUCTURE_SCHEMA for each."""
    seed = settings["seed"]

    def measure_group(rows: pa.Table) -> pa.Table:
        # The import is deferred to the executor, so that the driver does not load SciPy.
        from starhouse_udfs.dynamics.structure import measure_structure

        row = measure_structure(rows.to_pandas(), seed) | {"cluster_id": rows["cluster_id"][0].as_py()}
        return pa.Table.from_pylist([row], STRUCTURE_SCHEMA)

    # A fixed partition count stops Spark from coalescing the partitions, which are small but slow to process.
    groups = members.repartition(get_core_count(members.sparkSession), "cluster_id").groupBy("cluster_id")
    return groups.applyInArrow(measure_group, from_arrow_schema(STRUCTURE_SCHEMA))


def integrate_orbits(clusters: DataFrame) -> DataFrame:
    """Return one row of ORBIT_SCHEMA for each row of `int_structure__phase_space`."""

    def integrate_batch(rows: pa.Table) -> pa.Table:
        orbits = compute_orbits(rows.to_pandas().set_index("cluster_id")).reset_index()
        return pa.Table.from_pandas(orbits, ORBIT_SCHEMA, preserve_index=False)

    batches = clusters.withColumn("batch", sql.floor(sql.col("cluster_id") / CLUSTERS_PER_BATCH))
    groups = batches.repartition(get_core_count(clusters.sparkSession), "batch").groupBy("batch")
    return groups.applyInArrow(integrate_batch, from_arrow_schema(ORBIT_SCHEMA))
