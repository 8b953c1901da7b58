"""Score the tile search and HDBSCAN on a real field in the Galactic plane, with recall and unmatched groups."""

import argparse
import time
from collections.abc import Callable
from functools import partial

import pandas as pd

from benchmarks import recipe
from benchmarks import search_tools as tools
from starhouse_udfs.search.tile import search_tile
from starhouse_udfs.thresholds import MIN_RECOVERY_F1
from tests.support import search_plane as plane

SPLIT_LONGITUDE_DEG = 175.0  # the search was developed on the clusters at lower longitudes


def summarise_recovery(clusters: pd.DataFrame) -> dict[str, float | str]:
    """Return the recovered clusters in each subset of `clusters`, which has `f1`, `reliable` and `GLON`."""
    is_development = clusters["GLON"] < SPLIT_LONGITUDE_DEG
    subsets = {
        "recovered": clusters,
        "reliable": clusters[clusters["reliable"]],
        f"l < {SPLIT_LONGITUDE_DEG:g}": clusters[is_development],
        f"l >= {SPLIT_LONGITUDE_DEG:g}": clusters[~is_development],
    }
    counts = {name: f"{plane.count_recovered(subset)} of {len(subset)}" for name, subset in subsets.items()}
    return {**counts, "mean F1": round(clusters["f1"].mean(), 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tools.add_shared_argument(parser)
    parser.add_argument("--packages", nargs="*", choices=recipe.PACKAGES, default=["fast_hdbscan"])
    args = parser.parse_args()
    stars = plane.read_plane_stars(args.shared)
    searches: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {"starhouse": partial(search_tile, release="DR3")}
    for package in args.packages:
        searches[f"every HDBSCAN leaf, {package}"] = partial(recipe.find_hdbscan_leaves, package=package)
        searches[f"the recipe, {package}"] = partial(recipe.search_with_hdbscan, package=package)
    rows = {"every HDBSCAN leaf, independent run": summarise_recovery(plane.read_plane_clusters(args.shared))}
    for method, search in searches.items():
        search(stars.sample(frac=0.02, random_state=0))  # compiles the kernels
        start_time = time.process_time()
        detections = search(stars)
        cpu_seconds = round(time.process_time() - start_time)
        clusters, unmatched_count = plane.score_plane_detections(args.shared, stars, detections)
        rows[method] = summarise_recovery(clusters) | {"unmatched groups": unmatched_count, "CPU seconds": cpu_seconds}
        print(f"{method} misses:", ", ".join(clusters.index[clusters["f1"] < MIN_RECOVERY_F1]), end="\n\n")
    print(pd.DataFrame(rows).T.to_markdown())


if __name__ == "__main__":
    main()
