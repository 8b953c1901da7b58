"""The default backend: the driver and the executors share one JVM on this machine."""

import sys
import tempfile
from pathlib import Path

from starhouse.process import SCRATCH_DIRECTORIES
from starhouse.spark.backends.driver import LocalDriverBackend
from starhouse.spark.conf import DEFAULT_SOCKET_DIRECTORY, SOCKET_DIRECTORY_PROPERTY, USE_UNIX_SOCKETS_PROPERTY
from starhouse.spark.options import StartOptions

# The path of a Unix socket has at most 104 bytes, and its file name takes the rest.
MAX_SOCKET_DIRECTORY_BYTES = 61
# A first query spends seconds loading classes. This one loads those of the planner, a shuffle and Parquet.
WARM_UP_QUERY = "select id, sum(id) over (partition by id % 2) as total from range(2)"

EMBEDDED_CONF = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.authenticate": "true",  # other users of the machine can connect to loopback
    "spark.network.timeout": "1d",  # a laptop may be suspended
    # Each sort, join and broadcast first zeroes one such buffer. The defaults are 64 MB and 4 MB.
    "spark.buffer.pageSize": "4m",
    "spark.broadcast.blockSize": "256k",
    "spark.python.daemon.module": "starhouse.spark.daemon",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "4",
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "10000",
    "spark.sql.ui.explainMode": "simple",
    "spark.sql.maxPlanStringLength": "4096",
}


class EmbeddedBackend(LocalDriverBackend):
    """Runs Spark in local mode, on the cores of `StartOptions.resources`."""

    def run_warm_up_query(self) -> None:
        with tempfile.TemporaryDirectory(dir=self._session.conf.get("spark.local.dir")) as directory:
            self._session.sql(WARM_UP_QUERY).write.parquet(directory, mode="overwrite")

    def _build_executor_conf(self, options: StartOptions, jars: list[Path], scratch_directory: Path) -> dict[str, str]:
        conf = EMBEDDED_CONF | {
            "spark.master": f"local[{options.resources.cores}]",
            "spark.local.dir": str(scratch_directory),
        }
        if options.extra_conf.get(USE_UNIX_SOCKETS_PROPERTY) != "false":
            socket_directory = scratch_directory
            if len(bytes(socket_directory)) > MAX_SOCKET_DIRECTORY_BYTES:
                socket_directory = SCRATCH_DIRECTORIES.create_directory(DEFAULT_SOCKET_DIRECTORY)
            conf[SOCKET_DIRECTORY_PROPERTY] = str(socket_directory)
        return conf

    def _get_launch_environment(self) -> dict[str, str | None]:
        # The JARs of another installation in SPARK_HOME would not match this pyspark.
        return {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_HOME": None}

    def _stop_session(self) -> None:
        if server := self._session.sparkContext._accumulatorServer:
            server.handle_error = lambda *_: None  # type: ignore[method-assign]  # it would print the lost connection
