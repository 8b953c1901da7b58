"""Run Great Expectations suites on Spark DataFrames as quality gates."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import great_expectations as gx
import pyarrow as pa
import yaml
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from pyspark.sql import DataFrame

from starhouse_udfs.errors import ConfigurationError, InputError, QualityGateError
from starhouse_udfs.steps.tasks import to_dataframe

# The maximum number of failing rows that the details of one expectation list.
MAX_EXAMPLE_ROWS = 5
RESULT_SCHEMA = pa.schema(
    {
        "suite": pa.string(),
        "expectation": pa.string(),
        "column_name": pa.string(),
        "description": pa.string(),
        "severity": pa.string(),
        "success": pa.bool_(),
        "details": pa.string(),
    }
)


class QualityCheck(NamedTuple):
    """The name of a suite, the rows to validate with it, and the column that identifies a failing row."""

    suite: str
    rows: DataFrame
    id_column: str


def run_quality_gate(checks: Sequence[QualityCheck], suites: Mapping[str, str]) -> DataFrame:
    """Validate `checks`, and return one row of RESULT_SCHEMA for each expectation.

    Args:
        checks: The suites to run, with their rows.
        suites: The YAML source of each suite, by name.

    Raises:
        QualityGateError: An expectation of severity `critical` is not met. The message lists example rows.
    """
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(),
        progress_bars=ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    source = gx.get_context(project_config=config, mode="ephemeral").data_sources.add_spark("starhouse", persist=False)
    results = [
        row
        for check in checks
        for row in _validate_suite(source, check, _parse_suite(check.suite, suites[check.suite]))
    ]
    if critical_failures := [row for row in results if not row["success"] and row["severity"] == "critical"]:
        failure = critical_failures[0]
        raise QualityGateError(
            f"The quality gate {failure['suite']} failed: {failure['description'] or failure['expectation']} "
            f"({failure['details']}); correct the data, or the suite {failure['suite']}.yml.",
            [{key: str(value) for key, value in row.items() if key != "success"} for row in critical_failures],
        )
    return to_dataframe(checks[0].rows.sparkSession, pa.Table.from_pylist(results, RESULT_SCHEMA))


def require_rows(rows: DataFrame) -> None:
    """Raise InputError if the cuts remove every row of a scope. `rows` has the columns scope_id and removed_by."""
    counts = rows.groupBy("scope_id", "removed_by").count().collect()
    for scope_id in {row.scope_id for row in counts} or {1}:
        counts_by_cut = {cut: n_rows for scope, cut, n_rows in counts if scope == scope_id}
        if None not in counts_by_cut:
            causes = (
                "; ".join(f"{cut}: {n_rows} rows" for cut, n_rows in sorted(counts_by_cut.items()))
                or "the dataset is empty"
            )
            raise InputError(
                f"The cuts leave no row to partition ({causes}); relax them (max_parallax_error, outliers), "
                "select other features, or remove partition from steps."
            )


def _parse_suite(name: str, yaml_source: str) -> gx.ExpectationSuite:
    try:
        return gx.ExpectationSuite(name, expectations=yaml.safe_load(yaml_source)["expectations"])
    except Exception as error:
        raise ConfigurationError(
            f"The suite {name}.yml is not valid: {' '.join(str(error).split())[:300]}; correct the file."
        ) from error


def _validate_suite(source: Any, check: QualityCheck, suite: gx.ExpectationSuite) -> list[dict[str, Any]]:
    definition = source.add_dataframe_asset(check.suite).add_batch_definition_whole_dataframe(check.suite)
    batch = definition.get_batch({"dataframe": check.rows})
    rows = []
    # Details cost several Spark jobs for each expectation, so they are computed only for failures.
    for result in batch.validate(suite, result_format="BOOLEAN_ONLY").results:
        config = result.expectation_config
        rows.append(
            {
                "suite": check.suite,
                "expectation": config.type,
                "column_name": config.kwargs.get("column"),
                "description": config.description,
                "severity": config.severity.value,
                "success": bool(result.success),
                "details": None
                if result.success
                else _describe_failure(batch, config.to_domain_obj(), check.id_column),
            }
        )
    return rows


def _describe_failure(batch: Any, expectation: Any, id_column: str) -> str:
    """Validate `expectation` again, and return its failing rows, its observed value, or its exception message."""
    format_options = {"partial_unexpected_count": MAX_EXAMPLE_ROWS, "unexpected_index_column_names": [id_column]}
    validation = batch.validate(expectation, result_format={"result_format": "SUMMARY", **format_options})
    summary = validation.result
    if "unexpected_count" in summary:
        rows = [
            ", ".join(f"{column} {value}" for column, value in row.items())
            for row in summary.get("partial_unexpected_index_list", [])
        ]
        return f"{summary['unexpected_count']} of {summary['element_count']} rows, such as {'; '.join(rows)}"
    if summary:
        return f"found {summary.get('observed_value')}"
    # An exception in an expectation is reported only in exception_info, which may be keyed by metric.
    errors = [validation.exception_info, *validation.exception_info.values()]
    messages = [error.get("exception_message") for error in errors if hasattr(error, "get")]
    return "it could not be run: " + next(filter(None, messages), "no reason given").splitlines()[0]
