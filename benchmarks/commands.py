"""Time and peak memory of every command and branch, on simulated stars, with the driver held to 4 GB.

`fetch` is left out, since its time is the archive's.
"""

import argparse
import os
import re
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from deltalake import DeltaTable
from pyhive import hive
from tabulate import tabulate

from benchmarks.processes import BIN_DIRECTORY, ResourceUsage, measure_command, measure_starhouse
from starhouse.config.project import get_project_directory
from starhouse.storage import files
from starhouse.storage.files import get_size_bytes
from starhouse.storage.warehouse import Warehouse
from tests.support.isochrone_files import format_parsec_file

QUERY = "select cluster_id, count(*) from sky.cluster_members group by 1"


def query_server(server: subprocess.Popen[str]) -> None:
    assert server.stdout
    port = next(found[1] for line in server.stdout if (found := re.search(r"jdbc:.*:(\d+)", line)))
    login = {"username": "starhouse", "password": os.environ["STARHOUSE_PASSWORD"], "auth": "CUSTOM"}
    with hive.connect("127.0.0.1", int(port), **login) as connection, connection.cursor() as cursor:
        cursor.execute(QUERY)
        cursor.fetchall()


def measure_settings_and_tools(sky: Path, directory: Path) -> Iterator[tuple[str, ResourceUsage]]:
    """Yield the name and cost of each setting and command that starts from the studies `partition` and `search`."""
    yield (
        "run, partition again with k",
        measure_starhouse("run", study="partition", dataset="sky", steps="partition", k=4),
    )
    plain = "select parallax, pmra, pmdec, phot_g_mean_mag, bp_rp from raw.sky"
    yield "run, a plain table by input_query", measure_starhouse("run", study="plain", input_query=plain)
    yield "assign", measure_starhouse("assign", sky, "--study", "plain", "--out", directory / "assigned.parquet")
    search: dict[str, Any] = {"study": "search", "dataset": "sky", "steps": "search"}
    first = DeltaTable(directory / "warehouse/search.db/star_clusters").to_pandas().nsmallest(1, "cluster_id").iloc[0]
    yield (
        "run, search again with search_target",
        measure_starhouse("run", search_target=f"[{first.ra_deg}, {first.dec_deg}]", **search),
    )
    (isochrones := directory / "parsec.dat").write_text(
        format_parsec_file(np.arange(6.6, 10.1, 0.05), [-0.4, -0.2, 0, 0.2])
    )
    custom_settings: dict[str, Any] = {"where": "parallax > 0.5", "parallax_zero_point": 0, "isochrones": isochrones}
    yield (
        "run, search with where, parallax_zero_point and isochrones",
        measure_starhouse("run", **custom_settings, **search),
    )
    yield "run, search with cluster_column", measure_starhouse("run", cluster_column="true_cluster", **search)
    for name in ("clusters.tex", "clusters.mrt"):
        yield f"export {name}", measure_starhouse("export", "search.star_clusters", directory / name)
    yield "init", measure_starhouse("init", project := directory / "project")
    (project / "models/plain.sql").write_text(plain)
    from_model = [BIN_DIRECTORY / "starhouse", "run", "--study", "modelled", "--set", "input_model=plain"]
    yield "run, that table by input_model", measure_command(from_model, cwd=project)


def measure_commands(n_rows: int, directory: Path, run_only: bool) -> Iterator[tuple[str, ResourceUsage]]:
    warehouse, sky = Warehouse.from_location(directory / "warehouse"), directory / "sky.parquet"
    os.environ |= {"STARHOUSE_WAREHOUSE": str(warehouse.root), "STARHOUSE_MEMORY": "4g"}
    os.environ["STARHOUSE_PASSWORD"] = secrets.token_hex()
    yield "simulate", measure_starhouse("simulate", sky, "--stars", n_rows, "--seed", 2)
    yield "run, both branches, from the file", measure_starhouse("run", sky)
    for schema in ("raw", "sky"):
        print(f"{schema}.db holds {get_size_bytes(warehouse.get_schema_path(schema)) / 1e6:,.0f} MB", file=sys.stderr)
    if run_only:
        return
    dbt = [
        BIN_DIRECTORY / "dbt",
        "run",
        "--vars",
        "study: sky",
        "--target-path",
        directory / "target",
        "--log-path",
        directory,
    ]
    yield "dbt run, nothing changed", measure_command(dbt, cwd=get_project_directory())
    yield "load", measure_starhouse("load", sky, "--dataset", "again")
    yield "sql", measure_starhouse("sql", QUERY)
    yield "export", measure_starhouse("export", "sky.stars", directory / "stars.fits")
    files.remove_path(warehouse.get_work_directory("sky") / "report")  # the figures that it would reuse
    yield "report", measure_starhouse("report", "sky")
    serve = [BIN_DIRECTORY / "starhouse", "serve", "--port", 0]
    yield "serve, to its first answer", measure_command(serve, query_server, stdout=subprocess.PIPE, text=True)
    yield "run, partition", measure_starhouse("run", study="partition", dataset="sky", steps="partition")
    yield "run, search", measure_starhouse("run", study="search", dataset="sky", steps="search")
    yield from measure_settings_and_tools(sky, directory)
    labelled = directory / "labelled.parquet"
    measure_starhouse("simulate", labelled, "--stars", n_rows, "--seed", 2, "--clusters", 5)
    labels: dict[str, Any] = {"label_column": "true_cluster", "unlisted_label": "field", "label_g_limit": 17}
    yield "run, classify, from the file", measure_starhouse("run", labelled, steps="classify", **labels)
    yield "run, bandwidth", measure_starhouse("run", "--config", "markov_fluid", trace_jumps=n_rows)
    yield "clean", measure_starhouse("clean")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[14_000, 1_000_000])
    parser.add_argument("--run-only", action="store_true", help="time only a default run")
    args = parser.parse_args()
    table: dict[str, list[float]] = {}
    for n_rows in args.rows:
        with tempfile.TemporaryDirectory() as directory:
            for name, cost in measure_commands(n_rows, Path(directory), args.run_only):
                print(name, cost, file=sys.stderr)
                table.setdefault(name, []).extend([cost.seconds, cost.peak_mb / 1024])
    headers = ["command", *(f"{n_rows:,} rows: {unit}" for n_rows in args.rows for unit in ("s", "GB"))]
    print(tabulate([[name, *values] for name, values in table.items()], headers, "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
