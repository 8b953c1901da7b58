"""Detects a file that was both renamed and edited: its path is gone, and a new file repeats most of its rows.

Rows are compared by hash, over the columns that both files have. Equal rows are evidence only where they are unlikely
to be equal by chance. In a file with few distinct rows, windows of consecutive rows are therefore compared instead.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from starhouse.ingestion.parts import LoadedFile
from starhouse.readers import type_conversion
from starhouse.storage.locations import Location

# Numbers of consecutive rows in a window. The first that makes most of the missing file's windows unique is used.
WINDOW_LENGTHS = (1, 2, 4, 8, 16, 32, 64)
# With this fraction of unique windows, a file of the same size and distribution repeats about 20% of them by chance.
MIN_UNIQUE_FRACTION = 0.8
# An odd 64-bit constant (2^64 over the golden ratio) for combining hashes in order.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

type Hashes = NDArray[np.uint64]
# Pairs of a lower-case column name and its type, as `type_conversion` names it.
type Columns = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Overlap:
    """A loaded file that no longer exists, and a new file that repeats its rows."""

    missing_path: str
    new_path: str
    # The fraction of the smaller file's rows that both files have.
    repeated_fraction: float


def find_overlaps(
    missing_files: Sequence[LoadedFile], new_files: Sequence[LoadedFile], table_directory: Location
) -> Iterator[Overlap]:
    """Yield an Overlap for each of `missing_files` that shares over half of the smaller file's rows with a new file."""
    files_by_columns = defaultdict(list)
    for file in new_files:
        files_by_columns[_get_columns(file)].append(file)

    @cache
    def build_index(group: Columns, columns: Columns, window_length: int) -> _WindowIndex:
        files = files_by_columns[group]
        return _WindowIndex([_hash_windows(_hash_rows(f, columns, table_directory), window_length) for f in files])

    for missing_file in missing_files:
        for group, files in files_by_columns.items():
            if not (columns := _get_common_columns(_get_columns(missing_file), group)):
                continue
            row_hashes = _hash_rows(missing_file, columns, table_directory)
            for window_length in WINDOW_LENGTHS:
                windows = _hash_windows(row_hashes, window_length)
                if len(unique_windows := _select_unique(windows)) > MIN_UNIQUE_FRACTION * len(windows):
                    fractions = build_index(group, columns, window_length).get_match_fractions(unique_windows)
                    if 2 * fractions.max() > 1:
                        yield Overlap(missing_file.path, files[fractions.argmax()].path, float(fractions.max()))
                    break


class _WindowIndex:
    """The unique windows of several files, sorted by hash, so that one search compares a file with all of them."""

    def __init__(self, windows_by_file: list[Hashes]) -> None:
        self._window_counts = np.array([len(windows) for windows in windows_by_file])
        unique_windows = [_select_unique(windows) for windows in windows_by_file]
        hashes = np.concatenate(unique_windows)
        order = np.argsort(hashes)
        self._hashes = hashes[order]
        self._file_indices = np.repeat(np.arange(len(unique_windows)), list(map(len, unique_windows)))[order]

    def get_match_fractions(self, windows: Hashes) -> NDArray[np.float64]:
        """Return, for each file, the number of `windows` that it has over the smaller of the two window counts."""
        starts = np.searchsorted(self._hashes, windows)
        lengths = np.searchsorted(self._hashes, windows, side="right") - starts
        positions = np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())
        match_counts = np.bincount(self._file_indices[positions], minlength=len(self._window_counts))
        return match_counts / np.clip(self._window_counts, 1, len(windows))


def _get_columns(file: LoadedFile) -> Columns:
    return tuple(sorted((name.lower(), type_name) for name, type_name in file.kinds.items() if type_name != "null"))


def _get_common_columns(first: Columns, second: Columns) -> Columns:
    """Return the shared columns in their widest types, or none unless they are over half of the narrower file's."""
    second_types = dict(second)
    common = tuple(
        (name, type_conversion.get_common_type([type_name, second_types[name]]))
        for name, type_name in first
        if name in second_types
    )
    return common if 2 * len(common) > min(len(first), len(second)) else ()


def _hash_rows(file: LoadedFile, columns: Columns, table_directory: Location) -> Hashes:
    """Return one hash of `columns` for each row of `file`, in the file's order."""
    spellings = {name.lower(): name for name in file.kinds}
    hashes, row_numbers = [], []
    for part in file.parts:
        with (table_directory / part).open("rb") as content, pq.ParquetFile(content, pre_buffer=False) as parquet:
            for batch in parquet.iter_batches(columns=["_row", *(spellings[name] for name, _ in columns)]):
                combined = np.zeros(len(batch), np.uint64)
                for name, type_name in columns:
                    # A part lacks a column that had no value until later in the file.
                    is_stored = spellings[name] in batch.schema.names
                    column = batch[spellings[name]] if is_stored else pa.nulls(len(batch))
                    combined = combined * HASH_MULTIPLIER + _hash_values(
                        type_conversion.cast_column(column, type_conversion.get_arrow_type(type_name))
                    )
                hashes.append(combined)
                row_numbers.append(batch["_row"].to_numpy())
    return np.concatenate(hashes)[np.argsort(np.concatenate(row_numbers), kind="stable")]


def _hash_values(column: pa.Array) -> Hashes:
    # Nulls are hashed separately, since NumPy would convert the integers to floats in a batch that has a null.
    hashes = np.full(len(column), HASH_MULTIPLIER)
    known_values = column.drop_null().to_numpy(zero_copy_only=False)
    hashes[column.is_valid().to_numpy(zero_copy_only=False)] = pd.util.hash_array(known_values)
    return hashes


def _hash_windows(row_hashes: Hashes, window_length: int) -> Hashes:
    windows = np.zeros(max(len(row_hashes) - window_length + 1, 0), np.uint64)
    for offset in range(window_length):
        windows = pd.util.hash_array(windows) + row_hashes[offset : offset + len(windows)]
    return windows


def _select_unique(hashes: Hashes) -> Hashes:
    """Return the hashes that occur exactly once."""
    distinct, counts = np.unique(hashes, return_counts=True)
    return distinct[counts == 1]
