"""Read one file as batches of the raw table, and collect its malformed rows."""

import functools
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starhouse.readers import column_names, limits, service_responses, type_conversion, type_inference, zip_archives
from starhouse.readers.directories import parse_partitions
from starhouse.readers.formats import vizier_readme
from starhouse.readers.formats.registry import open_source
from starhouse.readers.gaia import definitions, ids, normalization, release
from starhouse.readers.input_storage import InputPath, InputStorage
from starhouse.readers.options import DEFAULT_OPTIONS, ReadOptions
from starhouse.readers.source import Chunk, MalformedRow, Source
from starhouse.readers.summary_rows import reject_summary_rows
from starhouse_udfs.errors import InputError, RetryableError, StarhouseError

# The strings that denote null in a string column of a Gaia file.
_GAIA_NULL_STRINGS = ("", "null", "nan", "NaN", "--")
# The maximum number of column names in an error message.
_MAX_LISTED_NAMES = 12


class FileTable:
    """The rows and metadata of the file or Delta table at `path`, which must have `required_columns`.

    Iterate over `read_batches()`; the attributes are complete when it is exhausted. A column's type may change between
    batches, and a column is omitted until its first non-null value. If a column's parser changed, read the file again
    with `dataset_traits`: the traits of `type_inference` that each column has in the dataset, by lower-case name.
    """

    def __init__(
        self,
        path: InputPath,
        storage: InputStorage,
        required_columns: Sequence[str] = (),
        options: ReadOptions = DEFAULT_OPTIONS,
        dataset_traits: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        self.path = path
        self._storage = storage
        self.options = options
        self.required_columns = required_columns
        self._dataset_traits = dataset_traits or {}
        self.row_count = 0
        # These dictionaries are keyed by stored column name.
        self.column_types: dict[str, str] = {}
        self.original_names: dict[str, str] = {}
        self.profiles: dict[str, type_inference.ColumnProfile] = defaultdict(type_inference.ColumnProfile)
        self.parser_names: dict[str, set[str]] = defaultdict(set)
        self.is_gaia = False
        self.releases: set[str] = set()
        self.malformed_rows: list[MalformedRow] = []
        # The number of rows read so far, including malformed rows.
        self._input_row_count = 0
        # The number of malformed rows after the last well-formed row.
        self.trailing_malformed_count = 0
        self.warnings: list[str] = []
        self._gaia_names: set[str] = set()

    @property
    def release(self) -> str | None:
        return release.get_release_label(self.releases)

    def read_batches(self) -> Iterator[pa.RecordBatch]:
        """Yield the well-formed rows, with the column `_row`. Raise InputError if the file cannot be loaded."""
        with (
            prefix_errors(self.path),
            _download_if_remote(self.path, self._storage) as input_path,
            zip_archives.extract_tables(input_path, self.warnings) as tables,
        ):
            for name, path in tables.items():
                with prefix_errors(name), open_source(path, self.options, self._storage) as source:
                    yield from self._read_source_batches(source, name, parse_partitions(name or self.path))
        for name, type_name in list(self.column_types.items()):
            if type_name == "null" and not self.original_names[name]:
                del self.original_names[name], self.column_types[name]
            elif name in self._gaia_names and (type_name == "null" or name == "source_id"):
                null_type = "double" if name in definitions.MEASUREMENT_COLUMNS else "string"
                self.column_types[name] = "long" if name == "source_id" else null_type
            elif (profile := self.profiles[name]).reason and type_inference.decide_type(profile.traits) == "string":
                self.warnings.append(f"{name} was loaded as text, because {profile.reason}; see --column-type")

    def _read_source_batches(
        self, source: Source, member_name: str, partitions: Mapping[str, str | None]
    ) -> Iterator[pa.RecordBatch]:
        """Yield the batches of one table. `member_name` is its name in a zip archive, or empty."""
        limits.check_column_count(len(source.names))
        declared_types = dict(source.types)
        empty_chunk = Chunk([pa.nulls(0, pa.string())] * len(source.names), np.empty(0, np.int64))
        first_chunk = next(source.chunks, empty_chunk)
        gaia = normalization.GaiaColumnConverter(source, first_chunk, self.options.columns)
        self.is_gaia |= bool(gaia.names)
        self._gaia_names.update(gaia.names)
        partitions = {name: value for name, value in partitions.items() if name not in source.names}
        names = self._add_columns([*source.names, *partitions], gaia)
        chunks: Iterator[Chunk] = chain([first_chunk], source.chunks)
        if source.is_untyped and not gaia.names:
            chunks = reject_summary_rows(chunks, source)

        initial_row_count = self.row_count
        for chunk in chunks:
            errors: dict[int, str] = {}
            columns = gaia.convert_chunk(chunk, errors)
            for i, name in enumerate(names[: len(source.names)]):
                if name not in gaia.positions:
                    profile = self.profiles[name]
                    profile.is_measurement |= self.is_gaia or i in declared_types or bool(source.units.get(i))
                    is_untyped = source.is_untyped and declared_types.get(i) != pa.string()
                    columns[name] = self._convert_column(chunk.columns[i], name, source, is_untyped, errors)
                    if profile.is_measurement and self.parser_names.get(name) == {"number"}:
                        source.types |= {i: pa.float64()} if columns[name].type == pa.float64() else {}
            is_kept = np.ones(len(chunk.lines), bool)
            if source.is_untyped and all(column.null_count for column in columns.values()):
                is_kept &= np.asarray(functools.reduce(pc.or_, (column.is_valid() for column in columns.values())))
            for name, value in zip(names[len(source.names) :], partitions.values(), strict=True):
                values = pa.repeat(pa.scalar(value, pa.string()), len(is_kept))
                columns[name] = self._convert_column(values, name, Source([], iter(())), True, errors)
            if gaia.names and self.row_count == initial_row_count and len(chunk.lines):
                self.releases = release.intersect_releases(self.releases, gaia.find_possible_releases(columns))
            is_kept[list(errors)] = False
            rejected_rows = [MalformedRow(int(chunk.lines[i]), text, chunk.format_row(i)) for i, text in errors.items()]
            batch = self._make_batch(columns, chunk, is_kept)
            self._record_malformed_rows(chunk.malformed_rows + rejected_rows, chunk.lines[is_kept], member_name)
            limits.check_malformed_rows(self.malformed_rows, self.row_count, source.row_label, is_final=False)
            if batch.num_rows:
                yield batch
        limits.check_malformed_rows(self.malformed_rows, self.row_count, source.row_label, is_final=True)
        if warning := gaia.sentinel_detector.format_warning():
            source.warnings.append(warning)
        row_count = self.row_count - initial_row_count
        may_be_truncated = row_count in definitions.ROW_LIMITS and definitions.SIMULATED not in self.releases
        if gaia.names and may_be_truncated and service_responses.TRUNCATION_WARNING not in source.warnings:
            source.warnings.append(
                f"the file has exactly {row_count:,} rows, a common query row limit: stars may be missing"
            )
        self.warnings += [f"{member_name}: " * bool(member_name) + warning for warning in source.warnings]

    def _add_columns(self, file_names: list[str], gaia: normalization.GaiaColumnConverter) -> list[str]:
        """Register a table's columns, and return their stored names. The tables of a zip archive must be compatible."""
        names = column_names.make_stored_names(file_names, gaia.positions, definitions.COLUMNS if gaia.names else ())
        spellings = {name.lower(): name for name in self.original_names}
        names = [name if name in gaia.positions else spellings.get(name.lower(), name) for name in names]
        original_names = dict(zip(names, file_names, strict=True))
        original_names |= {name: name for name in gaia.names if name not in original_names}
        require_columns(self.required_columns, original_names)
        has_astrometry = {{*x} >= {*definitions.ASTROMETRY_COLUMNS} for x in (self.original_names, original_names)}
        if self.original_names and (len(has_astrometry) > 1 or self.original_names.keys().isdisjoint(original_names)):
            raise InputError(
                "the columns do not match those of the preceding tables; "
                "unpack the archive and load the tables separately"
            )
        for name, original_name in original_names.items():
            self.original_names.setdefault(name, original_name)
            self.column_types.setdefault(name, "null")
        return names

    def _convert_column(
        self, column: pa.Array, name: str, source: Source, is_untyped: bool, errors_by_row: dict[int, str]
    ) -> pa.Array:
        """Return a non-Gaia `column` in a type of the raw table, and add its unparsable rows to `errors_by_row`."""
        column, profile, options = type_conversion.cast_to_raw_type(column), self.profiles[name], self.options
        user_type = options.column_types.get(name.lower()) or options.column_types.get(
            self.original_names[name].lower()
        )
        # The user's decimal mark also applies to declared strings, but not to the numbers of a typed source.
        has_declared_strings = column.type == pa.string() and not is_untyped
        decimal_mark = (has_declared_strings and options.decimal_mark) or source.decimal_mark
        decimal_mark = decimal_mark if column.type == pa.string() else "."
        column = column.cast(pa.string()) if user_type else column
        if column.type == pa.string() and self.is_gaia:
            column = ids.strip_bytes_literals(column)
        if column.type == pa.string() and (self.is_gaia or not source.has_exact_strings):
            column = type_conversion.normalize_strings(column, _GAIA_NULL_STRINGS if self.is_gaia else ("",))
        if user_type:
            profile.declare_type(user_type, column, options.date_format)
        elif column.type == pa.string() and (is_untyped or source.has_date_strings):
            profile.add_strings(column, decimal_mark, options.date_format, only_dates=not is_untyped)
            # A non-Gaia column must not cause the loss of a star.
            if self.is_gaia and type_inference.WORDS in profile.traits:
                profile.traits.add("string")
        else:
            profile.traits.add(type_conversion.get_type_name(column))
            return column
        traits = profile.traits.union(self._dataset_traits.get(name.lower(), ()))
        if user_type or column.null_count < len(column):
            self.parser_names[name].add(type_inference.get_parser_name(traits))
        if type_inference.decide_type(traits) == "string":
            return column
        strings = type_conversion.normalize_numeric_strings(column)
        values = type_inference.parse_strings(strings, traits, decimal_mark, options.date_format)
        expected = f"of type {user_type}" if user_type else "a number"
        type_conversion.record_parse_errors(strings, values, self.original_names[name], expected, errors_by_row)
        return values

    def _make_batch(self, columns: dict[str, pa.Array], chunk: Chunk, is_kept: np.ndarray) -> pa.RecordBatch:
        """Return the kept rows of `columns` with their row numbers, and update the counts and column types."""
        malformed_lines = [row.line for row in chunk.malformed_rows]
        row_indices = np.arange(len(chunk.lines)) + np.searchsorted(malformed_lines, chunk.lines)
        batch = pa.record_batch(columns | {"_row": pa.array(self._input_row_count + 1 + row_indices)})
        batch = batch if is_kept.all() else batch.filter(is_kept)
        self._input_row_count += len(chunk.lines) + len(malformed_lines)
        self.row_count += batch.num_rows
        typed_columns = {}
        for name in (name for name in self.column_types if name in columns):
            type_names = [self.column_types[name], type_conversion.get_type_name(batch[name])]
            type_name = self.column_types[name] = type_conversion.get_common_type(type_names)
            if type_name != "null":
                typed_columns[name] = type_conversion.cast_column(
                    batch[name], type_conversion.get_arrow_type(type_name)
                )
        return pa.record_batch(typed_columns | {"_row": batch["_row"]})

    def _record_malformed_rows(self, rows: list[MalformedRow], kept_lines: np.ndarray, member_name: str) -> None:
        suffix = f" (in {member_name})" * bool(member_name)
        self.malformed_rows += [row._replace(reason=row.reason + suffix) for row in sorted(rows)]
        last_kept_line = int(kept_lines.max(initial=0))
        earlier_count = 0 if last_kept_line else self.trailing_malformed_count
        self.trailing_malformed_count = earlier_count + sum(row.line > last_kept_line for row in rows)


@contextmanager
def prefix_errors(file: InputPath | str) -> Iterator[None]:
    """Prefix an error's message with `file`. A RetryableError is not about the file, so it passes unchanged."""
    prefix = f"{file}: " * bool(file)
    try:
        yield
    except RetryableError:
        raise
    except StarhouseError as error:
        raise type(error)(f"{prefix}{error}") from error.__cause__
    except pa.ArrowException as error:
        raise InputError(f"{prefix}a column's values do not suit its name or type ({error})") from error


@contextmanager
def _download_if_remote(path: InputPath, storage: InputStorage) -> Iterator[InputPath]:
    """Yield a temporary local copy of a remote file, as the format libraries require. Yield any other path as it is."""
    if isinstance(path, Path) or not path.is_file():
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="starhouse-") as temporary_directory:
        storage.download_file(path, local_copy := Path(temporary_directory, path.name))
        if readme := vizier_readme.find_readme(path):
            storage.download_file(readme, local_copy.with_name(readme.name))
        yield local_copy


def require_columns(required_columns: Sequence[str], original_names: dict[str, str]) -> None:
    """Raise InputError unless each of `required_columns` is a stored name or an original name in `original_names`."""
    known_names = {name.lower() for pair in original_names.items() for name in pair}
    if missing_names := [name for name in required_columns if name.lower() not in known_names]:
        names = [*filter(None, original_names.values())]
        listed_names = ", ".join(names[:_MAX_LISTED_NAMES]) + ", ..." * (len(names) > _MAX_LISTED_NAMES)
        is_astrometry = set(missing_names) <= set(definitions.ASTROMETRY_COLUMNS)
        remedy = "export it with them, or name the columns to use in `features`" if is_astrometry else "check the names"
        raise InputError(f"the table has no column {', '.join(missing_names)} (it has {listed_names}); {remedy}")
