"""Time a whole `starhouse run`, from the file to the selected k, against the same sweep by scikit-learn and MLlib.

A peer fits only the k in --peer-k. Its other times are interpolated, and above the largest k they are held constant,
which can only favour the peer.
"""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from deltalake import DeltaTable
from joblib import Memory
from tabulate import tabulate

from benchmarks import fitting_data, processes
from benchmarks.sweep_peers import PEERS, run_peer_fit
from starhouse.simulation.files import write_survey
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.steps import mllib


def write_input(args: argparse.Namespace, file: Path) -> dict[str, Any]:
    """Write the dataset to `file`, and return the settings under which a run keeps every row that has the features."""
    if args.data == "stars":
        write_survey(fitting_data.simulate_bright_stars(args.rows), file)
        return {"max_parallax_error": "null"}
    table = pd.DataFrame(fitting_data.make_blobs(args.rows, args.features)).add_prefix("x")
    table.to_parquet(file)
    return {"features": list(table.columns), "scaling": "standard"}


def compare_with_peer(args: argparse.Namespace, name: str, points: Path, fits: pd.DataFrame) -> tuple[float, list[str]]:
    """Return the peer's seconds for all `fits`, and for each algorithm the range of starhouse's relative objective."""
    cached_peer_fit = Memory(args.keep, verbose=0).cache(run_peer_fit, ignore=["points"])
    dataset_key, ks = f"{args.data} {args.rows} {args.features}", sorted(args.peer_k or fits.k.unique().tolist())
    seconds, excesses = 0.0, []
    for algorithm, native_fits in fits.groupby("algorithm", sort=False):
        setup_times, times, objectives = np.array(
            [cached_peer_fit(name, points, dataset_key, args.iterations, algorithm, k) for k in ks]
        ).T
        print(name, algorithm, "at k =", ks, "took", times.round(1), "s", file=sys.stderr)
        seconds += np.interp(native_fits.k, ks, times).sum()
        excess = (native_fits.set_index("k").objective[ks] - objectives) / abs(objectives)
        excesses.append(f"{excess.min():+.2%} to {excess.max():+.2%}")
    return seconds + setup_times.min(), excesses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    fitting_data.add_arguments(parser)
    parser.add_argument("--algorithms", nargs="+", choices=mllib.ALGORITHMS, default=list(mllib.ALGORITHMS))
    parser.add_argument("--k", type=int, nargs=3, default=[10, 100, 10], metavar=("MIN", "MAX", "STEP"))
    parser.add_argument("--iterations", type=int, default=20)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--peer-k", type=int, nargs="+", help="by default, all; must start at MIN")
    parser.add_argument(
        "--keep", metavar="DIRECTORY", help="cache the peers' results here, and time only the missing ones"
    )
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting for `starhouse run`")
    args = parser.parse_args()
    ks = range(args.k[0], args.k[1] + 1, args.k[2])
    if args.peer_k and (min(args.peer_k) != ks[0] or not set(args.peer_k) <= set(ks)):
        parser.error(f"--peer-k {args.peer_k} must be a subset of the swept k, {list(ks)}, and include the first")
    warnings.simplefilter("ignore")

    with tempfile.TemporaryDirectory() as directory:
        file, warehouse = Path(directory, "bench.parquet"), Warehouse.from_location(Path(directory, "warehouse"))
        values = write_input(args, file) | dict(zip(("k_min", "k_max", "k_step"), args.k, strict=True))
        values |= {"steps": "partition", "outliers": "none"}
        values |= {"algorithms": args.algorithms, "max_iterations": args.iterations}
        set_options = [f"--set={text}" for text in args.set]
        native_seconds = processes.measure_starhouse(
            "run", file, "--warehouse", warehouse.root, *set_options, **values
        ).seconds
        points = Path(str(warehouse.get_table_path("bench", "int_partition__points")))
        fits = (
            DeltaTable(str(warehouse.get_table_path("bench", "fits")))
            .to_pandas()
            .query("is_candidate")
            .sort_values("fit_id")
        )
        rows: list[list[object]] = [["starhouse", native_seconds]]
        for name in args.peers:
            seconds, excesses = compare_with_peer(args, name, points, fits)
            rows.append([name, seconds, seconds / native_seconds, *excesses])

    print(f"{args.data}, {args.rows:,} rows, k = {ks[0]}..{ks[-1]} by {ks.step}; peers at {args.peer_k or 'all'}\n")
    headers = [
        "",
        "seconds",
        "time / starhouse's",
        *(f"starhouse's {name} objective" for name in fits.algorithm.unique()),
    ]
    print(tabulate([row + [None] * (len(headers) - len(row)) for row in rows], headers, "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
