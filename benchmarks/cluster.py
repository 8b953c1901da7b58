"""A standalone master with two workers, and a Spark Connect server, against a local run. All are on loopback.

The warehouse is on MinIO. The workers and the server cannot import starhouse, and the driver's directory is hidden from
them by a mount of their own. One worker is killed while the models are fitted.
"""

import argparse
import os
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
from tabulate import tabulate

from benchmarks.processes import measure_starhouse
from starhouse.storage.warehouse import Warehouse
from tests.support import marts, servers

TOLERANCE = 1e-6  # the search's kernels sum in float32
DAEMON_ENVIRONMENT = {"SPARK_DAEMON_JAVA_OPTS": "-Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1"}


def build_hiding_prefix(directory: Path) -> list[object]:
    """Return the prefix that runs a command in a mount namespace in which `directory` is empty."""
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', directory]


@contextmanager
def run_standalone_cluster(directory: Path, hidden: Path) -> Iterator[tuple[str, psutil.Process]]:
    """Start a master and two workers, and yield the master's URL and one worker."""
    with ExitStack() as daemons:

        def start_daemon(log: str, ready_pattern: str, role: str, *arguments: object) -> tuple[psutil.Process, str]:
            command = [
                servers.SPARK_HOME / "bin/spark-class",
                f"org.apache.spark.deploy.{role.lower()}.{role}",
                *arguments,
            ]
            command += ["--host", "127.0.0.1", "--port", "0", "--webui-port", "0"]
            return daemons.enter_context(
                servers.run_spark_daemon(
                    directory / log, ready_pattern, [*build_hiding_prefix(hidden), *command], DAEMON_ENVIRONMENT
                )
            )

        _, master = start_daemon("master.log", r"spark://127\.0\.0\.1:\d+", "Master")
        for index in range(2):
            arguments = (master, "--cores", 1, "--memory", "3g", "--work-dir", directory / f"work{index}")
            worker, _ = start_daemon(f"{index}.log", "registered with", "Worker", *arguments)
        yield master, worker


def kill_while_fitting(worker: psutil.Process, warehouse: Warehouse, killed: threading.Event) -> None:
    while not (warehouse.get_staging_directory("study") / "int_partition__points.folder").exists():
        time.sleep(0.5)
    time.sleep(5)
    if warehouse.get_staging_directory("study").exists():
        servers.kill_process_tree(worker)
        killed.set()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, servers.run_minio(Path(name, "s3")) as s3:
        directory, driver, killed = Path(name), Path(name, "driver"), threading.Event()
        driver.mkdir()
        os.environ |= s3.environment
        local = Warehouse.from_location(driver / "local")
        remote_warehouses = {
            backend: Warehouse.from_location(f"s3://{servers.BUCKET}/{backend}")
            for backend in ("standalone", "connect")
        }
        measure_starhouse("simulate", driver / "sky.parquet", "--stars", args.rows, "--seed", 3)

        def time_run(warehouse: Warehouse, **variables: str) -> float:
            env = os.environ | servers.LOOPBACK_ENVIRONMENT | {"TMPDIR": str(driver)} | variables
            arguments = ("run", driver / "sky.parquet", "--study", "study", "--warehouse", warehouse.root)
            return measure_starhouse(*arguments, env=env).seconds

        with run_standalone_cluster(directory, driver) as (master, worker):
            (driver / "spark-defaults.conf").write_text("spark.executor.memory 3g\nspark.driver.host 127.0.0.1\n")
            python = str(servers.create_isolated_python(directory / "python"))
            kill_arguments = (worker, remote_warehouses["standalone"], killed)
            threading.Thread(target=kill_while_fitting, args=kill_arguments, daemon=True).start()
            cluster = {"STARHOUSE_TARGET": "cluster", "STARHOUSE_MASTER": master, "SPARK_CONF_DIR": str(driver)}
            seconds = {"standalone": time_run(remote_warehouses["standalone"], PYSPARK_PYTHON=python, **cluster)}
        with servers.run_connect_server(directory / "server", build_hiding_prefix(driver)) as url:
            seconds["connect"] = time_run(remote_warehouses["connect"], STARHOUSE_MASTER=url)
        seconds["local"] = time_run(local)
        differences = {
            backend: marts.compare_marts("study", local, warehouse) for backend, warehouse in remote_warehouses.items()
        }

    print(
        ", ".join(f"{backend}: {value:.0f} s" for backend, value in seconds.items()),
        f"Worker killed: {killed.is_set()}\n",
    )
    rows = [[mart, *(by_mart[mart] for by_mart in differences.values())] for mart in differences["connect"]]
    print(tabulate(rows, ["largest relative difference", *differences], "github", floatfmt=".0e"))
    sys.exit(not killed.is_set() or any(max(by_mart.values()) > TOLERANCE for by_mart in differences.values()))


if __name__ == "__main__":
    main()
