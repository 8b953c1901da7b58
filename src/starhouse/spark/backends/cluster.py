"""The backend whose driver runs on this machine and whose executors run under a Spark master."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from pyspark.sql import SparkSession

from starhouse.spark.backends.driver import LocalDriverBackend
from starhouse.spark.backends.packaging import archive_packages
from starhouse.spark.options import StartOptions
from starhouse.spark.target import get_master_url
from starhouse.storage import aws
from starhouse_udfs.errors import ConfigurationError


class ClusterBackend(LocalDriverBackend):
    """Submits to the master in STARHOUSE_MASTER, and sends the JARs and starhouse's code to its executors."""

    def start_session(self, options: StartOptions, scratch_directory: Path) -> SparkSession:
        session = super().start_session(options, scratch_directory)
        for archive in archive_packages(scratch_directory):
            session.sparkContext.addPyFile(archive)
        return session

    def run_warm_up_query(self) -> None:
        return None  # the executors cannot write to this machine's scratch directory

    def _build_executor_conf(self, options: StartOptions, jars: list[Path], scratch_directory: Path) -> dict[str, str]:
        if not (master_url := get_master_url()):
            raise ConfigurationError(
                "The cluster target needs a Spark master; set STARHOUSE_MASTER, e.g. spark://host:7077."
            )
        return {"spark.master": master_url, "spark.jars": ",".join(jar.as_uri() for jar in jars)}

    def _get_launch_environment(self) -> dict[str, str | None]:
        return {"PYSPARK_PYTHON": os.environ.get("PYSPARK_PYTHON", sys.executable)}

    def _get_executor_secrets(self, options: StartOptions) -> Mapping[str, str]:
        return aws.get_worker_environment() if options.uses_s3 else {}  # the Python workers access S3 too

    def _stop_session(self) -> None:
        self._session.stop()
