"""Find the published marts to serve, and maintain copies of them."""

import shutil
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

from starhouse.config.project import read_column_descriptions
from starhouse.storage import delta, files
from starhouse.storage.locations import Location
from starhouse.storage.warehouse import RESERVED_SCHEMAS, Warehouse

INTERNAL_PREFIXES = ("int_", "stg_")
VersionTokens = dict[tuple[str, str], str]  # By schema and table. A token changes whenever the table's rows do.


class Mart(NamedTuple):
    """One served table, at a fixed Delta `version`."""

    study: str
    table: str
    directory: str
    version: int
    version_token: str
    columns: dict[str, str]  # The description of each column, by name.


def read_version_tokens(warehouse: Warehouse, included_schemas: Collection[str] = ()) -> VersionTokens:
    """Return a version token for each mart, and for each table of the reserved schemas in `included_schemas`."""
    warehouse.publisher.recover_publication()
    snapshot_versions = warehouse.read_snapshot_versions()
    return {
        (study, table): _read_version_token(
            warehouse.get_table_path(study, table), snapshot_versions.get((study, table))
        )
        for study in warehouse.list_schemas()
        if study in included_schemas or study not in RESERVED_SCHEMAS
        for table in warehouse.list_tables(study)
        if study in included_schemas or not table.startswith(INTERNAL_PREFIXES)
    }


def prepare_marts(warehouse: Warehouse, version_tokens: VersionTokens, copy_directory: Path | None) -> dict[str, Mart]:
    """Return the marts by qualified name. If `copy_directory` is set, copy new versions to it and refer to those."""
    marts = {}
    for (study, table), version_token in version_tokens.items():
        directory, version = warehouse.get_table_path(study, table), int(version_token.partition("-")[0])
        if copy_directory:
            directory = _copy_table(directory, copy_directory / f"{study}.{table}.{version_token}")
        fields = delta.read_fields(directory, version)
        columns = {field["name"]: _get_column_descriptions().get(table, {}).get(field["name"], "") for field in fields}
        marts[f"{study}.{table}"] = Mart(study, table, str(directory), version, version_token, columns)
    return marts


def remove_copies(copy_directory: Path, keep: list[Mart]) -> None:
    """Delete the copies in `copy_directory` other than those of the marts in `keep`."""
    for directory in set(copy_directory.iterdir()) - {Path(mart.directory) for mart in keep}:
        shutil.rmtree(directory)


def _read_version_token(table: Location, snapshot_version: int | None) -> str:
    if (version := delta.get_version(table) if snapshot_version is None else snapshot_version) is None:
        raise FileNotFoundError(str(table))
    return f"{version}-{delta.get_data_version(table)}-{delta.find_last_data_commit(table).get('timestamp')}"


def _copy_table(table: Location, destination: Path) -> Path:
    """Copy `table` unless `destination` exists. Hard links would let a write to the copy change the original."""
    if not destination.exists():
        staging_directory = destination.with_name("partial")
        files.remove_path(staging_directory)
        files.copy_path(table, staging_directory)
        staging_directory.rename(destination)
    return destination


_get_column_descriptions = cache(read_column_descriptions)
