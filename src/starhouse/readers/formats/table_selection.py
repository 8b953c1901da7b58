"""Select one table of a file that has several."""

from collections.abc import Sequence
from typing import NamedTuple

from starhouse.readers.gaia import column_candidates, definitions


class TableSummary(NamedTuple):
    """The metadata by which a table is selected."""

    title: str
    column_names: list[str]
    # The size in rows or in bytes, depending on the format. It is 0 if the table has no rows.
    size: int


def select_table(tables: Sequence[TableSummary], warnings: list[str]) -> int:
    """Return the index of the table with the most Gaia id and astrometry columns, with ties broken by size.

    If no table has two such columns, return the first that has rows. If several tables have rows, append to `warnings`.
    """

    def score_table(index: int) -> tuple[bool, int, int]:
        table = tables[index]
        names = {candidate.name for candidate in column_candidates.find_column_candidates(table.column_names)}
        gaia_column_count = len(names & {"source_id", *definitions.ASTROMETRY_COLUMNS})
        return (table.size > 0, gaia_column_count, table.size) if gaia_column_count > 1 else (table.size > 0, 0, 0)

    selected_index = max(range(len(tables)), key=score_table)
    if sum(table.size > 0 for table in tables) > 1:
        title = f" ({tables[selected_index].title})" if tables[selected_index].title else ""
        warnings.append(f"the file holds {len(tables)} tables, and only number {selected_index + 1}{title} was read")
    return selected_index
