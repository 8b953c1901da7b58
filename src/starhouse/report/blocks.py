"""The blocks that make up a section of the page. Tables and cells are truncated to a fixed maximum size."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

MAX_ROWS = 200  # Rows per table.
QUERY_ROW_LIMIT = MAX_ROWS + 1  # Rows queried for a table. The extra row shows that it is truncated.
MAX_CELL_LENGTH = 200  # Characters per cell.


@dataclass
class Heading:
    """A subheading, with an optional `anchor` that links can target."""

    macro_name: ClassVar = "heading"
    text: str
    anchor: str = ""


@dataclass
class Note:
    """A paragraph. Text between backticks is rendered as code."""

    macro_name: ClassVar = "note"
    text: str


@dataclass
class Picture:
    """A rendered figure. `name` is also the stem of its PDF file."""

    macro_name: ClassVar = "picture"
    name: str
    caption: str
    image: bytes  # Encoded as WebP.
    size: tuple[int, int]  # Width and height, in CSS pixels.


@dataclass
class Table:
    """Formatted rows of `mart`. `is_number` has one entry per column; `is_highlighted` and `anchors` one per row."""

    macro_name: ClassVar = "table"
    mart: str
    column_titles: list[str]
    is_number: list[bool]
    rows: list[list[str]]
    is_truncated: bool
    is_highlighted: list[bool]
    anchors: list[str]


@dataclass
class ScatterView:
    """Points for the 3D view, as page/scatter_view.js reads them."""

    macro_name: ClassVar = "scatter_view"
    caption: str
    data: dict[str, Any]


@dataclass
class Explorer:
    """Each cluster's stars as JSON, as page/explorer.js reads them."""

    macro_name: ClassVar = "explorer"
    data: str


Block = Heading | Note | Picture | Table | ScatterView | Explorer


@dataclass
class Section:
    """A titled sequence of blocks."""

    title: str
    blocks: list[Block]


def build_table(
    mart: str,
    rows: pd.DataFrame,
    columns: Mapping[str, str],
    is_highlighted: Iterable[bool] = (),
    anchors: Iterable[str] = (),
) -> Table:
    """Format the first MAX_ROWS of `rows` as a table block.

    `columns` maps each column name to "title" or "title|format spec". A column that is absent or all null is omitted.
    """
    visible_rows = rows.head(MAX_ROWS)
    visible_columns = {
        name: text.rsplit("|", 1) if "|" in text else [text, ""]
        for name, text in columns.items()
        if name in visible_rows and visible_rows[name].notna().any()
    }
    cells = [
        [format_cell(value, format_spec) for value in visible_rows[name]]
        for name, (_, format_spec) in visible_columns.items()
    ]
    return Table(
        mart,
        [title for title, _ in visible_columns.values()],
        [visible_rows[name].dtype.kind in "iuf" for name in visible_columns],
        [list(row) for row in zip(*cells, strict=True)],
        len(rows) > MAX_ROWS,
        list(is_highlighted)[:MAX_ROWS],
        list(anchors)[:MAX_ROWS],
    )


def format_cell(value: Any, format_spec: str = "") -> str:
    """Format `value` for display. Without `format_spec`, integers and values from 1000 up have no decimals."""
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, str):
        return truncate_text(value, MAX_CELL_LENGTH)
    is_count = math.isfinite(value) and abs(value) < 1e15 and (value == round(value) or abs(value) >= 1000)
    return format(value, format_spec or (",.0f" if is_count else ".4g")).replace("-", "\N{MINUS SIGN}")


def truncate_text(text: object, max_length: int) -> str:
    """Collapse the whitespace in `text` and truncate it to `max_length` characters, including the ellipsis."""
    text = " ".join(str(text).split())
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def format_label(name: str) -> str:
    """Return a snake_case `name` with spaces between its words."""
    return name.replace("_", " ")
