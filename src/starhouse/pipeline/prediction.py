"""Assign new rows to a study's groups. They are loaded and staged like the study's rows, in a temporary warehouse."""

from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.types import StringType

from starhouse import settings
from starhouse.config.project import get_project_directory
from starhouse.pipeline import datasets, dbt_runner, inputs, queries, run_log
from starhouse.pipeline.context import RunContext
from starhouse.readers.column_names import METADATA_COLUMNS
from starhouse.storage import delta
from starhouse.storage.locations import to_spark_uri
from starhouse.storage.warehouse import Warehouse, validate_name
from starhouse_udfs.errors import ConfigurationError, InputError, NotFoundError
from starhouse_udfs.preprocessing.assignment_pipeline import AssignmentPipeline
from starhouse_udfs.serialization import deserialize
from starhouse_udfs.steps.assignment import assign_rows

# The table that stores a study's serialized AssignmentPipeline.
PIPELINE_TABLE = "int_partition__grouping"
# The settings that convert a file's row to a point. `outliers` and `where` are absent, so they remove no new row.
INHERITED_SETTINGS = ("id_column", "max_parallax_error", "release", "expectations")


def assign_files(warehouse: Warehouse, study: str, files: list[str], context: RunContext, **reader_options: Any) -> str:
    """Assign the rows of `files` to the groups of `study` in `warehouse`, and return the name of the result table.

    That table is in the temporary warehouse of `context`. `reader_options` are passed to `ingest_files`.
    """
    scratch_warehouse = context.warehouse
    run, grouping = _read_published_pipeline(warehouse, validate_name(study, "study"))
    has_auto_scaling = run.settings["scaling"] == ["auto"]
    uses_feature_sets = not run.settings["features"] and (
        _read_distinct_values(warehouse, study, "scopes", "feature_set") != {"chosen"}
    )
    feature_names = grouping.columns if uses_feature_sets else grouping.required_columns or grouping.columns[:1]
    overrides = {key: run.settings[key] for key in INHERITED_SETTINGS} | {
        "study": study,
        "steps": ["partition"],
        "outliers": "none",
        "features": None if uses_feature_sets else feature_names,
        "feature_sets": run.settings["feature_sets"][:1],
        "scaling": run.settings["scaling"][:1],
    }
    fields = [field for field in datasets.read_fields(warehouse, run.dataset) if field["name"] not in METADATA_COLUMNS]
    # In a few new rows, a code such as 3.10 may look like a number.
    string_columns = [
        field["metadata"].get("original_name", field["name"]) for field in fields if field["type"] == "string"
    ]
    if any(field["name"] == "source_id" for field in fields) and not (uses_feature_sets or run.settings["id_column"]):
        # A foreign key may happen to be unique in a few new rows.
        overrides["starhouse_ignores_source_id"] = not datasets.is_key_column(warehouse, run.dataset, "source_id")
    values = settings.validate_settings(settings.defaults() | overrides, get_project_directory())
    # The step `search` makes the load require the astrometric columns, from which the feature sets are computed.
    load_settings = values | {"steps": ["search"]} if uses_feature_sets else values
    with scratch_warehouse.acquire_write_lock():
        inputs.load_files(
            None,
            scratch_warehouse,
            files,
            load_settings,
            may_replace=True,
            default_string_columns=string_columns,
            **reader_options,
        )
        dbt_runner.invoke_dbt(context, values, get_project_directory(), "run", "--select", "+int_partition__rows")
        rows = queries.run_query(context, f"select * from `{study}`.int_partition__rows")
        if has_auto_scaling:
            _validate_feature_types(rows, feature_names, grouping, string_columns)
        assignments = context.sessions.backend.prepare_delta_rows(assign_rows(rows, feature_names, grouping))
        assignments.write.save(to_spark_uri(scratch_warehouse.get_table_path(study, "assigned")), format="delta")
    return f"`{study}`.assigned"


def _read_published_pipeline(warehouse: Warehouse, study: str) -> tuple[run_log.Run, AssignmentPipeline]:
    """Return the last run of `study`, and the assignment pipeline that it published."""
    warehouse.publisher.recover_publication()
    if not (run := run_log.read_last_run(warehouse, study)):
        raise NotFoundError(f"There is no study {study} in {warehouse.root}; check --study and --warehouse.")
    documents = _read_distinct_values(warehouse, study, PIPELINE_TABLE, "grouping")
    if not documents or PIPELINE_TABLE in run.stale_tables:
        raise NotFoundError(f"The study {study} has no groups to assign rows to; run it with partition in `steps`.")
    if not (document := documents.pop()):
        raise ConfigurationError(
            f"The groups of {study} are input labels, not a fitted model; use the step classify to predict them."
        )
    return run, deserialize(document)


def _read_distinct_values(warehouse: Warehouse, study: str, table: str, column: str) -> set[Any]:
    delta_table = warehouse.open_published_table(study, table)
    return set(delta.scan_table(delta_table, [column]).read_all()[column].to_pylist()) if delta_table else set()


def _validate_feature_types(
    rows: DataFrame, feature_names: list[str], grouping: AssignmentPipeline, string_columns: list[str]
) -> None:
    """Raise InputError if a feature that had numbers or dates in the study has a string in `rows` that is not one.

    The study's `string_columns` are exempt, since its own rows may have had such strings.
    """
    features = {feature.name: feature for feature in grouping.preprocessor.used_features}
    for index, name in enumerate(feature_names):
        column, feature = f"x{index}", features.get(name)
        if not feature or rows.schema[column].dataType != StringType():
            continue
        if not feature.is_text:
            sql_type, expected = "double", "numbers"
        elif feature.treatment == "date" and name.lower() not in map(str.lower, string_columns):
            sql_type, expected = "timestamp", "dates"
        else:
            continue
        if row := rows.where(f"{column} is not null and try_cast({column} as {sql_type}) is null").first():
            raise InputError(f'The column "{name}" holds {row[column]!r}, where the study had {expected}; correct it.')
