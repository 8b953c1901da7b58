"""Find Java and launch the driver's JVM."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyspark
from pyspark import SparkConf
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway

from starhouse.console import is_debug_enabled
from starhouse.spark import class_archive
from starhouse_udfs.errors import SetupError

JAVA_VERSION = 25  # the newest that Spark supports
CLASS_PATH_PROPERTY = "spark.driver.extraClassPath"
LOG4J_PROPERTIES = Path(__file__).with_name("log4j2.properties")
MAX_QUOTED_LOG_CHARACTERS = 300
# On a small input most code runs a few times, and the optimising compiler would only occupy a core.
SMALL_INPUT_JIT_OPTIONS = ("-XX:TieredStopAtLevel=1",)


def find_java() -> Path:
    """Return the `java` executable that spark-submit will use. Raise SetupError unless it is JAVA_VERSION."""
    java_home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=Path(java_home, "bin") if java_home else None)
    if java is None:
        searched = f"in JAVA_HOME ({java_home})" if java_home else "on the PATH"
        raise SetupError(
            f"There is no Java {searched}; install Java {JAVA_VERSION} (a JRE is enough), or set JAVA_HOME."
        )
    java_path = Path(java).resolve()
    release_file = java_path.parent.parent / "release"
    version = re.search(r'JAVA_VERSION="(?:1\.)?(\d+)', release_file.read_text()) if release_file.exists() else None
    if version and int(version[1]) != JAVA_VERSION:
        raise SetupError(f"{java} is Java {version[1]}; point JAVA_HOME at Java {JAVA_VERSION}.")
    return java_path


def launch_jvm(
    java: Path,
    conf: dict[str, str],
    jars: Sequence[Path],
    scratch_directory: Path,
    is_small_input: bool,
    inherited_descriptors: Sequence[int],
) -> Any:
    """Start a JVM with the Spark properties `conf` and with `jars` on its class path, and return its py4j gateway.

    Its temporary files and its log go to `scratch_directory`. `is_small_input` selects the JIT options.
    """
    options = [
        f"-Djava.io.tmpdir={scratch_directory}",
        f"-Dderby.system.home={scratch_directory}",
        f"-Dlog4j2.configurationFile={LOG4J_PROPERTIES.as_uri()}",
        "-XX:-UsePerfData",
        "-XX:+UseParallelGC",
        "-XX:MetaspaceSize=512m",
        "-XX:ReservedCodeCacheSize=256m",
        "-XX:-DontCompileHugeMethods",  # the code that Spark generates for a wide table
        *(["-XX:+UseTransparentHugePages"] if sys.platform == "linux" else []),
        *(SMALL_INPUT_JIT_OPTIONS if is_small_input else ()),
    ]
    class_path = [*jars, Path(os.environ.get("SPARK_HOME") or pyspark.__path__[0], "jars", "*")]
    options += class_archive.build_jvm_options(java, class_path, scratch_directory)
    conf = conf | {
        "spark.driver.extraJavaOptions": shlex.join(options),
        CLASS_PATH_PROPERTY: os.pathsep.join(map(str, [*class_path, *filter(None, [conf.get(CLASS_PATH_PROPERTY)])])),
    }
    log_file = scratch_directory / "spark.log"
    with log_file.open("w") as log:
        popen_arguments = {
            "stdout": sys.__stderr__ if is_debug_enabled() else log,
            "stderr": subprocess.STDOUT,
            "pass_fds": inherited_descriptors,
        }
        try:
            return launch_gateway(SparkConf(loadDefaults=False).setAll(list(conf.items())), popen_arguments)
        except PySparkRuntimeError as error:
            output = " ".join(log_file.read_text().split())[:MAX_QUOTED_LOG_CHARACTERS]
            raise SetupError(
                f"Java did not start ({output}); check that it is Java {JAVA_VERSION}, and the `memory` setting."
            ) from error
