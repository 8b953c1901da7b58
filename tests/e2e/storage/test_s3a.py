"""Hadoop's S3A connector works with the options that starhouse gives it."""

import os
import subprocess
from datetime import timedelta

from starhouse.spark import jars, jvm
from starhouse.spark.conf import S3A_CONF
from starhouse.storage import aws, files
from starhouse.storage.locations import to_spark_uri
from tests.support import aws_fixtures, servers

isolated_settings = aws_fixtures.isolated_settings
proxy = aws_fixtures.proxy
other_region_bucket = aws_fixtures.other_region_bucket
login_profile_factory = aws_fixtures.login_profile_factory


def test_s3a_reads_a_bucket_in_another_region_with_a_login_profile(
    other_region_bucket, login_profile_factory, tmp_path
):
    files.write_text(other_region_bucket / "a.csv", "x\n1\n")
    login_profile_factory(timedelta(hours=1))
    (tmp_path / "core-site.xml").write_text("<configuration/>")  # FsShell requires one on the class path.
    class_path = os.pathsep.join(map(str, [tmp_path, *jars.resolve_jars(with_s3=True), servers.SPARK_HOME / "jars/*"]))
    command = [jvm.find_java(), "-XX:TieredStopAtLevel=1", "-cp", class_path, "org.apache.hadoop.fs.FsShell"]
    command += [f"-D{key}={value}" for key, value in (S3A_CONF | aws.get_hadoop_options()).items()]
    result = subprocess.run(
        [*command, "-cat", to_spark_uri(other_region_bucket / "a.csv")], capture_output=True, text=True
    )
    assert result.stdout == "x\n1\n", result.stderr
