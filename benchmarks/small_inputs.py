"""A default run on a small file, against dbt-spark on stock settings building a plain chain of as many Delta tables.

The chain does no work but to copy the file's rows from each table to the next. It is handed Delta's JARs ready, and
Spark's in-memory catalog, so it pays for no download and no metastore.
"""

import argparse
import os
import tempfile
from pathlib import Path

import yaml
from deltalake import DeltaTable
from tabulate import tabulate

from benchmarks.processes import BIN_DIRECTORY, ResourceUsage, measure_command, measure_starhouse
from benchmarks.search_tools import add_shared_argument
from starhouse.spark.jars import resolve_jars
from starhouse.storage.warehouse import Warehouse


def measure_default_dbt_chain(directory: Path, source: Path, length: int) -> ResourceUsage:
    (directory / "models").mkdir(parents=True)
    for index in range(length):
        parent = f"{{{{ ref('m{index - 1}') }}}}" if index else f"delta.`{source}`"
        (directory / f"models/m{index}.sql").write_text(
            f"select source_id, ra, dec, parallax, pmra, pmdec from {parent}"
        )
    project = {"name": "chain", "profile": "chain", "models": {"+materialized": "table", "+file_format": "delta"}}
    catalog = {"server_side_parameters": {"spark.sql.catalogImplementation": "in-memory"}}
    target = {"type": "spark", "method": "session", "host": "localhost", "schema": "chain", **catalog}
    (directory / "dbt_project.yml").write_text(yaml.dump(project | {"flags": {"send_anonymous_usage_stats": False}}))
    (directory / "profiles.yml").write_text(yaml.dump({"chain": {"target": "local", "outputs": {"local": target}}}))
    conf = {
        "spark.driver.extraClassPath": os.pathsep.join(map(str, resolve_jars())),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    }
    (directory / "spark-defaults.conf").write_text("".join(f"{key} {value}\n" for key, value in conf.items()))
    env = os.environ | {"SPARK_CONF_DIR": str(directory), "SPARK_LOCAL_IP": "127.0.0.1"}
    return measure_command([BIN_DIRECTORY / "dbt", "run"], cwd=directory, env=env)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", help="a Gaia file of about 14,000 stars; by default, Blanco 1's")
    add_shared_argument(parser)
    args = parser.parse_args()
    file = args.file or args.shared / "data/formats/blanco1_dr2.csv"
    with tempfile.TemporaryDirectory() as directory:
        warehouse = Warehouse.from_location(Path(directory, "warehouse"))
        run = ("run", file, "--study", "small", "--warehouse", warehouse.root)
        costs = {
            "`starhouse run`": measure_starhouse(*run),
            "the same again": measure_starhouse(*run),
            "with another vote": measure_starhouse(*run, vote="borda"),
        }
        runs = DeltaTable(str(warehouse.get_table_path("ledger", "study_runs"))).to_pandas().sort_values("finished_at")
        written = [len(yaml.safe_load(tables)) for tables in runs.rebuilt_tables]
        chain = measure_default_dbt_chain(
            Path(directory, "chain"), Path(str(warehouse.get_table_path("raw", "small"))), written[0]
        )
    costs["stock dbt-spark, a plain chain"] = chain
    rows = [
        [name, tables, cost.seconds, f"{cost.seconds / chain.seconds:.0%}"]
        for (name, cost), tables in zip(costs.items(), [*written, written[0]], strict=True)
    ]
    print(tabulate(rows, ["", "tables written", "seconds", "of the chain's"], "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
