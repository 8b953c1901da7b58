"""Time a load of bulk CSV into Delta against astropy only reading it, then load more rows to compare peak memory.

Each measurement covers a whole process. astropy reads the files sequentially and discards each table.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

from benchmarks import bulk_files
from benchmarks.processes import ResourceUsage, measure_command, measure_starhouse
from starhouse import ingestion
from starhouse.storage.warehouse import Warehouse

# The arguments of `Table.read` for each astropy reader.
ASTROPY_READERS = {
    "pyarrow.csv": "format='pyarrow.csv', comment='#', null_values=['null']",
    "ecsv-pyarrow": "format='ecsv', engine='pyarrow', null_values=['null']",
    "ascii.ecsv": "format='ascii.ecsv', fill_values=('null', '0')",
    "pandas.csv": "format='pandas.csv', comment='#', na_values=['null']",
}


def measure_load(files: list[Path], directory: Path) -> tuple[int, ResourceUsage]:
    """Load `files` into a temporary warehouse at `directory`, and return the row count and the resource usage."""
    usage = measure_starhouse("load", *files, "--dataset", "bulk", "--warehouse", directory)
    manifest = ingestion.read_manifest(Warehouse.from_location(directory), "bulk")
    assert manifest is not None
    shutil.rmtree(directory)
    return manifest.rows, usage


def measure_astropy_read(files: list[Path], options: str, row_count: int) -> ResourceUsage:
    """Return the resource usage of a process that reads `files` with the `Table.read` arguments `options`."""
    count_expression = f"sum(len(Table.read(file, {options})) for file in sys.argv[1:])"
    code = f"import sys; from astropy.table import Table; assert {count_expression} == {row_count}"
    return measure_command([sys.executable, "-W", "ignore", "-c", code, *files])


def generate_files(directory: Path, row_count: int, column_count: int) -> list[Path]:
    """Write simulated bulk files to `directory`, and return their paths."""
    bulk_files.write_files(directory, row_count, column_count)
    return sorted(directory.iterdir())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--columns", type=int, default=152, help="DR3's gaia_source has 152")
    parser.add_argument(
        "--readers", nargs="*", choices=ASTROPY_READERS, default=["ecsv-pyarrow"], help="the default is the fastest"
    )
    parser.add_argument("--repeats", type=int, default=2, help="the fastest is reported")
    parser.add_argument("--times", type=int, default=10, help="then load this many times the rows; 0 to skip")
    parser.add_argument("--scratch", type=Path, help="needs about 12 bytes per cell of the largest load")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=args.scratch) as temporary_directory:
        files = generate_files(Path(temporary_directory, "files"), args.rows, args.columns)
        row_count, starhouse_usage = min(
            measure_load(files, Path(temporary_directory, "warehouse")) for _ in range(args.repeats)
        )
        results = [("starhouse load", row_count, starhouse_usage)]
        for name in args.readers:
            best_usage = min(measure_astropy_read(files, ASTROPY_READERS[name], row_count) for _ in range(args.repeats))
            results.append((f"astropy, {name}", row_count, best_usage))
        shutil.rmtree(files[0].parent)
        if args.times:
            files = generate_files(Path(temporary_directory, "files"), args.times * args.rows, args.columns)
            results.append(("starhouse load", *measure_load(files, Path(temporary_directory, "warehouse"))))

    table = [
        (name, loaded_row_count, *usage, usage.seconds / loaded_row_count * row_count / starhouse_usage.seconds)
        for name, loaded_row_count, usage in results
    ]
    headers = (f"{args.columns} columns", "rows", "seconds", "peak MB", "time per row, relative")
    print(tabulate(table, headers, "github", floatfmt=("", "", ".1f", ".0f", ".2f"), intfmt=","))


if __name__ == "__main__":
    main()
