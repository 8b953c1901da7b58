"""What a dbt command needs before its project is parsed: resolved settings and, for a build, its input and Spark."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from starhouse import settings
from starhouse.pipeline import datasets, inputs, ownership, run_log
from starhouse.pipeline.context import RunContext
from starhouse.spark.options import is_small_input
from starhouse.storage import delta, files
from starhouse.storage.ownership import mark_work_directory
from starhouse.storage.warehouse import RAW_SCHEMA
from starhouse.text import escape_jinja

# The dataset into which `starhouse fetch` loads a full catalogue of clusters. It is the default of `catalogue`.
FETCHED_CATALOGUE = "fetched_catalogue"


@dataclass(frozen=True)
class StudyConfiguration:
    """A study's resolved configuration."""

    settings: dict[str, Any]
    # The vars that dbt renders the project with.
    dbt_vars: dict[str, Any]
    # For each setting that names a file, such as `evidence`: the file, by the dataset into which it is loaded.
    auxiliary_files: dict[str, str]


def configure_study(
    context: RunContext,
    project_directory: Path,
    cli_vars: Mapping[str, Any],
    profile_study: str | None,
    begin_writing: Callable[[], None] | None,
) -> StudyConfiguration:
    """Validate the settings, and fill in the defaults that depend on the dataset's columns.

    `cli_vars` override `profile_study`, which overrides the vars of the project in `project_directory`. A command that
    writes passes `begin_writing`, which is called once the settings are valid and before the dataset is read.
    """
    warehouse = context.warehouse
    declared = settings.read_project_vars(project_directory) | ({"study": profile_study} if profile_study else {})
    overrides = settings.merge_config(declared, cli_vars, warehouse, project_directory)
    values = settings.validate_settings(settings.defaults() | declared | overrides, project_directory)
    auxiliary_files = settings.get_auxiliary_files(values)
    context.settings = values
    if begin_writing:
        begin_writing()
    else:
        warehouse.publisher.recover_publication()
    column_names = [field["name"] for field in datasets.read_fields(warehouse, values["dataset"])]
    values = settings.resolve_defaults(values, lambda: column_names)
    if "search" in values["steps"] and not values["catalogue"] and warehouse.has_dataset(FETCHED_CATALOGUE):
        values["catalogue"] = FETCHED_CATALOGUE
    context.settings = values
    context.input_bytes = _measure_dataset(context)

    auxiliary_datasets = {key: settings.get_auxiliary_dataset_name(values["study"], key) for key in auxiliary_files}
    study_vars = {key: values[key] for key in (*settings.load_schemas(), "has_stars")} | auxiliary_datasets
    study_vars["starhouse_small_dataset"] = is_small_input(context.input_bytes)
    # var() renders every string as Jinja. The user's own vars keep that behaviour, and their scopes.
    escaped = {key: escape_jinja(value) if isinstance(value, str) else value for key, value in study_vars.items()}
    files_by_dataset = {auxiliary_datasets[key]: file for key, file in auxiliary_files.items()}
    return StudyConfiguration(values, overrides | escaped, files_by_dataset)


def prepare_dbt_build(context: RunContext, always_start_spark: bool) -> None:
    """Recover the warehouse, call `prepare_build`, and load the rows of `input_query`. Requires the write lock."""
    context.warehouse.publisher.recover_publication()
    context.input_bytes = _measure_dataset(context)
    prepare_build(context, always_start_spark)
    if context.settings["input_query"]:
        inputs.load_query(context, dict(context.settings))


def prepare_build(context: RunContext, always_start_spark: bool) -> None:
    """Reject name collisions with the study's directories, and start Spark in the background. Requires the write lock.

    Unless `always_start_spark`, a study that appears to be up to date leaves Spark to start when a model needs it.
    """
    warehouse, study = context.warehouse, context.settings["study"]
    ownership.check_directories(warehouse, study)
    mark_work_directory(warehouse.get_work_directory(study))
    if not context.sessions.is_start_requested and (always_start_spark or not _is_probably_current(context)):
        context.sessions.start_in_background(context.start_options)


def _measure_dataset(context: RunContext) -> int:
    return files.get_size_bytes(context.warehouse.get_table_path(RAW_SCHEMA, context.settings["dataset"]))


def _is_probably_current(context: RunContext) -> bool:
    """Return whether the last run was complete, with the same library versions, rows and settings."""
    last_run = run_log.read_last_run(context.warehouse, context.settings["study"])
    dataset = context.warehouse.get_table_path(RAW_SCHEMA, context.settings["dataset"])
    result_settings = settings.select_result_settings(context.settings)
    return bool(
        last_run
        and (last_run.status, last_run.versions) == ("complete", run_log.get_package_versions())
        and last_run.dataset_version == delta.get_data_version(dataset)
        and all(value in (None, last_run.settings.get(key)) for key, value in result_settings.items())
    )
