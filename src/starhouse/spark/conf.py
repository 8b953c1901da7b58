"""The Spark properties that every backend uses, and those that are set for each query."""

from dataclasses import dataclass
from pathlib import Path

from starhouse.spark.options import StartOptions, is_small_input
from starhouse.storage import aws

USE_UNIX_SOCKETS_PROPERTY = "spark.python.unix.domain.socket.enabled"
SOCKET_DIRECTORY_PROPERTY = "spark.python.unix.domain.socket.dir"
DEFAULT_SOCKET_DIRECTORY = Path("/tmp")
THREAD_COUNT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
BYTES_PER_SHUFFLE_PARTITION = 64 << 20

COMMON_CONF = {
    "spark.app.name": "starhouse",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.sources.default": "delta",
    "spark.sql.filesourceTableRelationCacheSize": "0",  # one thread's session would not see another replace a table
    "spark.sql.ansi.enabled": "true",
    "spark.sql.analyzer.maxIterations": "500",  # each CTE of a long chain takes at least one iteration
    "spark.sql.broadcastTimeout": "-1",
    "spark.sql.codegen.maxFields": "400",  # the moments of 20 features already exceed the default
    "spark.sql.codegen.cache.maxEntries": "5000",  # one run generates several times the default of 100 classes
    "spark.sql.files.maxPartitionBytes": "256m",  # else a table of 300 MB is three tasks for two cores
    "spark.sql.adaptive.maxShuffledHashJoinLocalMapThreshold": "128m",  # join without sorting up to this size
    # Arrow reads the default encoding, INT96, as nanoseconds, which overflow outside the years 1677 to 2262.
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.variable.substitute": "false",  # else ${...} in a user's string is expanded
    "spark.sql.execution.arrow.pyspark.enabled": "true",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "65536",
    "spark.sql.execution.arrow.maxBytesPerBatch": "64m",
    # Over loopback TCP, a worker and the JVM that have filled each other's buffers can deadlock.
    USE_UNIX_SOCKETS_PROPERTY: "true",
    SOCKET_DIRECTORY_PROPERTY: str(DEFAULT_SOCKET_DIRECTORY),
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.databricks.delta.writeChecksumFile.enabled": "false",
    "spark.databricks.delta.allFilesInCrc.enabled": "false",
    "spark.databricks.delta.snapshotPartitions": "1",  # the transaction logs are short
    # Hadoop's default file system would write a .crc file beside every file.
    "spark.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "spark.hadoop.fs.AbstractFileSystem.file.impl": "org.apache.hadoop.fs.local.RawLocalFs",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    **{f"spark.executorEnv.{name}": "1" for name in THREAD_COUNT_VARIABLES},
}
S3A_CONF = {
    "fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",  # for s3:// URLs in a user's sources
    "fs.s3a.fast.upload.buffer": "array",  # the disk buffer needs the local file system that writes .crc files
    "fs.s3a.multipart.size": "16M",  # keeps those in-memory buffers small
    # Spark passes the driver's keys to the first two providers. The last resolves profiles, roles and single sign-on.
    "fs.s3a.aws.credentials.provider": (
        "org.apache.hadoop.fs.s3a.TemporaryAWSCredentialsProvider,"
        "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider,"
        "software.amazon.awssdk.auth.credentials.DefaultCredentialsProvider"
    ),
}


@dataclass(frozen=True)
class QueryHints:
    """What is known about one of starhouse's own queries. A model declares these under `config.meta`."""

    # The query does so much work for each input row that code generation pays even on a small input.
    multiplies_rows: bool = False


def build_session_conf(options: StartOptions) -> dict[str, str]:
    """Return the Spark properties to start a session with, on any backend."""
    hadoop_conf = S3A_CONF | aws.get_hadoop_options() if options.uses_s3 else {}
    return COMMON_CONF | {f"spark.hadoop.{key}": value for key, value in hadoop_conf.items()} | dict(options.extra_conf)


def build_query_conf(
    input_bytes: int, core_count: int, hints: QueryHints | None, is_small_study: bool
) -> dict[str, str | int | bool]:
    """Return the planner's properties for a query that reads `input_bytes` on disk.

    `hints` is None for a user's query. `is_small_study` says that Spark was started for a small input.
    """
    is_small = is_small_input(input_bytes)
    # In a small study, compiling an expression takes longer than interpreting it.
    is_interpreted = hints is not None and is_small and is_small_study and not hints.multiplies_rows
    hints = hints or QueryHints()
    partition_count = min(core_count, 2) if is_small else core_count + input_bytes // BYTES_PER_SHUFFLE_PARTITION
    return {
        "spark.sql.shuffle.partitions": partition_count,
        "spark.sql.adaptive.enabled": not is_small,
        "spark.sql.codegen.wholeStage": hints.multiplies_rows or not is_small,
        "spark.sql.codegen.factoryMode": "NO_CODEGEN" if is_interpreted else "FALLBACK",
    }
