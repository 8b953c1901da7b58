"""Load a table of stars in each format, and then ten times the rows, to check that the time is linear.

Each time is one in-process call of `ingest_files`: hashing, reading, writing and the commit, but no imports.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from astropy.table import MaskedColumn, Table
from tabulate import tabulate

from starhouse import ingestion
from starhouse.storage.warehouse import Warehouse
from tests.support import table_formats

MEASUREMENT_COLUMNS = ("parallax", "parallax_error", "pmra", "pmdec", "phot_g_mean_mag")


def simulate_stars(row_count: int) -> Table:
    """Return a table of `row_count` random stars, with 10% of each measurement masked."""
    rng = np.random.default_rng(0)
    table = Table({"source_id": rng.integers(2**54, 2**55, row_count) << 7})
    table["ra"], table["dec"] = rng.uniform(0, 90, (2, row_count)).round(6)
    for name in MEASUREMENT_COLUMNS:
        table[name] = MaskedColumn(
            rng.uniform(1, 9, row_count).round(4), mask=[False, *(rng.random(row_count - 1) < 0.1)]
        )
    return table


def get_input_file(format_name: str, row_count: int, parent_directory: Path) -> Path:
    """Return the file in `format_name` under `parent_directory`, and write it if it does not exist."""
    directory = parent_directory / f"{list(table_formats.WRITERS).index(format_name)}-{row_count}"
    if not directory.is_dir():
        directory.mkdir(parents=True)
        return table_formats.write_table(format_name, simulate_stars(row_count), directory)
    return next(directory.glob("table*"))


def measure_load_seconds(file: Path, row_count: int, warehouse: Path) -> float:
    """Return the seconds taken to load `file` into a temporary `warehouse`."""
    start_time = time.perf_counter()
    summary = ingestion.ingest_files(None, Warehouse.from_location(warehouse), [file], "stars")
    seconds = time.perf_counter() - start_time
    assert summary.manifest.rows == row_count
    shutil.rmtree(warehouse)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000, help="the row count of the smaller file")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run is reported")
    parser.add_argument("--formats", nargs="+", choices=table_formats.WRITERS, default=list(table_formats.WRITERS))
    parser.add_argument("--files", type=Path, help="keep the files here for the next run, as writing them is slow")
    args = parser.parse_args()

    row_counts = (args.rows, 10 * args.rows)
    results = []
    with tempfile.TemporaryDirectory() as directory:
        temporary_directory = Path(directory)
        for format_name in args.formats:
            files = {
                row_count: get_input_file(format_name, row_count, args.files or temporary_directory)
                for row_count in row_counts
            }
            small_seconds, large_seconds = (
                min(
                    measure_load_seconds(file, row_count, temporary_directory / "warehouse")
                    for _ in range(args.repeats)
                )
                for row_count, file in files.items()
            )
            results.append((format_name, small_seconds, large_seconds, large_seconds / small_seconds))
    headers = ("format", *(f"seconds for {row_count:,} rows" for row_count in row_counts), "ratio")
    print(tabulate(results, headers, "github", floatfmt=("", ".3f", ".3f", ".1f")))


if __name__ == "__main__":
    main()
