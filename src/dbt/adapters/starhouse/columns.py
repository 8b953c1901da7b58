"""A dataset's columns, as macros ask for them."""

from collections.abc import Iterable
from typing import Any

from pyspark.sql.types import StructField


class DatasetColumns:
    def __init__(self, fields: Iterable[dict[str, Any]]) -> None:
        self.columns = [
            {"name": f.name, "type": f.dataType.simpleString(), "original": f.metadata.get("original_name", f.name)}
            for f in map(StructField.fromJson, fields)
        ]
        # Of two columns with the same name, the first takes precedence.
        reversed_columns = self.columns[::-1]
        self._by_original_name = {column["original"]: column for column in reversed_columns}
        self._by_normalized_name = {
            column[key].strip().lower(): column for column in reversed_columns for key in ("name", "original")
        }

    def find_column(self, name: str) -> dict[str, str] | None:
        """Return the column whose original or stored name is `name`, ignoring case if there is no exact match."""
        return self._by_original_name.get(name) or self._by_normalized_name.get(name.strip().lower())
