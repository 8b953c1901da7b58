"""Real servers on loopback: MinIO for S3, and Spark's master, workers and Connect server."""

import os
import re
import socket
import sysconfig
import time
import urllib.request
import venv
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pyspark

from starhouse.spark import jars

# The bucket that exists when MinIO starts.
BUCKET = "tests"
SPARK_HOME = Path(pyspark.__file__).parent
LOOPBACK_ENVIRONMENT = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "127.0.0.1"}
# How long a Spark daemon may take to become ready.
STARTUP_TIMEOUT_SECONDS = 180


def find_free_port() -> int:
    """Return a TCP port on loopback that is currently unused."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def kill_process_tree(process: psutil.Process) -> None:
    """Send SIGKILL to `process` and its descendants, and wait for `process` to exit."""
    with suppress(psutil.NoSuchProcess):
        for member in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


class MinioServer:
    """A MinIO process. `environment` sets the endpoint, region and credentials, so no client looks them up."""

    def __init__(self, data_directory: Path) -> None:
        (data_directory / BUCKET).mkdir(parents=True)
        self._data_directory, self._address = data_directory, f"127.0.0.1:{find_free_port()}"
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://{self._address}",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "a-key-for-tests",
            "AWS_SECRET_ACCESS_KEY": "a-secret-for-tests",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self) -> None:
        """Start the server, and block until it is healthy. A restart keeps the address and the data."""
        settings = {
            "MINIO_ROOT_USER": self.environment["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": self.environment["AWS_SECRET_ACCESS_KEY"],
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }
        command = ["minio", "server", "--quiet", "--address", self._address, str(self._data_directory)]
        with self._data_directory.with_suffix(".log").open("a") as log:
            self._process = psutil.Popen(command, env=os.environ | settings, stdout=log, stderr=log)
        while self._process.poll() is None:
            with suppress(OSError), urllib.request.urlopen(f"http://{self._address}/minio/health/cluster"):
                return
            time.sleep(0.1)
        raise RuntimeError(self._data_directory.with_suffix(".log").read_text())

    def stop(self) -> None:
        """Kill the server."""
        kill_process_tree(self._process)


@contextmanager
def run_minio(directory: Path) -> Iterator[MinioServer]:
    """Yield a running MinIO server that stores its data in `directory`."""
    (server := MinioServer(directory)).start()
    try:
        yield server
    finally:
        server.stop()


def create_isolated_python(directory: Path) -> Path:
    """Create a virtual environment in `directory`, and return its interpreter.

    It can import the installed libraries but not starhouse, because it ignores the .pth file of the editable install.
    """
    venv.create(directory, symlinks=True)
    next(directory.glob("lib/*/site-packages")).joinpath("libraries.pth").write_text(sysconfig.get_path("purelib"))
    return directory / "bin/python"


@contextmanager
def run_spark_daemon(
    log: Path, ready_pattern: str, command: Sequence[object], env: Mapping[str, str]
) -> Iterator[tuple[psutil.Process, str]]:
    """Run `command`, wait until `log` matches the regex `ready_pattern`, and yield the process and the match."""
    env = {key: value for key, value in os.environ.items() if not key.startswith(("PYTHONPATH", "PYSPARK"))} | dict(env)
    env |= LOOPBACK_ENVIRONMENT | {"SPARK_HOME": str(SPARK_HOME), "SPARK_SCALA_VERSION": "2.13"}
    with log.open("w") as output:
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=output, env=env, cwd=log.parent)
    try:
        deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
        while not (match := re.search(ready_pattern, log.read_text())):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(log.read_text())
            time.sleep(0.2)
        yield process, match[0]
    finally:
        kill_process_tree(process)


@contextmanager
def run_connect_server(directory: Path, wrapper: Sequence[object] = ()) -> Iterator[str]:
    """Yield the URL of a Spark Connect server with Delta and S3A, whose Python cannot import starhouse.

    `directory` receives its log and temporary files. `wrapper` is prepended to its command line.
    """
    directory.mkdir()
    conf = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": (port := find_free_port()),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.ui.enabled": "false",
        "spark.driver.memory": "3g",
        "spark.driver.extraClassPath": os.pathsep.join(map(str, jars.resolve_jars(with_s3=True))),
        "spark.driver.extraJavaOptions": f"-XX:TieredStopAtLevel=1 -Djava.io.tmpdir={directory}",
    }
    command = [*wrapper, SPARK_HOME / "bin/spark-submit", "--master", "local[2]"]
    command += [f"--conf={key}={value}" for key, value in conf.items()]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    env = {"PYSPARK_PYTHON": str(create_isolated_python(directory / "python"))}
    with run_spark_daemon(directory / "server.log", "Spark Connect server started", command, env):
        yield f"sc://127.0.0.1:{port}"
