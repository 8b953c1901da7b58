"""Compute the default vote's measures of every fit, on a sample of each scope."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from starhouse_udfs.fitting.model import Settings
from starhouse_udfs.model_selection.neighbour_graph import count_contacts, find_nearest_neighbours
from starhouse_udfs.model_selection.separation import MIN_GROUP_ROWS, compare_labellings
from starhouse_udfs.rounding import add_jitter
from starhouse_udfs.steps.labelling import compute_memberships, load_fits
from starhouse_udfs.steps.scopes import (
    build_scope_lookup,
    get_feature_names,
    select_fitted_features,
    sort_by_draw,
    split_by_column,
    to_feature_matrix,
)
from starhouse_udfs.steps.tasks import broadcast_value

# The number of unsampled rows, those farthest from the origin, that are searched for a small distant group which the
# sample would miss.
_EXTREME_ROW_COUNT = 100
# Such a row is added to the sample if its MIN_GROUP_ROWS-th nearest neighbour outside the distant groups is over this
# many times farther than that among the extreme rows.
_ISOLATION_RATIO = 5
_MEASURE_NAMES = ("gain_per_row", "score", "shallowest_valley", "n_doubtful", "n_contacts")
MEASURES_SCHEMA = pa.schema({"fit_id": pa.int64()} | dict.fromkeys(_MEASURE_NAMES, pa.float64()))


def score_labellings(features: np.ndarray, labellings: Mapping[int, np.ndarray], pair_rows: int) -> pa.Table:
    """Compute the default vote's measures of several partitions of the same rows.

    Args:
        features: (n, p) rows in random order.
        labellings: The (n,) labels of each fit, by fit_id.
        pair_rows: The number of leading rows on which the nearest-neighbour graph is built.

    Returns:
        A table with MEASURES_SCHEMA, and one row for each fit that has at least two groups.
    """
    rows, neighbours = [], find_nearest_neighbours(features[:pair_rows])
    with threadpool_limits(1):
        for fit_id, measures in compare_labellings(features, labellings).items():
            contact_count = count_contacts(neighbours, labellings[fit_id][:pair_rows])
            values = (
                measures.gain / len(features),
                measures.score,
                measures.valley_ratio,
                measures.n_doubtful,
                contact_count,
            )
            rows.append({"fit_id": fit_id} | dict(zip(_MEASURE_NAMES, values, strict=True)))
    return pa.Table.from_pylist(rows, MEASURES_SCHEMA)


def find_undersampled_groups(sample: np.ndarray, unsampled: np.ndarray) -> np.ndarray:
    """Return the indices of the (m, p) `unsampled` rows that form distant groups which the (n, p) `sample` misses."""
    extreme_indices = _find_extreme_rows(unsampled)
    if len(extreme_indices) < MIN_GROUP_ROWS or len(sample) < MIN_GROUP_ROWS:
        return extreme_indices[:0]
    extreme_rows = unsampled[extreme_indices]
    radii = _ISOLATION_RATIO * KDTree(extreme_rows).query(extreme_rows, [MIN_GROUP_ROWS])[0].ravel()
    # The density of a tail falls gradually, so each iteration removes more of its rows from the isolated set. Only the
    # rows of a separate group remain.
    is_isolated = np.ones(len(extreme_rows), bool)
    while is_isolated.any():
        distances = KDTree(np.r_[sample, extreme_rows[~is_isolated]]).query(extreme_rows, [MIN_GROUP_ROWS])[0].ravel()
        if (distances > radii)[is_isolated].all():
            break
        is_isolated &= distances > radii
    return extreme_indices[is_isolated]


def compute_separation_scores(points: DataFrame, models: DataFrame, settings: Settings) -> DataFrame:
    """Score each fit on a sample of about `vote_rows` points of its scope.

    Args:
        points: The points, with scope_id, label, draw and the features.
        models: One row per fit, from `run_sweep`.
        settings: The settings, of which `vote_rows` and `pair_rows` are read.

    Returns:
        One row for each fit that has at least two groups, with the columns of MEASURES_SCHEMA.
    """
    is_jittered, points = "b0" in points.columns, select_fitted_features(points)
    feature_names, pair_rows = get_feature_names(points), settings["pair_rows"]
    counts = points.groupBy("scope_id").count().collect()
    sampling_rates = {scope_id: f"{settings['vote_rows'] / n}D" for scope_id, n in counts} or {0: "1D"}
    get_fits = broadcast_value(points.sparkSession, load_fits(models))

    def select_drawn_and_extreme_rows(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        extreme_rows: dict[int, pa.Table] = {}
        for batch in batches:
            yield batch.filter(batch["is_drawn"])
            for scope_id, rows in split_by_column(pa.table(batch.filter(pc.invert(batch["is_drawn"]))), "scope_id"):
                rows = pa.concat_tables([extreme_rows.get(scope_id, rows[:0]), rows])
                extreme_rows[scope_id] = rows.take(_find_extreme_rows(to_feature_matrix(rows, feature_names)))
        for rows in extreme_rows.values():
            yield from rows.to_batches()

    def score_scope(rows: pa.Table) -> pa.Table:
        fits, rows = get_fits().get(rows["scope_id"][0].as_py()), sort_by_draw(rows)
        if not fits:
            return MEASURES_SCHEMA.empty_table()
        features, n_drawn = to_feature_matrix(rows, feature_names), int(rows["is_drawn"].to_numpy().sum())
        selected_indices = np.r_[:n_drawn, n_drawn + find_undersampled_groups(features[:n_drawn], features[n_drawn:])]
        rows, features = rows.take(selected_indices), features[selected_indices]
        labellings = dict(zip(fits, compute_memberships(rows, feature_names, list(fits.values()))[0], strict=True))
        return score_labellings(
            features if is_jittered else add_jitter(features, rows["draw"].to_numpy()), labellings, pair_rows
        )

    flagged_points = points.select(
        "scope_id",
        "label",
        "draw",
        *feature_names,
        (sql.col("draw") < build_scope_lookup(sampling_rates)).alias("is_drawn"),
    )
    if any(n > settings["vote_rows"] for _, n in counts):
        flagged_points = flagged_points.mapInArrow(select_drawn_and_extreme_rows, flagged_points.schema)
    return flagged_points.groupBy("scope_id").applyInArrow(score_scope, from_arrow_schema(MEASURES_SCHEMA))


def _find_extreme_rows(features: np.ndarray) -> np.ndarray:
    """Return the indices of the _EXTREME_ROW_COUNT rows of the (n, p) `features` that are farthest from the origin."""
    return np.argsort(-(features**2).sum(axis=1), kind="stable")[:_EXTREME_ROW_COUNT]
