"""Access to a table of points, which has the columns `scope_id`, `draw` and the features `f0`, `f1` and so on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql


@dataclass(frozen=True)
class Scope:
    """A scope's row count, and the (P,) `ranges` of its features: the maximum minus the minimum."""

    n_points: int
    ranges: np.ndarray


def get_feature_names(points: DataFrame, prefix: str = "f") -> list[str]:
    """Return the names of the columns that consist of `prefix` and an index, in the order of the index."""
    names = (name for name in points.columns if re.fullmatch(rf"{prefix}\d+", name))
    return sorted(names, key=lambda name: int(name[1:]))


def select_fitted_features(points: DataFrame) -> DataFrame:
    """Return `points` with the jittered features `b0`..., if it has them, in place of the exact features `f0`..."""
    jittered_names = {name: f"f{name[1:]}" for name in get_feature_names(points, "b")}
    return points.drop(*jittered_names.values()).withColumnsRenamed(jittered_names) if jittered_names else points


def read_scopes(points: DataFrame) -> dict[int, Scope]:
    """Compute the summary of each scope of `points`, by ascending scope id."""
    range_expressions = ", ".join(f"max({name}) - min({name})" for name in get_feature_names(points))
    rows = points.groupBy("scope_id").agg(sql.count("*"), sql.expr(f"array({range_expressions})")).collect()
    return {scope_id: Scope(n_points, np.array(ranges)) for scope_id, n_points, ranges in sorted(rows)}


def build_scope_lookup(values: dict[int, str]) -> Column:
    """Return a column that maps each row's `scope_id` to its SQL literal in `values`."""
    entries = ", ".join(f"{scope_id}, {value}" for scope_id, value in values.items())
    return sql.expr(f"map({entries})[scope_id]")


def split_by_column(table: pa.Table, column: str) -> Iterator[tuple[int, pa.Table]]:
    """Yield each distinct value of the integer `column` in ascending order, with its rows of `table`."""
    keys = table[column].to_numpy()
    values, counts = np.unique(keys, return_counts=True)
    ordered = table.take(np.argsort(keys, kind="stable")) if len(values) > 1 else table
    for value, count, end in zip(values, counts, np.cumsum(counts), strict=True):
        yield int(value), ordered.slice(end - count, count)


def to_feature_matrix(table: pa.Table, names: list[str]) -> np.ndarray:
    """Return the columns `names` of `table` as an (n, len(names)) float64 array."""
    return np.array([table[name].to_numpy() for name in names], np.float64).T


def sort_by_draw(table: pa.Table) -> pa.Table:
    """Sort `table` by `draw` and `f0`, so that the order is independent of the partitioning."""
    return table.sort_by([("draw", "ascending"), ("f0", "ascending")])
