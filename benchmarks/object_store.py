"""Compare the wall time and the marts of complete runs on disk and on MinIO, on loopback."""

import argparse
import os
import tempfile
from pathlib import Path

from tabulate import tabulate

from benchmarks.processes import measure_starhouse
from starhouse.storage.warehouse import Warehouse
from tests.support import marts, servers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="input tables, in addition to the simulated stars")
    parser.add_argument("--rows", type=int, default=2_000_000, help="the number of simulated stars")
    args = parser.parse_args()
    results = []
    with tempfile.TemporaryDirectory() as directory, servers.run_minio(Path(directory, "s3")) as server:
        os.environ |= server.environment
        measure_starhouse(
            "simulate", simulated_file := Path(directory, "sky.parquet"), "--stars", args.rows, "--seed", 3
        )
        for index, file in enumerate([*args.files, simulated_file]):
            warehouses = (
                Warehouse.from_location(Path(directory, str(index))),
                Warehouse.from_location(f"s3://{servers.BUCKET}/{index}"),
            )
            disk_seconds, s3_seconds = (
                measure_starhouse("run", file, "--study", "study", "--warehouse", warehouse.root).seconds
                for warehouse in warehouses
            )
            max_difference = max(marts.compare_marts("study", *warehouses).values())
            results.append([file.name, disk_seconds, s3_seconds, s3_seconds / disk_seconds, max_difference])
    column_names = ["input", "disk, s", "S3, s", "ratio", "largest relative difference in a mart"]
    print(tabulate(results, column_names, "github", floatfmt=("", ".0f", ".0f", ".2f", ".0e")))


if __name__ == "__main__":
    main()
