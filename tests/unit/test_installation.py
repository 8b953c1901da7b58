import functools
import http.server
import subprocess
import sys
import threading
import zipfile

import pytest

from starhouse.config.project import get_project_directory
from starhouse.spark import jars, machine
from starhouse_udfs.errors import ServiceUnavailableError, SetupError


def test_missing_java_prints_one_line_and_writes_nothing(tmp_path):
    result = subprocess.run(
        [sys.executable, "-m", "starhouse", "run"], env={"PATH": ""}, cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1
    assert "install Java 25" in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("STARHOUSE_MAVEN", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(jars, "get_cache_directory", lambda: tmp_path / "cache")
        yield tmp_path
        server.shutdown()


def test_jars_that_cannot_be_downloaded_raise_a_retryable_error(mirror):
    with pytest.raises(ServiceUnavailableError, match=r"cannot be fetched.*STARHOUSE_JARS"):
        jars.resolve_jars()


def test_jar_with_wrong_checksum_is_rejected_and_not_cached(mirror):
    group, artifact, version = next(iter(jars.DELTA_JARS)).split(":")
    jar = mirror.joinpath(*group.split("."), artifact, version, f"{artifact}-{version}.jar")
    jar.parent.mkdir(parents=True)
    jar.write_bytes(b"something else")
    with pytest.raises(SetupError, match="checksum"):
        jars.resolve_jars()
    assert [path for path in (mirror / "cache").rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step", {"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000", "job/memory.max": 5 << 30}),
        (
            "3:cpu,cpuacct:/job\n2:memory:/job",
            {
                "cpu/job/cpu.cfs_quota_us": 100000,
                "cpu/job/cpu.cfs_period_us": 100000,
                "memory/job/memory.limit_in_bytes": 5 << 30,
            },
        ),
    ],
)
def test_default_cores_and_heap_respect_cgroup_limits(tmp_path, monkeypatch, membership, files):
    for name, value in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    monkeypatch.setattr(machine, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(machine, "CGROUP_MEMBERSHIP_FILE", tmp_path / "membership")
    assert (machine.count_available_cores(), machine.compute_default_heap_mb()) == (1, 2048)


def test_the_wheel_contains_the_dbt_project(tmp_path):
    root = get_project_directory()
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=root, check=True)
    packaged = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    directories = ("models", "macros", "expectations", "settings", "studies", "profiles", "tests/dbt")
    required = [file for directory in directories for file in root.glob(f"{directory}/**/*.*") if file.suffix != ".pyc"]
    assert {f"starhouse/dbt_project/{file.relative_to(root)}" for file in required} <= packaged
    assert {"dbt/include/starhouse/macros/materializations.sql", "starhouse/spark/log4j2.properties"} <= packaged
