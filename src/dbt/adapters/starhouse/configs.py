"""Reject, by name, each dbt config that the adapter would otherwise ignore."""

import re
from collections.abc import Iterator
from typing import Any

from dbt.adapters.starhouse.dbt_internals import list_unknown_configs
from dbt.adapters.starhouse.graph import MANAGED_TAG, STUDY_TABLE, TRANSIENT

from starhouse_udfs.errors import ConfigurationError

UNSUPPORTED_CONFIGS = {
    "location_root": "every table is stored in the warehouse",
    "clustered_by": "Delta has no buckets",
    "buckets": "Delta has no buckets",
    "grants": "the warehouse's permissions are those of its directories",
    "sql_header": "Spark runs one statement at a time, so use a pre_hook",
    "submission_method": "Python models run in this process",
    "packages": "Python models use this environment's packages",
}
# dbt-spark's materializations read these, and starhouse's do not.
USER_MODEL_CONFIGS = ("schema", "alias", "persist_docs", "tblproperties", "options")


def validate_config(node: Any, manifest: Any, study: str, is_remote: bool) -> None:
    """Raise ConfigurationError if `node` has an unsupported config. Its `file_format` defaults to Delta."""
    if not node.config.get("file_format"):
        node.config["file_format"] = "delta"
    for name, reason in _find_unsupported_configs(node, manifest, study, is_remote):
        raise ConfigurationError(f"The config {name} of {node.name} is not supported: {reason}.")


def _find_unsupported_configs(node: Any, manifest: Any, study: str, is_remote: bool) -> Iterator[tuple[str, str]]:
    config = node.config
    yield from ((name, reason) for name, reason in UNSUPPORTED_CONFIGS.items() if config.get(name))
    if config.get("file_format") != "delta":
        yield "file_format", "every table is a Delta table"
    if MANAGED_TAG in node.tags or config.materialized in (STUDY_TABLE, TRANSIENT):
        reason = "starhouse builds, names and publishes a study's tables itself, so set it on your own models alone"
        yield from ((name, reason) for name in USER_MODEL_CONFIGS if config.get(name))
        if config.materialized not in (STUDY_TABLE, TRANSIENT, "ephemeral"):
            yield "materialized", reason
        if is_remote:
            remote_reason = "on S3, publishing copies only the data files from the staging area"
            yield from ((name, remote_reason) for name in ("partition_by", "post_hook") if config.get(name))
        if config.contract.enforced:
            yield "contract", reason
        if node.schema != study:
            yield "schema", f"generate_schema_name must leave a study's tables in target.schema, {study}"
    for name in list_unknown_configs(node):
        is_read = re.compile(rf"""(['"]|config\.){re.escape(name)}\b""").search
        if not is_read(node.raw_code) and not any(is_read(macro.macro_sql) for macro in manifest.macros.values()):
            yield name, "no macro or model reads it; if it is your own metadata, put it under meta"
