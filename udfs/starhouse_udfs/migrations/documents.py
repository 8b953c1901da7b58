"""The migration of stored JSON documents from version 1 to version 2, which added two fields to each feature."""

from typing import Any


def upgrade_record(record: dict[str, Any], version: int) -> dict[str, Any]:
    """Return one `record` of a document of `version`, with the fields of the current version."""
    if version == 1 and record["type"] == "feature":
        return record | {"wrap_start": None, "parser_version": 1}
    return record
