"""A dataset's manifest: its loaded files, and the schema that they define together."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from starhouse.ingestion.parts import LoadedFile
from starhouse.readers import type_conversion
from starhouse.readers.column_names import METADATA_COLUMNS
from starhouse.readers.gaia import release

# The Spark type for each type name that is not one itself.
_SPARK_TYPES = {"null": "double", "int": "long"}


@dataclass
class Manifest:
    """The content of a dataset's `manifest.json`."""

    files: list[LoadedFile] = field(default_factory=list)
    # The name of the generator, if the rows were generated rather than read from files.
    origin: str | None = None
    # The Delta table's version after the load that wrote this manifest.
    version: int = -1

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)

    @property
    def parts(self) -> dict[str, list[int]]:
        """The [row count, size in bytes] of each Parquet part, by path relative to the table."""
        return {part: size for file in self.files for part, size in file.parts.items()}

    @property
    def columns(self) -> dict[str, str]:
        """The type name of each column. If files differ in a name's letter case, the first spelling is used."""
        spellings: dict[str, str] = {}
        types_by_column: dict[str, set[str]] = {}
        for file in self.files:
            for name, type_name in file.kinds.items():
                types_by_column.setdefault(spellings.setdefault(name.lower(), name), set()).add(type_name)
        return {name: type_conversion.get_common_type(type_names) for name, type_names in types_by_column.items()}

    @property
    def release(self) -> str | None:
        release_sets = [set(file.releases) for file in self.files if file.releases]
        return release.get_release_label(set.intersection(*release_sets)) if release_sets else None

    def make_spark_schema(self) -> dict[str, Any]:
        """Return the raw table's schema in Spark's JSON representation."""
        original_names = {
            name: original_name for file in reversed(self.files) for name, original_name in file.headings.items()
        }
        columns = self.columns | METADATA_COLUMNS
        fields = [
            {
                "name": name,
                "type": _SPARK_TYPES.get(type_name, type_name),
                "nullable": True,
                "metadata": {"original_name": original_names[name]}
                if original_names.get(name) not in (name, "", None)
                else {},
            }
            for name, type_name in columns.items()
        ]
        return {"type": "struct", "fields": fields}

    def to_json(self) -> str:
        """Serialize the manifest.

        `shapes` lists the distinct file schemas, and each file's `shape` is an index into it.
        """
        # Each schema is written once, since the thousands of files of a bulk download share a few.
        schema_indices: dict[str, int] = {}
        files = []
        for file in map(asdict, self.files):
            schema = json.dumps({name: file.pop(name) for name in ("kinds", "headings", "traits", "parsers")})
            files.append(file | {"shape": schema_indices.setdefault(schema, len(schema_indices))})
        document = {"origin": self.origin, "version": self.version, "shapes": list(map(json.loads, schema_indices))}
        return json.dumps(document | {"files": files})

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Manifest:
        """Return the manifest for a parsed `to_json` document."""
        schemas = [document["shapes"][file.pop("shape")] for file in document["files"]]
        files = [LoadedFile(**file, **schema) for file, schema in zip(document["files"], schemas, strict=True)]
        return cls(files, document["origin"], document["version"])
