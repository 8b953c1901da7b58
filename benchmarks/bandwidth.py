"""Reproduce the results of Fernández, Bavio & Marrón with several seeds, and with one longer trace."""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.whole_runs import time_study_run
from starhouse.storage.warehouse import Warehouse
from tests.support.search_tools import read_table

# The length of the paper's trace.
PAPER_JUMPS = 14_000
# The paper's misclassification rate (section VII) and normalised mutual information (table IV).
PAPER_RESULTS = {"kde": (0.00236, 0.99214), "gmm": (0.00243, 0.99194), "affinity_propagation": (0.00386, 0.98880)}


def measure_run(warehouse: Warehouse, jumps: int, seed: int) -> pd.DataFrame:
    """Run one study, and return `traffic_methods` with the run time, the bounds check and the selected k."""
    seconds = time_study_run(
        warehouse, "fluid", "--config=markov_fluid", dataset="sample", trace_jumps=jumps, seed=seed
    )
    grid = read_table(warehouse, "fluid", "effective_bandwidth")
    is_in_bounds = grid["alpha"].between(grid["mean_rate"], grid["peak_rate"]).groupby(grid["method"]).all()
    mixtures = read_table(warehouse, "fluid", "traffic_mixtures")
    methods = read_table(warehouse, "fluid", "traffic_methods")
    return methods.assign(
        jumps=jumps,
        seconds=seconds,
        is_in_bounds=methods["method"].map(is_in_bounds),
        k=mixtures.query("is_chosen")["k"].item(),
        elbow=mixtures.query("is_elbow")["k"].max(),
    )


def summarise_runs(runs: pd.DataFrame, jumps: int, method: str) -> dict[str, object]:
    """Return one row of the results table, for the `runs` of one method and trace length."""

    def format_distinct_values(column: str) -> str:
        return ", ".join(map(str, sorted(set(runs[column]))))

    def format_mean_and_std(column: str) -> str:
        return f"{runs[column].mean():.4f}" + (f" ± {runs[column].std():.4f}" if len(runs) > 1 else "")

    return {
        "jumps": f"{jumps:,}",
        "method": method,
        "seeds": len(runs),
        "states": format_distinct_values("n_states")
        + (f" (k {format_distinct_values('k')}; elbow {format_distinct_values('elbow')})" if method == "gmm" else ""),
        "error (paper)": f"{format_mean_and_std('classification_error')} ({PAPER_RESULTS[method][0]:.4f})",
        "NMI (paper)": f"{format_mean_and_std('normalised_mutual_information')} ({PAPER_RESULTS[method][1]:.4f})",
        "maximum error in alpha": f"{runs['max_bandwidth_error'].max():.2%}",
        "mean <= alpha <= peak": runs["is_in_bounds"].all(),
        "seconds per run": round(runs["seconds"].median()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="the number of traces of the paper's length")
    parser.add_argument("--times", type=int, default=100, help="the last trace's length multiplier; 0 omits it")
    args = parser.parse_args()
    traces = [(PAPER_JUMPS, seed) for seed in range(args.seeds)] + (
        [(PAPER_JUMPS * args.times, 0)] if args.times else []
    )
    with tempfile.TemporaryDirectory() as directory:
        runs = pd.concat(measure_run(Warehouse.from_location(Path(directory)), *trace) for trace in traces)
    rows = [summarise_runs(group, *key) for key, group in runs.groupby(["jumps", "method"])]
    print(pd.DataFrame(rows).to_markdown(index=False, disable_numparse=True))


if __name__ == "__main__":
    main()
