"""Measure completeness on faint clusters planted in the Pleiades field."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import recipe
from benchmarks import search_tools as tools
from starhouse.simulation.injection import plant_clusters
from starhouse_udfs.search.tile import search_tile
from starhouse_udfs.search.trials import select_template_stars
from tests.support.search_tools import score_detections, to_search_input

PLEIADES_PARALLAX_RANGE_MAS = (6.5, 8.5)


def measure_completeness(shared: Path, round_count: int, packages: list[str]) -> None:
    field = to_search_input(pd.read_parquet(shared / "data/fields/pleiades_dr3_top50000.parquet"))
    searches: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {"starhouse": search_tile}
    searches |= {f"recipe, {name}": partial(recipe.search_with_hdbscan, package=name) for name in packages}
    counts, calibration_rows = [], []
    for seed in range(round_count):
        stars, _ = plant_clusters(
            field,
            select_template_stars(field, None),
            None,
            np.random.default_rng(100 + seed),
            20,
            member_count_range=(10, 50),
        )
        for method, search in searches.items():
            detections = search(stars)
            # Detections of the Pleiades, or of fragments of them, are excluded from the scores.
            parallax = detections.assign(mas=stars["parallax_mas"].to_numpy()[detections["row"]]).groupby("candidate")[
                "mas"
            ]
            detections = detections[~parallax.transform("median").between(*PLEIADES_PARALLAX_RANGE_MAS)]
            count, recovered_stars = score_detections(stars["planted"].to_numpy(), detections)
            counts.append(pd.Series(count, name=method))
            calibration_rows += [recovered_stars] * (method == "starhouse")
    print(pd.DataFrame(counts).groupby(level=0, sort=False).sum().to_markdown(), end="\n\n")
    print(tools.format_calibration_table(pd.concat(calibration_rows)), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tools.add_shared_argument(parser)
    parser.add_argument("--plantings", type=int, default=15, help="rounds of 20 clusters")
    parser.add_argument("--packages", nargs="*", choices=recipe.PACKAGES, default=recipe.PACKAGES)
    args = parser.parse_args()
    measure_completeness(args.shared, args.plantings, args.packages)


if __name__ == "__main__":
    main()
