"""The worker tasks of a load: write a file's rows as Parquet parts of the raw table, or rewrite them in other types.

Parts are invisible until a Delta commit references them, so a task can safely fail or be retried.
"""

import hashlib
import json
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from starhouse.ingestion.fingerprints import Fingerprint, get_version_token
from starhouse.ingestion.input_storage import INPUT_STORAGE
from starhouse.readers import type_conversion
from starhouse.readers.column_names import METADATA_COLUMNS
from starhouse.readers.formats import vizier_readme
from starhouse.readers.gaia import ids
from starhouse.readers.options import DEFAULT_OPTIONS, ReadOptions
from starhouse.readers.table_reader import FileTable
from starhouse.storage.locations import Location, parse_location
from starhouse.storage.object_path import ObjectPath
from starhouse_udfs.errors import InputError, StorageError

# A new part is started after this many bytes of Arrow data.
PART_BYTES = 256 << 20
# Increment this when a change to the readers can change a file's rows, so that the next load reads the file again.
READERS_VERSION = 4
# Up to this number of a column's distinct numbers are recorded, so that 3.10 is compared with the 3.1 of another file.
MAX_RECORDED_SPELLINGS = 50
# The column to which ids that are only row numbers are moved.
RENAMED_ID_COLUMN = "source_id_in_file"


@dataclass
class LoadedFile:
    """A file's entry in a dataset's manifest. The field names are stored in `manifest.json` and must not change."""

    path: str
    sha256: str
    # The `Fingerprint.version_token`.
    stamp: list[int]
    # The number of well-formed rows.
    rows: int
    # The [row count, size in bytes] of each Parquet part, by path relative to the table's directory.
    parts: dict[str, list[int]]
    # The type name (see `type_conversion`) of each stored column.
    kinds: dict[str, str]
    # The original name, in the file, of each stored column.
    headings: dict[str, str]
    # The Gaia releases that the file may be. Empty if unknown.
    releases: list[str] = field(default_factory=list)
    is_gaia: bool = False
    # The [min, max] of the ids, if all are too small to be Gaia ids.
    small_ids: list[int] | None = None
    # The number of malformed rows.
    malformed: int = 0
    # The Parquet file that holds the malformed rows, relative to the table's directory.
    malformed_part: str | None = None
    # The line number and reason of the first malformed row.
    first_malformed: str = ""
    # The warnings from reading the file.
    notices: list[str] = field(default_factory=list)
    # True if the parts were rewritten to match another file's schema.
    is_adapted: bool = False
    # The result of `compute_reader_key`.
    reading: str = ""
    # The number of malformed rows after the last well-formed row. They have row numbers but leave no gap in `_row`.
    trailing_malformed_count: int = 0
    # The fields of the ReadOptions that differ from their defaults.
    options: dict[str, Any] = field(default_factory=dict)
    # For each column that was parsed from text, its traits and the parsers that were used. See `type_inference`.
    traits: dict[str, list[str]] = field(default_factory=dict)
    parsers: dict[str, list[str]] = field(default_factory=dict)
    # The spellings of the fractional numbers of each column that has at most MAX_RECORDED_SPELLINGS.
    spellings: dict[str, list[str]] = field(default_factory=dict)


def compute_reader_key(path: str, options: ReadOptions) -> str:
    """Return a hash of everything except the file's bytes that determines its rows."""
    inputs = [READERS_VERSION, asdict(options), vizier_readme.read_description(parse_location(path))]
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]


def convert_file(
    file: Fingerprint,
    directory: Location,
    required_columns: Sequence[str] = (),
    label: str | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    dataset_traits: Mapping[str, Collection[str]] | None = None,
) -> LoadedFile:
    """Write the rows of `file` as parts in `directory`, a child of the table's directory, and return its entry.

    `label`, if given, is recorded instead of the file's path. `dataset_traits` is described in `FileTable`.
    """
    table = FileTable(parse_location(file.path), INPUT_STORAGE, required_columns, options, dataset_traits)
    reader_key = compute_reader_key(file.path, options)
    label = label or file.path
    id_bounds: list[int] = []

    def read_labelled_batches() -> Iterator[pa.RecordBatch]:
        for batch in table.read_batches():
            if not directory.is_dir():
                raise StorageError(f"The load was aborted while {label} was being read.")
            if table.is_gaia and "source_id" in batch.schema.names:
                bounds = [*id_bounds, *(bound.as_py() for bound in pc.min_max(batch["source_id"]).values())]
                non_null_bounds = [bound for bound in bounds if bound is not None]
                id_bounds[:] = [min(non_null_bounds), max(non_null_bounds)] if non_null_bounds else []
            batch = batch.append_column("_file", pa.repeat(label, batch.num_rows))
            yield batch.append_column("_release", pa.repeat(pa.scalar(table.release, pa.string()), batch.num_rows))

    parts = write_parts(_prefetch_batches(read_labelled_batches()), directory)
    if get_version_token(file.path) != file.version_token:
        raise InputError(f"{file.path} changed while it was being read; load it again once it is complete")
    loaded_file = LoadedFile(
        label,
        file.sha256,
        file.version_token,
        table.row_count,
        parts,
        table.column_types,
        table.original_names,
        releases=sorted(table.releases),
        is_gaia=table.is_gaia,
        notices=table.warnings,
        reading=reader_key,
        options={name: value for name, value in asdict(options).items() if value not in (None, {})},
    )
    for name in (name for name in table.column_types if name in table.parser_names):
        profile = table.profiles[name]
        loaded_file.traits[name], loaded_file.parsers[name] = sorted(profile.traits), sorted(table.parser_names[name])
        if "double" in profile.traits and 0 < len(profile.spellings) <= MAX_RECORDED_SPELLINGS:
            loaded_file.spellings[name] = [text for text in profile.spellings.to_pylist() if "." in text]
    if id_bounds and id_bounds[1] < ids.MIN_GAIA_ID:
        loaded_file.small_ids = id_bounds
    if table.malformed_rows:
        first_row = table.malformed_rows[0]
        loaded_file.trailing_malformed_count = table.trailing_malformed_count
        loaded_file.malformed = len(table.malformed_rows)
        loaded_file.first_malformed = f"line {first_row.line}: {first_row.reason}"
        loaded_file.malformed_part = f"{directory.name}/_malformed-{uuid.uuid4().hex}.parquet"
        rows = [{"file": label} | row._asdict() for row in table.malformed_rows]
        with (directory.parent / loaded_file.malformed_part).open("wb") as output:
            pq.write_table(pa.Table.from_pylist(rows), output)
    # If a column widened during the read, the earlier parts still have its narrower type.
    return replace(
        loaded_file,
        parts=_rewrite_parts(
            parts, directory, {name: (name, type_name) for name, type_name in table.column_types.items()}
        ),
    )


def adapt_file(loaded_file: LoadedFile, directory: Location, target_columns: dict[str, tuple[str, str]]) -> LoadedFile:
    """Return `loaded_file` with its parts rewritten. `target_columns` maps each column to its new (name, type name)."""
    target_columns = {
        old_name: (name, type_name if loaded_file.kinds[old_name] != "null" else "null")
        for old_name, (name, type_name) in target_columns.items()
    }

    def rename_keys(values: dict[str, list[str]]) -> dict[str, list[str]]:
        return {target_columns[name][0]: value for name, value in values.items()}

    return replace(
        loaded_file,
        parts=_rewrite_parts(loaded_file.parts, directory, target_columns),
        kinds=dict(target_columns.values()),
        traits=rename_keys(loaded_file.traits),
        parsers=rename_keys(loaded_file.parsers),
        spellings=rename_keys(loaded_file.spellings),
        headings={name: loaded_file.headings[old_name] for old_name, (name, _) in target_columns.items()},
        is_adapted=True,
    )


def _rewrite_parts(
    parts: dict[str, list[int]], directory: Location, target_columns: dict[str, tuple[str, str]]
) -> dict[str, list[int]]:
    rewritten_parts = {}
    for part, size in parts.items():
        with (directory.parent / part).open("rb") as content, pq.ParquetFile(content, pre_buffer=False) as file:
            # The metadata columns are unchanged, and a column whose type is null is left out.
            fields = {}
            for old_field in file.schema_arrow:
                name, type_name = target_columns.get(old_field.name) or (
                    old_field.name,
                    METADATA_COLUMNS[old_field.name],
                )
                if type_name != "null":
                    fields[old_field.name] = pa.field(name, type_conversion.get_arrow_type(type_name))
            if (schema := pa.schema(fields.values())) == file.schema_arrow:
                rewritten_parts[part] = size
                continue
            batches = (
                pa.record_batch(
                    [*map(type_conversion.cast_column, batch.columns, schema.types, strict=True)], schema=schema
                )
                for batch in file.iter_batches(16_384, columns=list(fields))
            )
            rewritten_parts |= write_parts(batches, directory)
        if part.startswith(f"{directory.name}/"):
            (directory.parent / part).unlink()
    return rewritten_parts


def _prefetch_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield `batches`, reading the next in a thread while the caller writes the current one, to use two cores."""
    with ThreadPoolExecutor(1) as reader:
        next_batch = reader.submit(next, batches, None)
        while (batch := next_batch.result()) is not None:
            next_batch = reader.submit(next, batches, None)
            yield batch


def write_parts(batches: Iterable[pa.RecordBatch], directory: Location) -> dict[str, list[int]]:
    """Write `batches` as Parquet parts in `directory`, and return them in the form of `LoadedFile.parts`."""
    row_counts: dict[Location, int] = {}
    writer, written_bytes = None, 0
    with ExitStack() as exit_stack:
        for batch in batches:
            if writer is None or batch.schema != writer.schema or written_bytes > PART_BYTES:
                exit_stack.close()
                path = directory / f"part-{uuid.uuid4().hex}.parquet"
                # Measurements rarely repeat and compress poorly, so dictionary encoding and compression would only cost
                # time.
                dictionary_columns = [
                    field.name for field in batch.schema if field.type == pa.string() and field.name != "designation"
                ]
                compression = {field.name: "none" if field.type == pa.float64() else "snappy" for field in batch.schema}
                writer = pq.ParquetWriter(
                    exit_stack.enter_context(path.open("wb")) if isinstance(path, ObjectPath) else path,
                    batch.schema,
                    use_dictionary=dictionary_columns,
                    compression=compression,
                    write_statistics=False,
                    write_batch_size=1 << 16,
                )
                exit_stack.callback(writer.close)
                row_counts[path] = written_bytes = 0
            writer.write_batch(batch)
            row_counts[path] += batch.num_rows
            written_bytes += batch.nbytes
    return {f"{directory.name}/{path.name}": [count, path.stat().st_size] for path, count in row_counts.items()}
