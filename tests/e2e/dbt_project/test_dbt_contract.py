"""User-defined seeds, views, models, snapshots and sources, in a copy of this project and in one from `init`."""

import json
import shutil
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pytest
from dbt.cli.main import dbtRunner
from deltalake import DeltaTable, write_deltalake

from starhouse.config.project import get_project_directory
from starhouse.pipeline import run_log
from starhouse.storage import delta
from starhouse.storage.warehouse import Warehouse

USER_PROJECT_DIRECTORY = Path(__file__).with_name("user_project")
LARGE_ID = 2**62 + 1  # A float64 cannot represent this id.


class Project:
    """A user's dbt project in `directory`, with its warehouse."""

    def __init__(self, directory, starhouse):
        self.directory = directory
        self.warehouse = Warehouse.from_location(directory / "warehouse")
        self._starhouse = starhouse

    def write_file(self, name, text):
        (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
        (self.directory / name).write_text(text)

    def run_dbt(self, *arguments, **overrides):
        """Run dbt with `overrides` as vars. Return the error messages, or an empty string on success."""
        options = ["--project-dir", self.directory, "--profiles-dir", self.directory]
        options += ["--vars", json.dumps(overrides)] if overrides else []
        errors = []
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("STARHOUSE_WAREHOUSE", str(self.warehouse.root))
            callbacks = [lambda event: event.info.level == "error" and errors.append(event.info.msg)]
            result = dbtRunner(callbacks=callbacks).invoke([*arguments, "--log-level", "none", *map(str, options)])
        return "" if result.success else f"failed: {result.exception} {errors}"

    def run_sql(self, query):
        result = self._starhouse("sql", query, "--format", "json", "--warehouse", self.warehouse.root)
        assert result.code == 0, result.err
        return [tuple(row.values()) for row in json.loads(result.out)]


def create_project(project_type, directory, starhouse, sample):
    """Create a project of `project_type` "init" or "checkout", with a copy of the sample's warehouse."""
    if project_type == "init":
        assert starhouse("init", directory).code == 0
    else:
        for name in ("models", "macros", "expectations", "tests/dbt"):
            shutil.copytree(get_project_directory() / name, directory / name)
        for name in ("dbt_project.yml", "profiles.yml"):
            shutil.copy(get_project_directory() / name, directory)
    shutil.copytree(sample.warehouse.root, directory / "warehouse")
    return Project(directory, starhouse)


@pytest.fixture
def project(tmp_path, starhouse, sample):
    return create_project("init", tmp_path / "my work", starhouse, sample)


@pytest.mark.parametrize("project_type", ["checkout", "init"])
def test_user_models_return_expected_rows_after_dbt_build_and_starhouse_run(project_type, tmp_path, starhouse, sample):
    project = create_project(project_type, tmp_path / "project", starhouse, sample)
    shutil.copytree(USER_PROJECT_DIRECTORY, project.directory, dirs_exist_ok=True)
    get_table_path = project.warehouse.get_table_path
    write_deltalake(get_table_path("customers", "cluster_members"), pa.table({"point_id": ["a", "b", "c"]}))
    write_deltalake(get_table_path("smooth", "cluster_members"), pa.table({"point_id": ["d", "e"]}))
    write_deltalake(get_table_path("crm", "accounts"), pa.table({"id": [1]}))
    project.write_file(
        "models/custom/member_count.sql",
        "select count(*) as n from {{ ref('cluster_members') }} -- {{ ref('two_studies') }}",
    )
    assert project.run_dbt("build", "-s", "path:models/custom", "segment_names") == ""

    project.write_file("seeds/segment_names.csv", "cluster_id,name\n0,new\n")
    write_deltalake(get_table_path("crm", "accounts"), pa.table({"id": [2]}), mode="append")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.directory)
        result = starhouse("run", "--warehouse", project.warehouse.root)
    assert result.code == 0, result.err

    assert project.run_sql("select * from sample.two_studies") == [(3, 2, 0)]
    assert project.run_sql("select * from sample.member_count") == [(len(sample.read_table("cluster_members")),)]
    assert project.run_sql("select * from sample.from_seed natural join sample.segment_names") == [(0, "new")]
    assert project.run_sql("select * from sample.from_user_source") == [(2,)]
    sizes = sorted(sample.read_table("clusters")[["cluster_id", "n_members"]].itertuples(index=False, name=None))
    assert sorted(project.run_sql("select * from sample.my_view")) == sizes
    assert sorted(project.run_sql("select * from sample.from_view")) == sizes
    assert sorted(project.run_sql("select was_incremental from sample.my_incremental")) == [(False,), (True,)]
    assert project.run_sql("select * from sample_finance.in_finance") == [(1,)]
    assert delta.get_version(get_table_path("sample", "stars")) == 0  # The study was not rebuilt.
    assert starhouse("clean", "--warehouse", project.warehouse.root).code == 0


def test_snapshots_python_models_packages_and_external_sources_build_and_update(project, tmp_path):
    write_deltalake(external_path := tmp_path / "else where", pa.table({"id": [1, 2], "plan": ["free", "paid"]}))
    project.write_file("tools/dbt_project.yml", "name: tools")
    project.write_file("tools/macros/scaled.sql", "{% macro scaled(x) %}{{ x }} * {{ var('factor', 1) }}{% endmacro %}")
    project.write_file("packages.yml", "packages: [{local: tools}]")
    source = {"name": "crm", "tables": [{"name": "plans", "external": {"location": str(external_path)}}]}
    project.write_file("models/sources.yml", json.dumps({"sources": [source]}))
    project.write_file(
        "snapshots/history.sql",
        "{% snapshot history %}{{ config(unique_key='id', strategy='check', check_cols=['plan'], schema='kept') }}"
        "select * from {{ source('crm', 'plans') }}{% endsnapshot %}",
    )
    project.write_file("seeds/ids.csv", f"id,note\n{LARGE_ID},it's 100% \\ ${{x}}\n2,\n")
    project.write_file(
        "models/merged.sql",
        "{{ config(materialized='incremental', incremental_strategy='merge', unique_key='id', partition_by='plan') }}"
        "select id, {{ tools.scaled('id') }} as scaled, plan from {{ source('crm', 'plans') }}",
    )
    project.write_file(
        "models/counted.py",
        "def model(dbt, session):\n    dbt.config(materialized='incremental')\n"
        "    return dbt.ref('stg_rows').groupBy().count().toPandas()",
    )
    hook = f"create table if not exists sample.linked using delta location '{external_path}'"
    project.write_file("models/changing.sql", f'{{{{ config(post_hook="{hook}") }}}} select 1 as x')
    assert project.run_dbt("deps") == ""
    selection = ("-s", "history", "ids", "merged", "counted", "changing")
    assert project.run_dbt("build", *selection) == ""

    DeltaTable(external_path).update(new_values={"plan": "paid"}, predicate="id = 1")
    project.write_file("models/changing.sql", "{{ config(materialized='view') }} select 2 as x")
    assert project.run_dbt("build", *selection, factor=10) == ""
    history = project.run_sql("select plan, dbt_valid_to is null from sample_kept.history where id = 1 order by plan")
    assert history == [("free", False), ("paid", True)]
    assert project.run_sql("select * from sample.ids order by id") == [(2, None), (LARGE_ID, "it's 100% \\ ${x}")]
    assert project.run_sql("select * from sample.merged order by id") == [(1, 10, "paid"), (2, 20, "paid")]
    assert project.run_sql("select * from sample.counted") == 2 * project.run_sql("select count(*) from sample.stars")
    assert project.run_sql("select x, (select count(*) from sample.linked) from sample.changing") == [(2, 2)]

    project.write_file("models/changing.sql", "select 3 as x")
    assert project.run_dbt("run", "-s", "changing", "merged", "--full-refresh") == ""
    assert project.run_sql("select * from sample.changing") == [(3,)]
    assert project.run_dbt("docs", "generate", "--no-compile") == ""
    assert DeltaTable(external_path).count() == 2
    assert "There is no setting 'factr'; did you mean factor?" in project.run_dbt("parse", factr=1)


def test_failing_user_model_blocks_study_publication_but_not_other_user_models(project):
    project.write_file("models/valid.sql", "select 1 as x")
    project.write_file("models/broken.sql", "select raise_error('injected failure') is null as x -- {{ ref('stars') }}")
    assert "injected failure" in project.run_dbt("run", "-s", "stars", "valid", "broken", max_parallax_error=0.1)
    assert delta.get_version(project.warehouse.get_table_path("sample", "stars")) == 0
    assert project.run_sql("select * from sample.valid") == [(1,)]


@pytest.mark.parametrize(
    "config", ["file_format='parquet'", "location_root='/data'", "grants={'select': ['x']}", "zorder='x'"]
)
def test_unsupported_model_config_is_rejected_by_name(project, config):
    project.write_file("models/user_model.sql", "{{ config(" + config + ") }} select 1 as x")
    assert f"The config {config.partition('=')[0]} of user_model is not supported" in project.run_dbt(
        "run", "-s", "user_model"
    )
    assert "user_model" not in project.warehouse.list_tables("sample")


def test_dbt_run_reads_settings_from_config_file(project):
    project.write_file("tight.yml", "dataset: sample\nmax_parallax_error: 0.01\n")
    assert project.run_dbt("run", "-s", "stars", config="tight.yml") == ""
    query = "select count_if(has_precise_parallax), count_if(is_possible and parallax_error_mas < 0.01 * parallax_mas)"
    ((flagged_count, expected_count),) = project.run_sql(f"{query} from tight.stars")
    assert flagged_count == expected_count > 0


def test_init_rejects_an_existing_project(project, starhouse):
    assert "already has a dbt_project.yml" in starhouse("init", project.directory).err


def read_rows(project, schema, table, *columns):
    rows = (
        DeltaTable(project.warehouse.get_table_path(schema, table)).to_pyarrow_table(columns=list(columns)).to_pylist()
    )
    return sorted(tuple(row.values()) for row in rows)


def test_retry_keeps_the_vars_and_the_lock_and_publishes_the_whole_study(project, sample):
    # The model is downstream of the study and of no table's test, so it is the only node that is retried.
    project.write_file(
        "models/sizes.sql", "select raise_error('injected failure') is null as x -- {{ ref('clusters') }}"
    )
    assert "injected failure" in project.run_dbt("run", k=2, label_column=None)
    assert len(read_rows(project, "sample", "clusters", "cluster_id")) == len(sample.read_table("clusters")) != 2
    assert "injected failure" in project.run_dbt("retry")
    error = project.run_dbt("retry", k=4)
    assert "settings or input of int_partition__best_k changed after it was built; run dbt run again" in error

    project.write_file(
        "models/sizes.py",
        "import fcntl\n"
        "def model(dbt, session):\n"
        f"    with open({str(project.warehouse.root / '.lock')!r}) as lock:\n"
        "        try:\n"
        "            is_locked = bool(fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB))\n"
        "        except BlockingIOError:\n"
        "            is_locked = True\n"
        "    return dbt.ref('clusters').selectExpr('count(*) as cluster_count', f'{is_locked} as is_locked')",
    )
    (project.directory / "models/sizes.sql").unlink()
    assert project.run_dbt("retry") == ""
    assert read_rows(project, "sample", "sizes", "cluster_count", "is_locked") == [(2, True)]
    assert len(read_rows(project, "sample", "clusters", "cluster_id")) == 2
    run = run_log.read_last_run(project.warehouse, "sample")
    assert (run.status, run.stale_tables, run.settings["k"]) == ("complete", [], 2)
    assert "clusters" in run.rebuilt_tables
    assert not project.warehouse.get_staging_directory("sample").exists()


def test_an_unchanged_input_model_is_loaded_once_across_failed_builds_and_retry(project):
    overrides = {"study": "segments", "input_model": "spend", "id_column": "id"}
    selection = ("run", "-s", "+total")
    project.write_file("models/spend.sql", "select id, id % 7 as amount from range(0, 100, 1, 2)")
    project.write_file(
        "models/total.sql", "select raise_error('injected failure') is null as x -- {{ ref('int_partition__rows') }}"
    )
    assert "injected failure" in project.run_dbt(*selection, **overrides)
    earlier_results = (project.directory / "target/run_results.json").read_text()

    # This query returns the same rows, in a different order and in different files.
    project.write_file("models/spend.sql", "select id, id % 7 as amount from range(99, -1, -1, 1)")
    assert "injected failure" in project.run_dbt(*selection, **overrides)
    project.write_file("models/total.sql", "select count(*) as row_count from {{ ref('int_partition__rows') }}")
    project.write_file("earlier/run_results.json", earlier_results)
    assert "no longer holds its tables" in project.run_dbt("retry", "--state=earlier")
    assert project.warehouse.list_tables("segments") == ["spend"]

    assert project.run_dbt("retry") == ""
    assert read_rows(project, "segments", "total", "row_count") == [(100,)]
    assert delta.get_version(project.warehouse.get_table_path("raw", "segments__input")) == 0
    assert delta.get_version(project.warehouse.get_table_path("segments", "int_partition__rows")) == 0


def test_a_failed_on_run_start_hook_publishes_nothing(project):
    with (project.directory / "dbt_project.yml").open("a") as file:
        file.write("on-run-start: select * from missing_table\n")
    published_run = run_log.read_last_run(project.warehouse, "sample")
    assert "missing_table" in project.run_dbt("run")
    assert run_log.read_last_run(project.warehouse, "sample") == published_run


def test_state_and_defer_build_a_modified_model_from_another_studys_tables(project, sample):
    project.write_file("models/kept.sql", "select 1 as factor")
    project.write_file("models/edited.sql", "select 0 as total")
    assert project.run_dbt("run", "-s", "kept") == ""
    shutil.copytree(project.directory / "target", project.directory / "production")
    project.write_file("models/edited.sql", "select sum(factor) as total from {{ ref('kept') }}, {{ ref('stars') }}")
    state, overrides = ("--state", "production"), {"study": "dev", "dataset": "sample"}

    assert project.run_dbt("build", "-s", "state:modified+", "--defer", *state, **overrides) == ""
    assert project.warehouse.list_tables("dev") == ["edited"]
    assert read_rows(project, "dev", "edited", "total") == [(len(sample.read_table("stars")),)]
    assert "--defer is not supported for best_k" in project.run_dbt(
        "run", "-s", "best_k", "--defer", *state, **overrides
    )
    assert "dbt clone is not supported" in project.run_dbt("clone", *state, **overrides)
    assert project.warehouse.list_tables("dev") == ["edited"]


@pytest.fixture
def tokyo_time_zone():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("tokyo_time_zone")
def test_source_freshness_and_microbatch_use_utc_event_times(project):
    def write_events(amounts):
        times = [datetime(2024, 1, day, 23, tzinfo=UTC) for day in (1, 2)]
        events = pa.table({"at": times, "naive_at": [at.replace(tzinfo=None) for at in times], "amount": amounts})
        write_deltalake(project.warehouse.get_table_path("crm", "events"), events, mode="overwrite")

    freshness = {"freshness": {"warn_after": {"count": 1, "period": "day"}}}
    tables = [
        {"name": "events", "config": freshness | {"loaded_at_field": "at", "event_time": "at"}},
        {"name": "naive", "identifier": "events", "config": freshness | {"loaded_at_field": "naive_at"}},
        {
            "name": "queried",
            "identifier": "events",
            "config": freshness | {"loaded_at_query": "select max(at) from {{ this }}"},
        },
    ]
    project.write_file("models/sources.yml", json.dumps({"sources": [{"name": "crm", "tables": tables}]}))
    project.write_file(
        "models/daily.sql",
        "{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='day', batch_size='day',"
        " begin='2024-01-01', partition_by='day') }} select amount, date(at) as day from {{ source('crm', 'events') }}",
    )
    # dbt-spark sets dynamic partition overwrite for a microbatch model; a later table must still be replaced whole.
    project.write_file(
        "models/largest.sql", "{{ config(partition_by='x') }} select max(amount) as x, 1 as y from {{ ref('daily') }}"
    )
    run_arguments = ("run", "-s", "daily+", "--event-time-end", "2024-01-03", "--event-time-start")
    write_events([1, 2])
    assert project.run_dbt(*run_arguments, "2024-01-01") == ""
    write_events([10, 20])
    assert project.run_dbt(*run_arguments, "2024-01-02") == ""
    assert read_rows(project, "sample", "daily", "amount") == [(1,), (20,)]
    assert read_rows(project, "sample", "largest", "x") == [(20,)]

    assert project.run_dbt("source", "freshness") == ""
    results = json.loads((project.directory / "target/sources.json").read_text())["results"]
    latest = datetime(2024, 1, 2, 23, tzinfo=UTC)
    statuses = [(result["status"], datetime.fromisoformat(result["max_loaded_at"])) for result in results]
    assert statuses == 3 * [("warn", latest)]
    for result in results:
        age = timedelta(seconds=result["max_loaded_at_time_ago_in_s"])
        assert abs(latest + age - datetime.now(UTC)) < timedelta(minutes=10)
