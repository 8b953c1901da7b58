"""Run the sweep and the model selection SQL on many tables at once, each as one scope, or score fits without Spark."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, SparkSession

from starhouse import settings
from starhouse_udfs.fitting import fit_array
from starhouse_udfs.fitting.fits import get_candidate_ks
from starhouse_udfs.preprocessing.preprocessor import Preprocessor, fit_preprocessor
from starhouse_udfs.steps.labelling import assign_points
from starhouse_udfs.steps.separation_scores import compute_separation_scores, score_labellings
from starhouse_udfs.steps.sweep_refinement import run_refined_sweep
from tests.support.dbt_context import load_macros


def materialize_view(frame: DataFrame, name: str) -> DataFrame:
    """Compute `frame` eagerly, register it as the temporary view `name`, and return it."""
    frame = frame.localCheckpoint()
    frame.createOrReplaceTempView(name)
    return frame


def create_points(spark: SparkSession, tables: Sequence[np.ndarray]) -> DataFrame:
    """Create the view `points` from the (n, p) `tables`, unscaled, as the scopes 1, 2 ..."""
    rng = np.random.default_rng(0)
    scopes = [
        pd.DataFrame(x)
        .add_prefix("f")
        .assign(scope_id=np.int32(i), point_id=np.arange(len(x)), label="", draw=rng.random(len(x)))
        for i, x in enumerate(tables, 1)
    ]
    return materialize_view(spark.createDataFrame(pd.concat(scopes)), "points")


def run_model_selection(spark: SparkSession, tables: Sequence[np.ndarray], **overrides: object) -> pd.DataFrame:
    """Return the rows of `best_k` for (n, p) `tables` with equal p, under the default settings and `overrides`.

    The views `models`, `indices` and `votes` remain registered.
    """
    macros = load_macros(tables[0].shape[1], **overrides)
    points = create_points(spark, tables)
    values = settings.defaults() | overrides
    models = materialize_view(run_refined_sweep(points, values), "models")
    assign_points(points, models).createOrReplaceTempView("labels")
    materialize_view(compute_separation_scores(points, models, values), "separations")
    materialize_view(spark.sql(macros.compute_group_moments("labels")), "moments")
    materialize_view(
        spark.sql(macros.compute_validity_indices("models", "moments", "separations", "labels")), "indices"
    )
    materialize_view(spark.sql(macros.compute_k_votes("indices")), "votes")
    return materialize_view(
        spark.sql(macros.select_best_k("models", "votes", "indices", values["k"])), "best_k"
    ).toPandas()


def preprocess_rows(rows: pd.DataFrame, **overrides: object) -> tuple[Preprocessor, np.ndarray, np.ndarray]:
    """Fit the default preprocessing to `rows`, and return the preprocessor, the exact and the jittered points."""
    draws = np.random.default_rng(0).random(len(rows))
    shuffled = rows.iloc[np.argsort(draws)]
    preprocessor = fit_preprocessor(
        list(rows), [shuffled[name] for name in rows], np.sort(draws), settings.defaults() | overrides
    )
    return preprocessor, *preprocessor.transform([rows[name] for name in rows], draws)


def fit_and_score_table(rows: pd.DataFrame, **overrides: object) -> pd.DataFrame:
    """Sweep a small table without Spark. Return one row per fit, with the vote's measures and the rows' `labels`."""
    values = settings.defaults() | overrides
    _, exact, jittered = preprocess_rows(rows, **overrides)
    fits = fit_array(jittered, values)
    labellings = {fit_id: fit.memberships(jittered)[0] for fit_id, fit in enumerate(fits)}
    table = pd.DataFrame({name: [getattr(fit, name) for fit in fits] for name in ("algorithm", "k", "k_found")})
    table = table.assign(
        is_candidate=table.k.isin(get_candidate_ks(values)), labels=[fit.memberships(exact)[0] for fit in fits]
    )
    return table.join(score_labellings(jittered, labellings, pair_rows=100).to_pandas().set_index("fit_id"))


def select_best_fit(rows: pd.DataFrame, **overrides: object) -> pd.Series:
    """Return the candidate of `fit_and_score_table` with the highest score, for k up to 8."""
    fits = fit_and_score_table(rows, k_max=8, **overrides).query("is_candidate and k_found == k")
    return fits.loc[fits.score.idxmax()]


def compute_verdicts(spark: SparkSession, tables: Sequence[pd.DataFrame], **overrides: object) -> pd.DataFrame:
    """Return the chosen row of `best_k` for each result of `fit_and_score_table`, with that fit's other columns."""
    fits = pd.concat([table.assign(scope_id=i) for i, table in enumerate(tables)], ignore_index=True)
    fits = fits.drop(columns="labels", errors="ignore").assign(fit_id=fits.index, finds_own_k=False)
    materialize_view(spark.createDataFrame(fits), "models")
    macros, index_names = (
        load_macros(1, **overrides),
        ("gaussian_gain", "valley_ratio", "doubtful_valleys", "separation"),
    )
    stack_arguments = ", ".join(f"'{name}', nanvl({getattr(macros, f'index_{name}')()}, null)" for name in index_names)
    materialize_view(
        spark.sql(f"select *, stack({len(index_names)}, {stack_arguments}) as (index_name, value) from models"),
        "indices",
    )
    materialize_view(spark.sql(macros.compute_k_votes("indices")), "votes")
    best: pd.DataFrame = spark.sql(macros.select_best_k("models", "votes", "indices")).where("is_chosen").toPandas()
    best = best.sort_values("scope_id", ignore_index=True)
    return best.join(fits[fits.columns.difference(best.columns)], on="fit_id")
