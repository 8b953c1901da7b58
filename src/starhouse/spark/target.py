"""Select where Spark runs. This module does not import pyspark, so commands that need no JVM stay fast."""

import os
from enum import Enum

CONNECT_SCHEME = "sc://"


class Target(Enum):
    """Where the driver and the executors run."""

    EMBEDDED = "embedded"  # both in a JVM that this process starts
    CLUSTER = "cluster"  # the driver in such a JVM, and the executors under a Spark master
    CONNECT = "connect"  # both behind a Spark Connect server


def get_master_url() -> str:
    """Return STARHOUSE_MASTER, the URL of a Spark master or of a Spark Connect server; empty if it is unset."""
    return os.environ.get("STARHOUSE_MASTER", "")


def resolve_target(cluster_mode: bool = False) -> Target:
    """Return the target that STARHOUSE_TARGET and STARHOUSE_MASTER select.

    `cluster_mode`, from a dbt profile, has the effect of STARHOUSE_TARGET=cluster.
    """
    name = "cluster" if cluster_mode else os.environ.get("STARHOUSE_TARGET")
    if name != "local" and get_master_url().startswith(CONNECT_SCHEME):
        return Target.CONNECT
    return Target.CLUSTER if name == "cluster" else Target.EMBEDDED
