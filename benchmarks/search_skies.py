"""Score the tile search on globular clusters, the bright sky and simulated rich clusters, without Spark."""

import argparse
from functools import partial
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from benchmarks import recipe
from benchmarks import search_tools as tools
from starhouse.spark.machine import count_available_cores
from starhouse_udfs.search.output_rows import select_members
from starhouse_udfs.search.tile import search_tile
from starhouse_udfs.thresholds import MEMBER_PROBABILITY, MIN_RECOVERY_F1
from tests.support import search_skies as skies
from tests.support.search_tools import score_detections

# The stars, the published members among them, and the minimum member count of a cluster that is scored.
LabelledDataset = tuple[pd.DataFrame, pd.DataFrame, int]


def format_recovery(scores: pd.DataFrame) -> str:
    missed = scores.index[scores["f1"] < MIN_RECOVERY_F1]
    return (
        f"{len(scores) - len(missed)} of {len(scores)}, mean F1 {scores['f1'].mean():.3f}; missed: {', '.join(missed)}"
    )


def read_globular_cones(shared: Path) -> LabelledDataset:
    members = pd.read_parquet(shared / "data/sky/globulars_edr3_members.parquet")
    return skies.read_sky_region(shared, "globulars_edr3"), members, 100


def read_bright_stars(shared: Path) -> LabelledDataset:
    return (
        skies.read_sky_region(shared, "allsky_bright_dr3"),
        pd.read_csv(shared / "data/sky/allsky_bright_dr3_members.csv"),
        10,
    )


def score_globular_clusters(shared: Path) -> None:
    stars, published, min_members = read_globular_cones(shared)
    detections = search_tile(stars, "EDR3")
    print("globular clusters:", format_recovery(skies.score_listed_clusters(stars, detections, published, min_members)))
    matched_candidates = skies.score_listed_clusters(stars, detections, published, 1)["candidate"]
    print("  extra fragments:", len(set(detections["candidate"]) - set(matched_candidates)))
    combined_ids, agreement = set(stars["source_id"].iloc[select_members(detections)["row"]]), {}
    for name, cone in stars.groupby("field"):
        separate_ids = set(cone["source_id"].iloc[select_members(search_tile(cone, "EDR3"))["row"]])
        combined_cone_ids = combined_ids & set(cone["source_id"])
        agreement[name] = (
            2 * len(separate_ids & combined_cone_ids) / (len(separate_ids) + len(combined_cone_ids))
            if separate_ids | combined_cone_ids
            else 1.0
        )
    print(
        "  lowest F1 between a cone's separate and combined searches:",
        pd.Series(agreement).nsmallest(3).round(4).to_dict(),
    )
    archive_members = select_members(search_tile(skies.read_sky_region(shared, "four_globulars_edr3"), "EDR3"))
    print("four globular clusters:", archive_members.groupby("candidate").size().tolist(), "members")


def score_bright_sky(shared: Path) -> None:
    stars, published, min_members = read_bright_stars(shared)
    detections = search_tile(stars, "DR3")
    print("bright sky:", format_recovery(skies.score_listed_clusters(stars, detections, published, min_members)))
    tail = skies.get_hyades_tail_probabilities(stars, detections)
    print(f"  Hyades tail: {(tail >= MEMBER_PROBABILITY).sum()} of {len(tail)}")


def compare_with_recipe(shared: Path, tiled: bool) -> None:
    """Print the time and recovery of both methods, from DataFrame to DataFrame on all cores, after a warm-up.

    The recipe uses one tangent plane, so it searches the globular clusters one cone at a time. It searches the bright
    sky as one field, or in its published tiles if `tiled`.
    """
    bright_sky, globular_cones = read_bright_stars(shared), read_globular_cones(shared)
    search_with_starhouse = partial(search_tile, n_threads=count_available_cores())
    search_with_recipe = partial(recipe.search_with_hdbscan, package="fast_hdbscan")

    def search_each_cone(stars: pd.DataFrame) -> pd.DataFrame:
        parts = ((rows, search_with_recipe(stars.iloc[rows])) for rows in stars.groupby("field").indices.values())
        return pd.concat(
            detections.assign(row=rows[detections["row"]], candidate=detections["candidate"] + cone_index * len(stars))
            for cone_index, (rows, detections) in enumerate(parts)
        )

    table = []
    for dataset_name, method, search, (stars, published, min_members) in (
        ("bright sky", "starhouse", partial(search_with_starhouse, release="DR3"), bright_sky),
        ("bright sky", "recipe", partial(search_with_recipe, tiled=tiled), bright_sky),
        ("globulars", "starhouse", partial(search_with_starhouse, release="EDR3"), globular_cones),
        ("globulars", "recipe", search_each_cone, globular_cones),
    ):
        detections, seconds = tools.time_search(search, stars)
        f1 = skies.score_listed_clusters(stars, detections, published, min_members)["f1"]
        table.append((dataset_name, len(stars), method, (f1 >= MIN_RECOVERY_F1).sum(), len(f1), f1.mean(), seconds))
    print(tabulate(table, ["data", "stars", "method", "recovered", "of", "mean F1", "seconds"], "github", ".2f"))


def score_simulated_rich_clusters(seed_count: int) -> None:
    for name in skies.RICH_CLUSTERS:
        cones = (skies.simulate_rich_cone(name, seed) for seed in range(seed_count))
        counts = [
            score_detections(stars["true_cluster"].fillna(-1).to_numpy(int), search_tile(stars))[0] for stars in cones
        ]
        print(f"like {name}:", pd.DataFrame(counts).sum().to_dict())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tools.add_shared_argument(parser)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--recipe", action="store_true", help="only compare with the recipe on the real datasets")
    parser.add_argument("--tiled", action="store_true", help="run the recipe in its published tiles, which is slower")
    args = parser.parse_args()
    if args.recipe:
        compare_with_recipe(args.shared, args.tiled)
        return
    score_globular_clusters(args.shared)
    score_bright_sky(args.shared)
    score_simulated_rich_clusters(args.seeds)


if __name__ == "__main__":
    main()
