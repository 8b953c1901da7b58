"""The result of every format reader: a table's metadata and its columns, in chunks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


class MalformedRow(NamedTuple):
    """A rejected row. `line` is its line number, or its row number in a format without lines; both start at 1."""

    line: int
    reason: str
    text: str


@dataclass
class Chunk:
    """Consecutive rows of a table, as one array for each column."""

    columns: list[pa.Array]
    # The line number of each row, or its row number in a format without lines. Shape (rows,).
    lines: NDArray[np.int64]
    malformed_rows: list[MalformedRow] = field(default_factory=list)
    # Returns the raw text of the row at an index. None if the format has no row text.
    get_row_text: Callable[[int], str] | None = None

    def format_row(self, row: int) -> str:
        """Return the text of the row at index `row`."""
        return self.get_row_text(row) if self.get_row_text else ",".join(str(column[row]) for column in self.columns)


@dataclass
class Source:
    """A table's column names and metadata, and an iterator over its rows.

    The dictionaries are keyed by column index.
    """

    names: list[str]
    chunks: Iterator[Chunk]
    units: dict[int, str] = field(default_factory=dict)
    descriptions: dict[int, str] = field(default_factory=dict)
    # The declared celestial frame of each coordinate column, as keyword arguments of astropy's SkyCoord.
    frames: dict[int, dict[str, Any]] = field(default_factory=dict)
    # Free text about the table, such as comments or the query, which may name the Gaia release.
    comments: str = ""
    warnings: list[str] = field(default_factory=list)
    # True if string columns may hold numbers or booleans, as in a CSV.
    is_untyped: bool = False
    # True if string columns may hold dates but not numbers, as in JSON.
    has_date_strings: bool = False
    # True if padding and empty strings are data, so that strings are not normalized.
    has_exact_strings: bool = False
    decimal_mark: str = "."
    # The known column types. The consumer adds those that it infers, so that later chunks are parsed in one step.
    types: dict[int, pa.DataType] = field(default_factory=dict)

    @property
    def row_label(self) -> str:
        return "line" if self.is_untyped else "row"


def make_chunks(column_batches: Iterator[list[pa.Array]]) -> Iterator[Chunk]:
    """Yield a Chunk for each list of columns in `column_batches`, with rows numbered from 1."""
    first_row_number = 1
    for columns in column_batches:
        row_count = len(columns[0])
        yield Chunk(columns, np.arange(first_row_number, first_row_number + row_count))
        first_row_number += row_count
