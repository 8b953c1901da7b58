"""Convert batches of rows to the astropy tables from which astropy writes each format."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from astropy.table import Column as AstropyColumn
from astropy.table import MaskedColumn, Table

from starhouse.writers.rows import Column


def build_table(
    columns: Sequence[Column], arrays: Sequence[np.ndarray] | None = None, meta: dict[str, Any] | None = None
) -> Table:
    """Return a table of `arrays`, or of no rows, with the names, units and descriptions of `columns`."""
    if arrays is None:
        arrays = [
            np.empty(0, f"U{column.width}" if column.is_string else column.type.to_pandas_dtype()) for column in columns
        ]
    table_columns = [
        (MaskedColumn if np.ma.isMaskedArray(values) else AstropyColumn)(
            values, name=column.name, unit=column.unit or None, description=column.description or None
        )
        for column, values in zip(columns, arrays, strict=True)
    ]
    return Table(table_columns, meta=meta, copy=False)
