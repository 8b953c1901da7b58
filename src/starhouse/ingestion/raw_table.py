"""A dataset's Delta table and its manifest.

A load is one commit that references the parts that the workers wrote, so it needs no JVM and no second pass over the
rows. The manifest and the malformed rows are stored in `_starhouse/`, which VACUUM and log cleanup do not touch. A new
manifest is written before its commit, and takes effect once the table has the commit's transaction id.
"""

import json
import uuid
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from starhouse.ingestion import parts
from starhouse.ingestion.manifest import Manifest
from starhouse.ingestion.parts import LoadedFile
from starhouse.readers import type_conversion
from starhouse.readers.column_names import METADATA_COLUMNS
from starhouse.storage import delta, files, ownership
from starhouse.storage.locations import Location
from starhouse.storage.ownership import RECORDS_DIRECTORY
from starhouse.storage.warehouse import RAW_SCHEMA, Warehouse
from starhouse_udfs.errors import StorageError


class RawTable:
    """The dataset at `path`, which need not exist yet."""

    def __init__(self, path: Location) -> None:
        self.path = path
        self._manifest_path = path / RECORDS_DIRECTORY / "manifest.json"
        self._pending_manifest_path = path / RECORDS_DIRECTORY / "next-manifest.json"
        self._table = delta.open_table(path)
        self.manifest = self._read_manifest()

    @property
    def is_managed(self) -> bool:
        """Whether starhouse loaded this table. A symlink to a dataset is external."""
        return bool(self.manifest.files) and not ownership.is_symlink(self.path)

    def check_collision(self) -> None:
        """Raise NameCollisionError unless the path is free, or holds a dataset or what a failed first load left."""
        ownership.check_directories(self.path.parent, self.path)
        if self.is_managed:
            return
        names = {entry.name for entry in ownership.list_entries(self.path)} - {RECORDS_DIRECTORY, files.DELTA_LOG}
        if self._table or ownership.is_symlink(self.path) or not all(map(ownership.LOAD_DIRECTORY.fullmatch, names)):
            raise ownership.make_collision_error(self.path, "a dataset that starhouse loaded")

    def check_manifest_is_current(self) -> None:
        """Raise an error if the table is external, or if another tool has changed its rows since the last load."""
        self.check_collision()
        if self._table is None:
            return
        last_commit = delta.find_last_data_commit(self.path)
        # After log cleanup has removed the last data commit, only the row count can be compared.
        if last_commit["version"] != self.manifest.version if last_commit else self._count_rows() != self.manifest.rows:
            raise StorageError(
                f"Another tool has written to dataset {self.path.name}, so its manifest is out of date; "
                f"load into another dataset, or drop this one with `starhouse clean --drop-dataset {self.path.name}`."
            )

    def create_load_directory(self) -> Location:
        """Create and return a directory for the next commit's parts."""
        self.check_collision()
        self.recover_state()
        directory = self.path / f"load-{self.manifest.version + 1}-{uuid.uuid4().hex[:12]}"
        files.create_directory(directory)
        return directory

    def recover_state(self) -> None:
        """Promote a committed pending manifest, and delete the files of failed loads. Requires the write lock."""
        self._table = delta.open_table(self.path)
        self.manifest = self._read_manifest()
        entries = ownership.list_entries(self.path)
        if not entries or ownership.is_symlink(self.path) or (self._table and not self.is_managed):
            return
        for entry in entries:
            load_match = ownership.LOAD_DIRECTORY.fullmatch(entry.name)
            if load_match and (entry.name.startswith(".") or int(load_match[1]) > self.manifest.version):
                files.remove_path(entry)
        if self.manifest.files and (self._pending_manifest_path.exists() or not self._manifest_path.exists()):
            files.write_text(self._manifest_path, self._persist_malformed_rows(self.manifest).to_json())
        if self._table:
            files.remove_path(self._pending_manifest_path)
        else:
            ownership.remove_table(self.path / RECORDS_DIRECTORY)
        with suppress(OSError):
            # The directory is empty after a failed first load.
            self.path.rmdir()

    def extract_parts(self, loaded_files: list[LoadedFile], directory: Location) -> list[LoadedFile]:
        """Return `loaded_files`, each with parts that hold only its rows.

        If OPTIMIZE has merged a file's parts, its rows are written to new parts in `directory`.
        """
        active_files = self._list_active_files()
        return [
            file
            if all(part in active_files or part.startswith(f"{directory.name}/") for part in file.parts)
            else self._extract_file_rows(file, directory)
            for file in loaded_files
        ]

    def commit_manifest(self, manifest: Manifest, directory: Location, is_append_only: bool) -> None:
        """Commit the parts of `manifest`, whose new parts are in `directory`. With `is_append_only`, remove no file."""
        overwrite = manifest.make_spark_schema() != self.manifest.make_spark_schema()
        if overwrite and self._table:
            if self._table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
                raise StorageError(
                    f"These files change the columns of dataset {self.path.name}, which has column mapping on; "
                    "turn that off, or load them into another dataset."
                )
            # An overwrite removes every file, and a commit cannot both remove and add a path, so the parts are linked
            # under new paths.
            manifest = replace(manifest, files=[self._link_parts(file, directory) for file in manifest.files])
        added_parts = {part: size for part, size in manifest.parts.items() if part.startswith(f"{directory.name}/")}
        removed_parts = () if overwrite or is_append_only else self._list_active_files().keys() - manifest.parts.keys()
        delta.add_required_features(self.path, self._table, manifest.make_spark_schema())
        manifest.version = self._table.version() + 1 if self._table else 0
        files.write_text(self._pending_manifest_path, self._persist_malformed_rows(manifest).to_json())
        delta.commit_files(self.path, self._table, manifest.make_spark_schema(), added_parts, removed_parts, overwrite)
        self._pending_manifest_path.replace(self._manifest_path)  # type: ignore[arg-type]

    def list_unreferenced_files(self) -> list[Location]:
        """Return the data and malformed-row files that the current version does not reference."""
        referenced_paths = {self.path / file.malformed_part for file in self.manifest.files if file.malformed_part}
        malformed_paths: set[Location] = {*self.path.glob(f"{RECORDS_DIRECTORY}/_malformed-*.parquet")}
        return [*ownership.find_unused_files(self.path, include_unlogged=True), *(malformed_paths - referenced_paths)]

    def _read_manifest(self) -> Manifest:
        if self._table is None:
            return Manifest()
        with suppress(FileNotFoundError):
            manifest = Manifest.from_json(json.loads(self._pending_manifest_path.read_bytes()))
            if manifest.version == self._table.transaction_version(delta.APPLICATION_ID):
                return manifest
        with suppress(FileNotFoundError):
            return Manifest.from_json(json.loads(self._manifest_path.read_bytes()))
        # Warehouse format 1 stored the manifest in the commit's metadata.
        for commit in delta.read_history(self.path):
            if commit.get("engineInfo") == "starhouse":
                return Manifest.from_json(json.loads(commit["userMetadata"]) | {"version": commit["version"]})
        return Manifest()

    def _persist_malformed_rows(self, manifest: Manifest) -> Manifest:
        """Link each file's malformed rows into the manifest's directory, and return `manifest` with the new paths."""
        (self.path / RECORDS_DIRECTORY).mkdir(exist_ok=True)
        for file in manifest.files:
            if file.malformed_part:
                source, name = self.path / file.malformed_part, f"{RECORDS_DIRECTORY}/{Path(file.malformed_part).name}"
                if source.exists() and not (self.path / name).exists():
                    files.link_or_copy(source, self.path / name)
                file.malformed_part = name if (self.path / name).exists() else None
        return manifest

    def _list_active_files(self) -> dict[str, int]:
        return delta.list_active_files(self._table) if self._table else {}

    def _count_rows(self) -> int:
        assert self._table
        # count() uses the files' statistics, which some writers omit.
        row_count = self._table.count()
        return row_count if row_count == self.manifest.rows else sum(map(len, delta.scan_table(self._table, ["_row"])))

    def _extract_file_rows(self, file: LoadedFile, directory: Location) -> LoadedFile:
        assert self._table
        column_types = {
            name: type_name for name, type_name in file.kinds.items() if type_name != "null"
        } | METADATA_COLUMNS
        schema = pa.schema(
            {name: type_conversion.get_arrow_type(type_name) for name, type_name in column_types.items()}
        )
        rows = delta.scan_table(self._table, schema.names, "_file = '" + file.path.replace("'", "''") + "'")
        return replace(file, parts=parts.write_parts((batch.cast(schema) for batch in rows), directory))

    def _link_parts(self, file: LoadedFile, directory: Location) -> LoadedFile:
        new_paths = {part: f"{directory.name}/{Path(part).name}" for part in file.parts}
        for old_path, new_path in new_paths.items():
            if old_path != new_path:
                files.link_or_copy(self.path / old_path, self.path / new_path)
        return replace(file, parts={new_paths[part]: size for part, size in file.parts.items()})


def recover_datasets(warehouse: Warehouse) -> None:
    """Migrate every dataset to the current format, and delete the files of killed loads. Requires the write lock."""
    for directory in warehouse.get_schema_path(RAW_SCHEMA).glob("[!.]*/"):
        RawTable(directory).recover_state()
