"""Measure how often the defaults recover known groups, against k-means by silhouette and Gaussian mixtures by BIC.

Each table is preprocessed, fitted and scored by starhouse without Spark, and its verdict is computed by the SQL macros.
The baselines use scikit-learn. No method reads the true classes.
"""

import argparse
import time
from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

from benchmarks.public_tables import HELD_OUT_TABLES, load_public_tables
from starhouse.pipeline.context import RunContext
from starhouse.storage.warehouse import Warehouse
from tests.support.known_groups import (
    SHAPES,
    LabelledTable,
    make_groups,
    make_mixed_table,
    make_overlapping_groups,
    make_unclustered_table,
)
from tests.support.model_selection import compute_verdicts, fit_and_score_table

# The numbers of features of the generated tables.
FEATURE_COUNTS = (2, 3, 5, 10, 20)
# The setting `k_max` for the generated tables, which have up to 40 groups.
K_MAX = 45
# The criteria by which scikit-learn's k-means and Gaussian mixtures, respectively, are selected.
BASELINES = ("silhouette", "BIC")


def evaluate_baselines(rows: pd.DataFrame, classes: pd.Series, k_max: int) -> dict[str, float]:
    """Return each baseline's selected k, up to `k_max`, and its adjusted Rand index against `classes`.

    The features are the standardised numeric columns except the id or, if there are none, one-hot indicators.
    """
    numeric_columns = rows.select_dtypes("number").drop(columns="IDNumber", errors="ignore")
    x = scale(
        numeric_columns.fillna(numeric_columns.median())
        if numeric_columns.shape[1]
        else pd.get_dummies(rows).astype(float)
    )
    distances, ks = metrics.pairwise_distances(x.astype(np.float32)), range(2, k_max + 1)
    labellings = (KMeans(k, n_init=3, random_state=0).fit_predict(x) for k in ks)
    by_silhouette = max(labellings, key=lambda y: metrics.silhouette_score(distances, y, metric="precomputed"))
    by_bic = min((GaussianMixture(k, random_state=0).fit(x) for k in ks), key=lambda fit: fit.bic(x)).predict(x)
    results: dict[str, float] = {}
    for name, labels in zip(BASELINES, (by_silhouette, by_bic), strict=True):
        results |= {f"{name} k": len(set(labels)), f"{name} ARI": metrics.adjusted_rand_score(classes, labels)}
    return results


def evaluate_tables(tables: Iterable[tuple[str, pd.DataFrame]], with_baselines: bool, **settings: Any) -> pd.DataFrame:
    """Return one row per (name, table): the true k, the selected fit, its adjusted Rand index and the baselines'."""

    def evaluate_table(name: str, table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Any]]:
        rows, classes = table.drop(columns="label"), table["label"].astype(str)
        fits = fit_and_score_table(rows, **settings)
        fits["ARI"] = [metrics.adjusted_rand_score(classes, labels) for labels in fits.pop("labels")]
        table_statistics = {"table": name, "true k": classes.nunique()}
        return fits, table_statistics | (
            evaluate_baselines(rows, classes, settings.get("k_max", 20)) if with_baselines else {}
        )

    fits, table_statistics = zip(*Parallel(n_jobs=-1)(delayed(evaluate_table)(*table) for table in tables), strict=True)
    best = compute_verdicts(RunContext(Warehouse.from_location(), input_bytes=0).get_session(), fits, **settings)
    results = pd.DataFrame(table_statistics).join(best[["k", "algorithm", "verdict", "ARI"]])
    return results.assign(ARI=results.ARI.where(results.k > 1, 0), right=results.k == results["true k"])


def convert_to_frames(tables: Iterable[LabelledTable]) -> list[tuple[str, pd.DataFrame]]:
    """Convert generated tables to the (name, DataFrame) pairs that `evaluate_tables` takes."""
    return [(table.design, pd.DataFrame(table.x).add_prefix("x").assign(label=table.labels)) for table in tables]


def format_summary(results: pd.DataFrame, categories: pd.Series) -> str:
    """Format the counts of correct and of clear results, and the mean adjusted Rand index, by category and overall."""
    counts = results.assign(tables=1, clear=results.verdict == "clear")
    counts = counts.assign(**{"clear and right": counts.clear & counts.right})
    aggregations = dict.fromkeys(["tables", "right", "clear", "clear and right"], "sum") | {"ARI": "mean"}
    for name in (name for name in BASELINES if f"{name} k" in results):
        counts[f"{name} right"] = results[f"{name} k"] == results["true k"]
        aggregations |= {f"{name} right": "sum", f"{name} ARI": "mean"}
    rows = pd.concat([counts.groupby(categories).agg(aggregations), counts.groupby(lambda _: "all").agg(aggregations)])
    return rows.round(3).to_markdown()


def run_public_tables(args: argparse.Namespace) -> str:
    """Evaluate the public tables, and return the results as Markdown."""
    results = evaluate_tables(load_public_tables(args.folder), args.peers)
    sources = results.table.str.extract("^(made|keel|r)_")[0].fillna("real")
    categories = sources.where(~results.table.isin(HELD_OUT_TABLES), sources + ", held out")
    return f"{results.round(2).to_markdown(index=False)}\n\n{format_summary(results, categories)}"


def run_gaussian_groups(args: argparse.Namespace) -> str:
    """Evaluate tables of Gaussian groups: 80% of mixed designs, and 20% like Fränti's S2 and S3."""
    seeds = range(args.seed, args.seed + args.tables * 4 // 5 // len(FEATURE_COUNTS))
    tables = [make_mixed_table(seed, p, "gaussian") for seed, p in product(seeds, FEATURE_COUNTS)]
    tables += [
        make_overlapping_groups(*design) for design in product(range(args.seed, args.seed + args.tables // 10), (4, 3))
    ]
    results = evaluate_tables(convert_to_frames(tables), with_baselines=False, k_max=K_MAX)
    return format_summary(results, results.table)


def run_other_shapes(args: argparse.Namespace) -> str:
    """Evaluate tables of heavy-tailed, skewed and uniform groups."""
    seeds, shapes = range(args.seed, args.seed + max(1, args.tables // 50)), list(SHAPES)[1:]
    tables = [make_mixed_table(*design) for design in product(seeds, FEATURE_COUNTS, shapes)]
    results = evaluate_tables(convert_to_frames(tables), with_baselines=False, k_max=K_MAX)
    return format_summary(results, results.table)


def run_unclustered_tables(args: argparse.Namespace) -> str:
    """Count the verdicts on uniform and Gaussian tables that have no groups."""
    seeds = range(args.seed, args.seed + max(1, args.tables // 25))
    designs = product(seeds, ("uniform", "gaussian"), (100, 500, 2000, 5000), (2, 5, 10))
    results = evaluate_tables(
        convert_to_frames(make_unclustered_table(*design) for design in designs), with_baselines=False
    )
    return pd.crosstab(results.table, results.verdict).to_markdown()


def run_range_edges(args: argparse.Namespace) -> str:
    """Count the verdicts on tables whose true k is inside or outside the range 4 to 11."""
    designs = product(range(args.seed, args.seed + max(1, args.tables // 20)), (2, 5), (2, 7, 12, 30))
    tables = [make_groups(seed, k, p)._replace(design=f"{k:2} groups, k = 4..11") for seed, p, k in designs]
    results = evaluate_tables(convert_to_frames(tables), with_baselines=False, k_min=4, k_max=11)
    return pd.crosstab(results.table, results.verdict).to_markdown()


PARTS: dict[str, Callable[[argparse.Namespace], str]] = {
    "public": run_public_tables,
    "gaussian_groups": run_gaussian_groups,
    "other_shapes": run_other_shapes,
    "noise": run_unclustered_tables,
    "edges": run_range_edges,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--folder", type=Path, default=Path("../shared/data/tables"), help="the CSV directory")
    parser.add_argument(
        "--tables", type=int, default=100, help="the number of Gaussian tables; the other parts scale with it"
    )
    parser.add_argument(
        "--seed", type=int, default=0, help="the first seed; the constants were tuned on seeds from 100"
    )
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    args = parser.parse_args()
    for name in args.parts:
        start = time.perf_counter()
        table = PARTS[name](args)
        print(f"\n{name} ({time.perf_counter() - start:.0f} s)\n\n{table}", flush=True)


if __name__ == "__main__":
    main()
