"""The adapter class, and the methods that macros call."""

import hashlib
import re
from functools import cache
from pathlib import Path
from typing import Any

from dbt.adapters.base import available
from dbt.adapters.contracts.connection import AdapterResponse
from dbt.adapters.starhouse.build_hooks import BuildHooksMixin
from dbt.adapters.starhouse.columns import DatasetColumns
from dbt.adapters.starhouse.dbt_internals import get_package_directory
from dbt.adapters.starhouse.relations import RelationsMixin

from starhouse import ingestion
from starhouse.config import project
from starhouse.pipeline import datasets
from starhouse.sql import quote_identifier, quote_string
from starhouse.storage import delta
from starhouse.storage.locations import Location
from starhouse_udfs import thresholds
from starhouse_udfs.errors import NotFoundError
from starhouse_udfs.preprocessing import longitudes


class StarhouseAdapter(BuildHooksMixin, RelationsMixin):
    def __init__(self, config: Any, mp_context: Any) -> None:
        super().__init__(config, mp_context)
        # Macros call these hundreds of times. The first call comes after the datasets are loaded.
        self._get_columns = cache(lambda name: DatasetColumns(datasets.read_fields(self._warehouse, name)))
        self._count_features = cache(lambda directory, _is_rebuilt: _count_features(directory))
        self._get_manifest = cache(lambda: ingestion.read_manifest(self._warehouse, self._settings["dataset"]))
        self._is_key = cache(lambda name: datasets.is_key_column(self._warehouse, self._settings["dataset"], name))

    def submit_python_job(self, parsed_model: dict[str, Any], compiled_code: str) -> AdapterResponse:
        with self.report_errors():
            self.executor.execute_python(compiled_code, parsed_model["original_file_path"])
        return self.generate_python_submission_response(None)

    @available.parse_list
    def get_raw_columns(self, dataset: str | None = None) -> list[dict[str, str]]:
        """Return the name, type and original name of each column of `dataset`, by default the study's."""
        return self._get_columns(dataset or self._settings["dataset"]).columns

    @available.parse_none
    def find_raw_column(self, name: str, dataset: str | None = None) -> dict[str, str] | None:
        return self._get_columns(dataset or self._settings["dataset"]).find_column(name)

    @available.parse(lambda *_: 1)
    def get_feature_count(self) -> int:
        """Return the number of preprocessed features. Only a model downstream of the points may call this."""
        name = self._settings["study"], "int_partition__points"
        is_rebuilt = bool(self._build and name[1] in self._build.run.rebuilt_tables)
        return self._count_features(self._table_directories(name), is_rebuilt)

    @available.parse(lambda *_: 0)
    def get_raw_row_count(self) -> int:
        """Return the number of rows in the study's dataset, from its manifest."""
        return manifest.rows if (manifest := self._get_manifest()) else 0

    @available.parse_list
    def get_trailing_malformed_counts(self) -> list[int]:
        """Return the number of malformed rows that end each file of the dataset that has rows, in order of path."""
        files = sorted(manifest.files, key=lambda file: file.path) if (manifest := self._get_manifest()) else []
        return [file.trailing_malformed_count for file in files if file.rows]

    @available.parse(lambda *_: False)
    def has_partial_column(self, column: str) -> bool:
        """Return whether `column` has values in some of the dataset's files but not in all."""
        files = manifest.files if (manifest := self._get_manifest()) else []
        return len({file.kinds.get(column, "null") == "null" for file in files}) > 1

    @available.parse(lambda *_: False)
    def is_key_column(self, column: str) -> bool:
        """Return whether `column` has a distinct, non-null value in every row of the study's dataset."""
        return self._is_key(column)

    @available
    def is_longitude_name(self, name: str) -> bool:
        """Return whether the preprocessing takes a numeric column of this `name` for a longitude."""
        return longitudes.is_longitude_name(name)

    @available.parse(lambda *_: "")
    def compute_file_digest(self, path: str) -> str:
        """Return a hash of the file or directory at `path`. In a model's code, it becomes part of the fingerprint."""
        location, digest = Path(path).expanduser(), hashlib.sha256()
        with self.report_errors():
            if not location.exists():
                raise NotFoundError(f"{path} does not exist; check the setting that names it.")
            for file in filter(Path.is_file, [location, *sorted(location.rglob("*"))]):
                with file.open("rb") as content:
                    digest.update(hashlib.file_digest(content, "sha256").digest())
        return digest.hexdigest()

    @available
    def get_threshold(self, name: str) -> float:
        """Return the constant `name` of `starhouse_udfs.thresholds`."""
        return float(getattr(thresholds, name))

    @available
    def sql_string(self, value: object) -> str:
        return quote_string(value)

    @available
    def quote(self, identifier: str) -> str:  # type: ignore[override]
        return quote_identifier(identifier)

    @available
    def read_suites(self) -> dict[str, str]:
        """Return the YAML of each Great Expectations suite, by name. A user's suite overrides the bundled one."""
        directories = [get_package_directory(self.config, project.PACKAGE_NAME) / "expectations"]
        if user_directory := self._settings["expectations"]:
            directories.append(Path(user_directory).expanduser())
        with self.report_errors():
            return {
                f.stem: f.read_text()
                for directory in directories
                for f in sorted(directory.iterdir())
                if f.suffix == ".yml"
            }


def _count_features(directory: Location) -> int:
    table = delta.open_table(directory)
    return sum(bool(re.fullmatch(r"f\d+", field.name)) for field in table.schema().fields) if table else 1
