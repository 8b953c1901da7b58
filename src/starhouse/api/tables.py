"""Read a table or a query's result into pandas or astropy."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from astropy.table import Table

    from starhouse.storage.locations import Location


def to_pandas(table_or_query: str, warehouse: str | Location | None = None) -> pd.DataFrame:
    """Return the rows of "STUDY.TABLE", or of a Spark SQL query, as a DataFrame.

    `warehouse` defaults to STARHOUSE_WAREHOUSE, or ./warehouse. `attrs` holds the units, descriptions, run and
    settings. Integer and boolean columns with nulls get pandas' nullable dtypes, since a float would round a source_id.
    """
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq

    with _export_to_parquet(table_or_query, warehouse) as file:
        rows = pq.read_table(file)
    fields = [field for field in rows.schema if field.metadata]  # the other fields are null masks for astropy
    frame = rows.select([field.name for field in fields]).to_pandas()
    for field in fields:
        if rows[field.name].null_count and (pa.types.is_integer(field.type) or field.type == pa.bool_()):
            dtype = pd.BooleanDtype() if field.type == pa.bool_() else pd.Int64Dtype()
            frame[field.name] = rows[field.name].to_pandas(types_mapper={field.type: dtype}.get)
    frame.attrs = json.loads(rows.schema.metadata[b"starhouse"])
    for key in ("unit", "description"):
        frame.attrs[f"{key}s"] = {
            field.name: value.decode() for field in fields if (value := field.metadata[key.encode()])
        }
    return frame


def to_astropy(table_or_query: str, warehouse: str | Location | None = None) -> Table:
    """Return the rows of `to_pandas` as a Table with units, descriptions and masks. `meta` has the run and settings."""
    from astropy.table import Table

    frame = to_pandas(table_or_query, warehouse)
    units, descriptions = frame.attrs.pop("units"), frame.attrs.pop("descriptions")
    for name in frame.select_dtypes("datetimetz"):
        frame[name] = frame[name].dt.tz_localize(None)  # astropy makes a Time, in UTC, only of a naive timestamp
    table = Table.from_pandas(frame, units=units)
    table.meta = frame.attrs
    for name, description in descriptions.items():
        table[name].info.description = description
    return table


@contextmanager
def _export_to_parquet(table_or_query: str, warehouse: str | Location | None) -> Iterator[Path]:
    from starhouse.pipeline import queries
    from starhouse.pipeline.context import RunContext
    from starhouse.writers.export import export_table

    context = RunContext.from_location(warehouse)
    with context.activate_context(), tempfile.TemporaryDirectory(prefix="starhouse-") as scratch_directory:
        file = Path(scratch_directory, "rows.parquet")
        queries.start_query_session(context)
        export_table(context, table_or_query, file)
        yield file
