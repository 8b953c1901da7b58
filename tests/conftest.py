"""One Spark session for each pytest worker, and the studies that many tests share."""

import contextlib
import io
import os
import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from dbt_common.tests import enable_test_caching
from deltalake import DeltaTable

from starhouse import cli, settings
from starhouse.config.project import get_project_directory
from starhouse.pipeline import dbt_runner
from starhouse.pipeline.context import RunContext
from starhouse.storage.locations import parse_location
from starhouse.storage.warehouse import Warehouse
from tests.support import servers

SHARED_DIRECTORY = Path(__file__).resolve().parents[2] / "shared"


@dataclass
class CommandResult:
    code: int
    out: str
    err: str


@dataclass
class Study:
    """A built study. Its tables are read with `deltalake`, a reader that shares no code with the writer."""

    warehouse: Warehouse
    name: str
    outcome: CommandResult | None = None

    def read_table(self, name) -> pd.DataFrame:
        return DeltaTable(self.warehouse.get_table_path(self.name, name)).to_pyarrow_table().to_pandas()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep the Spark tests of a module on one worker, and on the same one every module that uses a shared study."""
    spark_items = [item for item in items if "spark" in item.fixturenames]
    shared_study_modules = {item.path for item in spark_items if {"sample", "blanco1"} & set(item.fixturenames)}
    for item in spark_items:
        group = "shared_studies" if item.path in shared_study_modules else f"{item.path.parent.name}_{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def cached_macro_parsing():
    """Without the cache, each of about 130 dbt commands spends half of its parsing on the same macros."""
    enable_test_caching()


@pytest.fixture(scope="session", autouse=True)
def isolated_environment():
    for name in ("STARHOUSE_WAREHOUSE", "STARHOUSE_TARGET", "STARHOUSE_MASTER", "STARHOUSE_DEBUG"):
        os.environ.pop(name, None)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]


@pytest.fixture(scope="session", autouse=True)
def uses_s3(request, isolated_environment):
    """Whether a selected test needs S3. Spark takes its JARs and the server's address when it starts."""
    is_required = shutil.which("minio") and any("s3_server" in item.fixturenames for item in request.session.items)
    return bool(is_required and request.getfixturevalue("s3_server"))


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    if not shutil.which("minio"):
        pytest.skip("there is no S3 server to start; put MinIO's `minio` on the PATH (conda-forge: minio-server)")
    with servers.run_minio(tmp_path_factory.mktemp("s3") / "data") as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        patch.setattr("starhouse.storage.warehouse.user_cache_path", lambda _: tmp_path_factory.getbasetemp())
        yield server


@pytest.fixture
def s3(s3_server):
    """An empty directory on the S3 server."""
    return parse_location(f"s3://{servers.BUCKET}/{uuid.uuid4().hex}")


@pytest.fixture(scope="session")
def shared():
    if not SHARED_DIRECTORY.is_dir():
        pytest.skip("../shared, with the real Gaia files and reference values, is not here")
    return SHARED_DIRECTORY


@pytest.fixture(scope="session")
def spark(uses_s3):
    """The session of a small input, but with the JVM's optimising compiler, which a long session benefits from."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("_JAVA_OPTIONS", "-XX:TieredStopAtLevel=4")
        patch.setenv("STARHOUSE_MEMORY", "4g")  # By default, the two workers' heaps would take 80% of the memory.
        patch.setenv("STARHOUSE_S3", "1" if uses_s3 else "")
        return RunContext(Warehouse.from_location(), input_bytes=0).get_session()


@pytest.fixture(scope="session")
def starhouse(spark):
    """Run the CLI in this process: starhouse("sql", "select 1", "--warehouse", path)."""

    def run_cli(*arguments) -> CommandResult:
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            try:
                code = cli.main([str(argument) for argument in arguments])
            except SystemExit as exit_request:
                code = exit_request.code
        return CommandResult(code, out.getvalue(), err.getvalue())

    return run_cli


@pytest.fixture(scope="session")
def dbt(spark):
    """Run a dbt command in this process: dbt(warehouse, "run", "-s", "+stars", study="x"). A failure raises."""

    def run_dbt(warehouse, *command, **overrides) -> Study:
        values = settings.validate_settings(settings.defaults() | overrides, get_project_directory())
        dbt_runner.invoke_dbt(RunContext(warehouse), values, get_project_directory(), *command)
        return Study(warehouse, values["study"])

    return run_dbt


@pytest.fixture(scope="session")
def run_study(spark, starhouse, tmp_path_factory):
    """A whole `starhouse run` in a new warehouse: run_study("name", file, "--set", "k_max=5")."""

    def build_study(name, *arguments) -> Study:
        warehouse = Warehouse.from_location(tmp_path_factory.mktemp("warehouse"))
        outcome = starhouse("run", *arguments, "--study", name, "--warehouse", warehouse.root)
        assert outcome.code == 0, outcome.err
        return Study(warehouse, name, outcome)

    return build_study


@pytest.fixture(scope="session")
def sample(run_study):
    """A default run on the simulated sample. Read it, or copy its warehouse; never change it."""
    return run_study("sample")


@pytest.fixture(scope="session")
def blanco1(run_study, shared):
    """A default run on 14,269 real stars. Read it, or copy its warehouse; never change it."""
    return run_study("blanco1", shared / "data/formats/blanco1_dr2.csv")
