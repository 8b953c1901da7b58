"""A whole run: validate the settings, load the files and build the study."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from starhouse import settings
from starhouse.api.study import Study
from starhouse.config.project import find_active_project, get_project_directory
from starhouse.console import print_status
from starhouse.ingestion.file_discovery import find_files
from starhouse.ingestion.raw_table import RawTable
from starhouse.pipeline import datasets, inputs, ownership, preparation, run_log
from starhouse.pipeline.context import RunContext
from starhouse.process import defer_garbage_collection
from starhouse.storage.files import get_size_bytes, map_concurrently
from starhouse.storage.locations import parse_location
from starhouse.storage.ownership import check_report
from starhouse.storage.warehouse import RAW_SCHEMA, Warehouse
from starhouse_udfs.errors import ConfigurationError


def run_study(
    context: RunContext,
    paths: Sequence[str],
    overrides: Mapping[str, Any],
    full_refresh: bool = False,
    on_built: Callable[[Study], None] | None = None,
    **reader_options: Any,
) -> Study:
    """Load `paths` (files, directories or globs; possibly none), build the study and return it.

    `overrides` are settings, which take precedence over the project's vars. `full_refresh` also rebuilds unchanged
    tables. `on_built` is called before the write lock is released. `reader_options` are passed to `ingest_files`.
    """
    warehouse, project = context.warehouse, find_active_project()
    is_bundled_project = project == get_project_directory()
    project_vars = settings.read_project_vars(project)
    overrides = settings.merge_config(project_vars, overrides, warehouse, project, has_files=bool(paths))
    values = settings.defaults() | project_vars | overrides | {"config": None}
    if paths and not values["study"]:
        values["study"] = values["dataset"] or settings.derive_study_name(paths[0])
    values = settings.validate_settings(values, project)
    if paths and settings.has_sql_input(values):
        raise ConfigurationError(f"The file {paths[0]} was passed together with input_query or input_model; omit one.")
    files = find_files(paths, warehouse.root)
    context.settings = values
    context.sessions.backend.check_setup(context.start_options)

    with warehouse.acquire_write_lock(), defer_garbage_collection():
        dataset_path = warehouse.get_table_path(RAW_SCHEMA, values["dataset"])
        _check_collisions(warehouse, values["study"], is_bundled_project)
        if files or settings.has_sql_input(values):
            RawTable(dataset_path).check_collision()
        context.input_bytes = sum(map_concurrently(get_size_bytes, list(map(parse_location, files)) or [dataset_path]))
        preparation.prepare_build(context, always_start_spark=full_refresh or not is_bundled_project)
        if files:
            may_replace = bool(overrides.get("study") or overrides.get("dataset"))
            inputs.load_files(context.get_cluster_session(), warehouse, files, values, may_replace, **reader_options)
        # These imports are slow, so they run while Spark starts in the background.
        from starhouse.pipeline import dbt_runner
        from starhouse.report import findings, write_report

        if not settings.has_sql_input(values):
            datasets.ensure_dataset(warehouse, values["dataset"])
        previous_run = run_log.read_last_run(warehouse, values["study"])
        # The project's own vars stay in dbt_project.yml, where they keep their scopes.
        cli_vars = {key: value for key, value in values.items() if key in overrides or key in settings.load_schemas()}
        run = dbt_runner.build_study(context, cli_vars, project, full_refresh)
        if previous_run:
            _print_changed_settings(previous_run.settings, run.settings)
        sentences = findings.describe_findings(warehouse, run)
        report_writer = partial(write_report, context, run.study, sentences)
        study = Study(context, run, sentences, findings.format_summary_tables(warehouse, run), report_writer)
        if on_built:
            on_built(study)
    return study


def _check_collisions(warehouse: Warehouse, study: str, is_bundled_project: bool) -> None:
    """Raise NameCollisionError before any file is loaded. The build repeats the check with the enabled models.

    Those are known only after the load, so this checks the last run's tables or, for a new study, every bundled model.
    A user's project may define a model under the name of a disabled one, so there only the build checks the tables.
    """
    warehouse.publisher.recover_publication()
    ownership.check_directories(warehouse, study)
    check_report(warehouse.get_report_directory(study))
    if is_bundled_project:
        run, names = run_log.read_last_run(warehouse, study), ownership.get_bundled_model_names()
        ownership.check_tables(warehouse, study, names.intersection(run.table_versions) if run else names, run)


def _print_changed_settings(previous: dict[str, Any], current: dict[str, Any]) -> None:
    format_value = partial(json.dumps, ensure_ascii=False)
    changes = [
        f"{key} {format_value(previous[key])} -> {format_value(value)}".replace('"', "")
        for key, value in current.items()
        if previous.get(key, value) != value and key != settings.FILE_HASHES_KEY
    ]
    if changes:
        print_status(f"Settings that differ from the last run: {'; '.join(changes)}")
