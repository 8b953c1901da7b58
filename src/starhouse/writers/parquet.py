"""Write Parquet, with the column metadata both in Arrow's fields and in astropy's header."""

import json
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq
from astropy.table import MaskedColumn, meta, represent_mixins_as_columns
from astropy.utils.data_info import serialize_context_as

from starhouse.writers.astropy_tables import build_table
from starhouse.writers.rows import Rows


def write_parquet(rows: Rows, file: BinaryIO) -> None:
    """Write `rows` to `file`, adding a mask column for each string or boolean column that has nulls."""
    types = dict(zip(rows.schema.names, rows.schema.types, strict=True))
    # astropy reads a null number as NaN, but a null string as "None" unless a `<name>.mask` column marks it.
    masked_names = [
        column.name for column in rows.columns if column.has_nulls and types[column.name] in (pa.string(), pa.bool_())
    ]
    table = build_table(rows.columns, meta=rows.provenance)
    table.add_row()
    for name in masked_names:
        table[name] = MaskedColumn(table[name], mask=True)
        table[name].info.serialize_method["parquet"] = "data_mask"
    with serialize_context_as("parquet"):
        table = represent_mixins_as_columns(table)

    fields = {
        column.name: pa.field(
            column.name, types[column.name], metadata={"unit": column.unit, "description": column.description}
        )
        for column in rows.columns
    }
    metadata = {
        f"table::len::{column.name}": str(column.width) for column in rows.columns if types[column.name] == pa.string()
    }
    metadata["table_meta_yaml"] = "\n".join(meta.get_yaml_from_table(table))
    metadata["starhouse"] = json.dumps(rows.provenance)
    schema = pa.schema([*fields.values(), *((f"{name}.mask", pa.bool_()) for name in masked_names)], metadata)
    with pq.ParquetWriter(file, schema) as writer:
        for batch in rows.iter_batches():
            writer.write_batch(
                pa.record_batch([*batch.columns, *(batch[name].is_null() for name in masked_names)], schema)
            )
