"""Time whole runs on wide tables and on a long range of k, against baselines, in one warmed-up SparkSession."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from deltalake import DeltaTable

from benchmarks.whole_runs import time_study_run
from starhouse.storage import delta
from starhouse.storage.warehouse import Warehouse

# For each case: the row count, the feature count, the true cluster count and `k_max`.
CASES = {
    "narrow": (3000, 5, 6, 20),
    "wide": (3000, 100, 6, 20),
    "embeddings": (3000, 2000, 6, 20),
    "coarse": (15_000, 5, 300, 20),
    "fine": (15_000, 5, 300, 500),
}


def make_blobs(n_rows: int, n_features: int, k: int) -> pd.DataFrame:
    """Return `k` spherical clusters of unit standard deviation, with centres spread so that they are well separated."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(k, n_features)) * 12 * k ** (1 / n_features) / n_features**0.5
    return pd.DataFrame(centres[np.arange(n_rows) % k] + rng.normal(size=(n_rows, n_features))).add_prefix("x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    results = []
    with tempfile.TemporaryDirectory() as directory:
        warehouse = Warehouse.from_location(Path(directory, "warehouse"))
        for name in ["warm_up", *parser.parse_args().cases]:
            n_rows, n_features, k, k_max = CASES.get(name, (500, 3, 2, 4))
            make_blobs(n_rows, n_features, k).to_parquet(file := Path(directory, f"{name}.parquet"))
            seconds = time_study_run(warehouse, name, file, k_max=k_max)
            selected_fit = (
                delta.scan_table(DeltaTable(str(warehouse.get_table_path(name, "best_k"))))
                .read_pandas()
                .query("is_chosen")
                .iloc[0]
            )
            results.append(
                (name, n_rows, n_features, k, k_max, selected_fit.k, selected_fit.verdict, round(seconds, 1))
            )
    columns = ["case", "rows", "features", "true k", "k_max", "k", "verdict", "seconds"]
    print(pd.DataFrame(results[1:], columns=columns).to_markdown(index=False))


if __name__ == "__main__":
    main()
