"""Small runs, cold and warm, and queries in the shell; with --against, beside another install's `starhouse`.

The files are simulated cones of 14,000 stars, on seeds that no other benchmark or test uses, unless some are given.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import pexpect
from tabulate import tabulate

import starhouse
from benchmarks.processes import BIN_DIRECTORY, measure_command
from starhouse.simulation import catalogue

STAR_COUNT = 14_000
CONE = (40, 55, 2)  # right ascension, declination and radius, in degrees
SEEDS = (7001, 7002)
TYPING_SECONDS = 5  # before the first query
QUERIES = (
    "select name, n_members, distance_pc from second.star_clusters order by 2 desc;",
    "select floor(g_mag), count(*) from second.stars group by 1 order by 1;",
    "select name, avg(g_mag) from second.star_cluster_members group by 1;",
    "select count(*) from second.stars join second.star_cluster_members using (source_id);",
)


def time_cold_runs(program: Path, file: Path, warehouse: Path) -> dict[str, float]:
    run = [program, "run", file, "--warehouse", warehouse]
    return {
        "a default run": measure_command(run, cwd=file.parent).seconds,
        "the same again": measure_command(run, cwd=file.parent).seconds,
        "the search alone": measure_command(
            [*run, "--study", "alone", "--set", "steps=search"], cwd=file.parent
        ).seconds,
    }


def time_warm_search(files: list[Path], warehouse: Path) -> dict[str, float]:
    """Return the seconds taken by the second of two searches in this process."""
    assert starhouse.run(files[0], study="first", warehouse=warehouse, steps="search").report.exists()
    start_time = time.perf_counter()
    study = starhouse.run(files[1], study="second", warehouse=warehouse, steps="search")
    built = time.perf_counter()
    assert study.report.exists()
    return {"the search alone, warm": built - start_time, "that with its report": time.perf_counter() - start_time}


def time_shell_queries(warehouse: Path) -> list[float]:
    """Return the seconds taken by each of QUERIES, on its first execution."""
    env = os.environ | {"XDG_STATE_HOME": str(warehouse.parent)}  # for its history
    shell, seconds = (
        pexpect.spawn(str(BIN_DIRECTORY / "starhouse"), ["sql", "--warehouse", str(warehouse)], env=env),
        [],
    )
    shell.expect_exact("starhouse> ")
    time.sleep(TYPING_SECONDS)
    for query in QUERIES:
        start_time = time.perf_counter()
        shell.sendline(query)
        shell.expect_exact("-----")
        seconds.append(time.perf_counter() - start_time - shell.delaybeforesend)
        shell.expect_exact("starhouse> ")
    shell.sendeof()
    shell.wait()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=Path, nargs=2, help="the first only warms Spark")
    parser.add_argument("--against", type=Path, help="the path of another starhouse program")
    parser.add_argument("--repeats", type=int, default=3, help="of the cold runs, alternating; the median is reported")
    args = parser.parse_args()
    programs = [BIN_DIRECTORY / "starhouse", *([args.against.resolve()] if args.against else [])]
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        files = [file.resolve() for file in args.files or ()]
        for seed in () if files else SEEDS:
            files.append(directory / f"cone_{seed}.parquet")
            catalogue(STAR_COUNT, seed, cone=CONE).to_parquet(files[-1])
        repetitions = [
            [time_cold_runs(program, files[1], directory / f"{repetition}_{i}") for i, program in enumerate(programs)]
            for repetition in range(args.repeats)
        ]
        print(repetitions, file=sys.stderr)
        medians = {
            task: [statistics.median(repetition[i][task] for repetition in repetitions) for i in range(len(programs))]
            for task in repetitions[0][0]
        }
        for task, seconds in time_warm_search(files, directory / "warm").items():
            medians[task] = [seconds, *medians["the search alone"][1:]]
        queries = time_shell_queries(directory / "warm")
    rows = [[task, ours, *others, *(ours / other for other in others)] for task, (ours, *others) in medians.items()]
    print(tabulate(rows, ["", "seconds", "the other's, cold", "ratio"][: len(rows[0])], "github", ".2f"))
    print("\nqueries in the shell, seconds:", ", ".join(f"{seconds:.2f}" for seconds in queries))


if __name__ == "__main__":
    main()
