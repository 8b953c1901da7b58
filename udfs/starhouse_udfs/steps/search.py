"""Run the search on Spark executors, one tile per call. Kernels are imported there, so the driver never loads numba."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from starhouse_udfs.steps.tasks import get_core_count


def _build_schema(integers: str, floats: str, strings: str, booleans: str = "") -> pa.Schema:
    """Return a schema from space-separated column names of each type."""
    names_by_type = ((strings, pa.string()), (integers, pa.int64()), (floats, pa.float64()), (booleans, pa.bool_()))
    return pa.schema([(name, dtype) for names, dtype in names_by_type for name in names.split()])


CANDIDATES_SCHEMA = _build_schema(
    "tile_id candidate_id source_id n_members",
    "probability significance false_alarm_probability dispersion_mas_yr model_parallax_mas parallax_variance "
    "motion_variance zero_point_mas",
    "given_name likely_release",
    "is_tail is_blended is_cut_by_edge has_suspect_astrometry has_suspect_field",
)
TRIALS_SCHEMA = _build_schema(
    "trial n_stars",
    "significance own_share f1 ra_deg dec_deg distance_pc pmra_mas_yr pmdec_mas_yr radius_pc elongation tail_share",
    "kind",
)
# A tile reports a cluster only if it owns at least this fraction of the members. At most eight tiles overlap a cluster
# (four at a corner, in two parallax layers), so at least one of them reports it.
MIN_OWNED_FRACTION = 0.1
CANDIDATES_PER_TILE = 1_000_000  # the size of each tile's range of candidate ids
TASKS_PER_CORE = 4  # minimum number of Spark tasks per core


def map_tiles(
    tiles: DataFrame, process_tile: Callable[[pd.DataFrame, str | None], pd.DataFrame], schema: pa.Schema
) -> DataFrame:
    """Call `process_tile(stars, release)` on each tile, and return the concatenated results with `schema`.

    If `tiles` has no `tile_id` column, each of its partitions is treated as a whole tile with id 0.
    """

    def map_tile(tile: pa.Table) -> pa.Table:
        if not pc.any(tile["is_own"]).as_py():
            return schema.empty_table()
        result = process_tile(tile.drop_columns("release").to_pandas(), pc.max(tile["release"]).as_py())
        return pa.Table.from_pandas(result.reindex(columns=schema.names), schema, preserve_index=False)

    def map_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if batch_list := list(batches):
            tile = pa.Table.from_batches(batch_list)
            for name, value in (("tile_id", 0), ("is_own", True)):
                tile = tile.append_column(name, pa.repeat(value, len(tile)))
            yield from map_tile(tile).to_batches()

    if "tile_id" not in tiles.columns:
        return tiles.mapInArrow(map_partition, from_arrow_schema(schema))
    # Tiles are small in bytes but slow to search. An explicit partition count stops Spark from coalescing them.
    session = tiles.sparkSession
    task_count = max(
        TASKS_PER_CORE * get_core_count(session), int(session.conf.get("spark.sql.shuffle.partitions") or 1)
    )
    return tiles.repartition(task_count, "tile_id").groupBy("tile_id").applyInArrow(map_tile, from_arrow_schema(schema))


def find_cluster_candidates(tiles: DataFrame, settings: Mapping[str, Any]) -> DataFrame:
    """Search each tile, or measure its known cluster if `cluster_column` is set, and return CANDIDATES_SCHEMA rows."""
    # A single tile in local mode is the only task, so it can use every core.
    session = tiles.sparkSession
    is_single_local_tile = "tile_id" not in tiles.columns and str(session.conf.get("spark.master", "")).startswith(
        "local["
    )
    n_threads = get_core_count(session) if is_single_local_tile else 1

    def process_tile(stars: pd.DataFrame, release: str | None) -> pd.DataFrame:
        from starhouse_udfs.search.known_members import measure_known_cluster
        from starhouse_udfs.search.tile import compute_owned_fractions, search_tile
        from starhouse_udfs.search.zero_point import compute_zero_points, resolve_release

        tile_id, release = stars["tile_id"].iloc[0], resolve_release(stars, release)
        if settings["cluster_column"]:
            detections = measure_known_cluster(stars, release).assign(
                candidate_id=tile_id, given_name=stars["given_name"].iloc[0]
            )
        else:
            thresholds = settings["search_significance"], settings["search_min_members"]
            detections = search_tile(stars, release, *thresholds, n_threads)
            detections = detections[
                detections["candidate"].map(compute_owned_fractions(stars, detections)) >= MIN_OWNED_FRACTION
            ]
            detections = detections.assign(
                candidate_id=tile_id * CANDIDATES_PER_TILE + detections["candidate"], given_name=None
            )
        listed_stars = stars.iloc[detections["row"]]
        return detections.assign(
            tile_id=tile_id,
            likely_release=release,
            source_id=listed_stars["source_id"].to_numpy(),
            zero_point_mas=compute_zero_points(listed_stars, release, settings["parallax_zero_point"]),
        )

    return map_tiles(tiles, process_tile, CANDIDATES_SCHEMA)
