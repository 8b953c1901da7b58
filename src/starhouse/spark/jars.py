"""The JARs for Delta and S3. They are downloaded once into the user's cache, so that later runs work offline."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from starhouse.console import print_status
from starhouse.process import silence_loggers
from starhouse_udfs.errors import ServiceUnavailableError, SetupError

MAVEN_CENTRAL = "https://repo1.maven.org/maven2"
# What delta-spark needs beyond Spark's own JARs, with SHA-256 sums. These move with the pin in pyproject.toml.
DELTA_JARS = {
    "io.delta:delta-spark_4.3_2.13:4.5.0": "2b764b00df8992ed9443aa7bd2a22c8de3ac09678ffa5b64875fa5f7fbbe8f14",
    "io.delta:delta-storage:4.5.0": "995fb0ddb2b4bcbde287abe5094d75fb460df5b3e343e2a7bb2accd6b838a25e",
    "io.delta:delta-kernel-api:4.5.0": "d691474c217718b14bcfcbd9c9dea93fea5f42dff8b660db9a523dcff5c9488f",
    "io.delta:delta-kernel-defaults:4.5.0": "bce0b1bd18f23084608814d0ad899abc1d8665a31e878796d12339a486c05514",
    "io.delta:delta-kernel-unitycatalog:4.5.0": "0ac854e2f09da48419b2852c56cd850fa70d8776fd45693b8174a95eb79f8044",
    "io.unitycatalog:unitycatalog-client:0.8.0": "c1a4f5b4446807c11be78f2da6ac73d6592d834d25a07f73643922b9dd027724",
    "io.unitycatalog:unitycatalog-hadoop:0.8.0": "a4d1a4198f81023fd9947e7ed021c75ba6a1145d6829ab03cc1b92eba56ded9d",
}
# Hadoop's S3A, in the version of the Hadoop in pyspark, and its dependencies. The AWS SDK is newer than the one that
# S3A was built with, 2.35.4, which cannot read an `aws login` profile.
S3_JARS = {
    "org.apache.hadoop:hadoop-aws:3.5.0": "66bd9eefb938b1a1657487324b63c13df2d8b17164a1dd24e0ef37b905bc5baa",
    "software.amazon.s3.analyticsaccelerator:analyticsaccelerator-s3:1.3.1": (
        "4959a9747cbb479c73c3ffbcd479bee5b014f8b2880994585a8693fb9d24675e"
    ),
    "software.amazon.awssdk:bundle:2.61.10": "bdb198eb4202cc72a9b7cc3e725513041abb848aa2b7933c5c248c91bb8a1fd0",
}


def get_cache_directory() -> Path:
    """Return starhouse's directory in the user's cache."""
    return user_cache_path("starhouse")


def resolve_jars(jar_directory: Path | None = None, with_s3: bool = False) -> list[Path]:
    """Return the JARs in `jar_directory` or, if that is None, those in the cache, downloading any that are missing."""
    if jar_directory is None:
        checksums = DELTA_JARS | S3_JARS if with_s3 else DELTA_JARS
        return [_fetch_jar(coordinates, sha256) for coordinates, sha256 in checksums.items()]
    for artifact in ("delta-spark", "hadoop-aws") if with_s3 else ("delta-spark",):
        if not any(jar_directory.glob(f"*{artifact}*.jar")):
            raise SetupError(
                f"{jar_directory} holds no {artifact} JAR; copy in those of {get_cache_directory() / 'jars'}."
            )
    return sorted(jar_directory.glob("*.jar"))


def _fetch_jar(coordinates: str, sha256: str) -> Path:
    """Return the cached JAR with the Maven `coordinates`, first downloading it and verifying `sha256` if necessary."""
    group, artifact, version = coordinates.split(":")
    jar = get_cache_directory() / "jars" / f"{artifact}-{version}.jar"
    if jar.exists():  # pooch would hash it again on every run, and the AWS bundle is over 700 MB
        return jar
    import pooch
    import requests

    print_status(f"Fetching {jar.name}")
    repository = os.environ.get("STARHOUSE_MAVEN", MAVEN_CENTRAL).rstrip("/")
    url = f"{repository}/{group.replace('.', '/')}/{artifact}/{version}/{jar.name}"
    remedy = "connect once, name a mirror in STARHOUSE_MAVEN, or name a directory of the JARs in STARHOUSE_JARS."
    try:
        with silence_loggers([pooch.get_logger()]):
            return Path(pooch.retrieve(url, f"sha256:{sha256}", jar.name, jar.parent))
    except requests.RequestException as error:
        cause = type(error).__name__
        raise ServiceUnavailableError(f"Spark's JARs cannot be fetched ({url}: {cause}); {remedy}") from error
    except ValueError as error:
        raise SetupError(f"{url} does not have the expected checksum; {remedy}") from error
