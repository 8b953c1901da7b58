"""Time and score the search and the HDBSCAN recipe on the same wide simulated fields, on all cores.

Times exclude loading and compilation. The time of starhouse is the best of three builds of its models, from the Delta
table `stars` to new Delta tables of clusters and members. The time of the recipe is from DataFrame to DataFrame.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks import recipe
from benchmarks import search_tools as tools
from starhouse.pipeline.context import RunContext
from starhouse.simulation import catalogue
from starhouse.storage import files
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.search.tile import search_tile
from tests.support.search_tools import ingest_file, score_detections, to_search_input

# The cone (ra, dec, radius) and G limit of each field: the Galactic plane, a deep field, and one around a pole.
FIELDS = {"plane": ((118, -30, 6), 18), "deep": ((300, 35, 3), 20), "pole": ((200, -85, 15), 18)}
MODELS = [f"int_search__{name}" for name in ("members", "clusters", "associations")]
MODELS += ["star_clusters", "star_cluster_members"]
TimedResult = tuple[pd.DataFrame, float]  # the detections, and the duration in seconds


def time_spark_search(rows: pd.DataFrame, stars: pd.DataFrame) -> TimedResult:
    with tempfile.TemporaryDirectory() as directory:
        warehouse, file = Warehouse.from_location(Path(directory, "warehouse")), Path(directory, "field.parquet")
        rows.to_parquet(file)
        RunContext(warehouse, input_bytes=file.stat().st_size).get_session()
        ingest_file(warehouse, file, "wide")
        tools.build_models(warehouse, "wide", ["+star_clusters", "+star_cluster_members"])
        durations = []
        for _ in range(3):
            for model in MODELS:
                files.remove_path(warehouse.get_table_path("wide", model))
            durations.append(tools.build_models(warehouse, "wide", MODELS))
        return tools.read_study_members(warehouse, "wide", stars), min(durations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stars", type=int, default=500_000)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--fields", nargs="+", choices=FIELDS, default=list(FIELDS))
    parser.add_argument("--packages", nargs="*", choices=recipe.PACKAGES, default=recipe.PACKAGES)
    parser.add_argument("--tiled", action="store_true", help="run the recipe in its published tiles, which is slower")
    parser.add_argument("--no-spark", action="store_true", help="time the tile search alone")
    args = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    searches: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {}
    searches["starhouse, DataFrame to DataFrame"] = partial(search_tile, n_threads=cores)
    searches |= {
        f"recipe, {name}": partial(recipe.search_with_hdbscan, package=name, tiled=args.tiled) for name in args.packages
    }

    table, calibration_rows = [], []
    for name in args.fields:
        rows = catalogue(args.stars, args.seed, cone=FIELDS[name][0], g_limit=FIELDS[name][1])
        stars = to_search_input(rows)
        results = {} if args.no_spark else {"starhouse": time_spark_search(rows, stars)}
        results |= {method: tools.time_search(search, stars) for method, search in searches.items()}
        truth = stars["true_cluster"].fillna(-1).to_numpy(int)
        starhouse_detections, starhouse_seconds = next(iter(results.values()))
        calibration_rows.append(score_detections(truth, starhouse_detections)[1])
        for method, (detections, seconds) in results.items():
            times = {"seconds": seconds, "time ratio": seconds / starhouse_seconds}
            table.append({"field": name, "method": method} | score_detections(truth, detections)[0] | times)
    print(f"{args.stars:,} stars a field, {cores} cores\n")
    print(
        pd.DataFrame(table).to_markdown(index=False, floatfmt=".1f"),
        tools.format_calibration_table(pd.concat(calibration_rows)),
        sep="\n\n",
    )


if __name__ == "__main__":
    main()
