"""Count false alarms in real fields with shuffled positions, and compare them with `false_alarm_probability`."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import search_tools as tools
from starhouse_udfs.search.tile import MIN_SIGNIFICANCE, search_tile
from starhouse_udfs.search.trials import MIN_TRIAL_SIGNIFICANCE, shuffle_positions
from tests.support.search_plane import read_plane_stars
from tests.support.search_tools import to_search_input

THRESHOLDS = (5.0, 5.5, 6.0, MIN_SIGNIFICANCE, 7.0, 8.0)  # of the significance


def read_cones(shared: Path) -> Iterator[tuple[pd.DataFrame, str | None]]:
    for file in sorted(shared.glob("data/fields/*.parquet")):
        yield to_search_input(pd.read_parquet(file)), "DR2" if "dr2" in file.stem else None


def count_false_alarms(stars: pd.DataFrame, release: str | None, rounds: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return, for each threshold, the stars searched and the false alarms in `rounds` shuffles, and their prediction.

    The prediction is the sum of `false_alarm_probability` over the detections in the field as it is, times `rounds`.
    """
    detections = search_tile(stars, release, MIN_TRIAL_SIGNIFICANCE)
    clusters = detections.groupby("candidate").max()
    field = stars.drop(index=detections["row"][detections["significance"] >= MIN_SIGNIFICANCE])
    shuffles = (search_tile(shuffle_positions(field, rng), release, MIN_TRIAL_SIGNIFICANCE) for _ in range(rounds))
    significance = np.concatenate([shuffle.groupby("candidate")["significance"].max() for shuffle in shuffles])
    counts = {
        threshold: {
            "stars": rounds * len(field),
            "false alarms": np.sum(significance >= threshold),
            "predicted": rounds * clusters["false_alarm_probability"][clusters["significance"] >= threshold].sum(),
        }
        for threshold in THRESHOLDS
    }
    return pd.DataFrame(counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tools.add_shared_argument(parser)
    parser.add_argument("--cone-rounds", type=int, default=20, help="shuffles of each of the 34 fields")
    parser.add_argument("--plane-rounds", type=int, default=3, help="shuffles of the field in Auriga")
    args, rng = parser.parse_args(), np.random.default_rng(0)
    for name, fields, rounds in (
        ("cones", read_cones(args.shared), args.cone_rounds),
        ("Auriga", [(read_plane_stars(args.shared), "DR3")], args.plane_rounds),
    ):
        table = pd.concat(count_false_alarms(*field, rounds, rng) for field in fields).groupby(level=0).sum()
        table.loc["per million stars"] = 1e6 * table.loc["false alarms"] / table.loc["stars"]
        print(table.rename_axis(name).to_markdown(floatfmt=".1f"), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
