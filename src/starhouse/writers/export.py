"""Export a table or a query result to a file."""

import gzip
import importlib
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as sf

from starhouse.config.project import read_column_descriptions
from starhouse.pipeline import queries
from starhouse.pipeline.context import RunContext
from starhouse.sql import extract_sql_words, quote_identifier
from starhouse.storage.files import list_spark_parts
from starhouse.storage.locations import to_spark_uri
from starhouse.storage.warehouse import Warehouse
from starhouse.writers import provenance, units
from starhouse.writers.rows import Rows
from starhouse_udfs.errors import ConfigurationError

# The module and function that write each suffix. A module is imported only when its format is requested.
WRITERS = {
    ".csv": ("text", "write_csv"),
    ".ecsv": ("text", "write_ecsv"),
    ".parquet": ("parquet", "write_parquet"),
    ".fits": ("fits", "write_fits"),
    ".fit": ("fits", "write_fits"),
    ".vot": ("votable", "write_votable"),
    ".votable": ("votable", "write_votable"),
    ".xml": ("votable", "write_votable"),
    ".tex": ("latex", "write_latex"),
    ".mrt": ("mrt", "write_mrt"),
}
# The types that the writers take. `_convert_to_scalar_types` converts the others to strings.
_SCALAR_TYPES = (
    types.NumericType,
    types.BooleanType,
    types.StringType,
    types.DateType,
    types.TimestampType,
    types.TimestampNTZType,
)


def get_writer(target: Path) -> Callable[[Rows, BinaryIO], None]:
    """Return the function that writes the format given by the suffix of `target`."""
    name = target.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix not in WRITERS or name.endswith(".parquet.gz"):
        raise ConfigurationError(
            f"The suffix of {target.name} is not a supported export format; "
            "use .csv, .ecsv, .fits, .vot, .tex or .mrt, each with or without .gz, or .parquet."
        )
    module, function = WRITERS[suffix]
    return getattr(importlib.import_module(f"{__package__}.{module}"), function)


def export_table(context: RunContext, table_or_query: str, target: Path) -> int:
    """Write a table or a query result to `target` atomically, and return the number of rows."""
    warehouse, write_rows = context.warehouse, get_writer(target)
    sql = _build_query(warehouse, table_or_query)
    sql_words = extract_sql_words(sql)
    result, record = queries.read_consistent_snapshot(
        warehouse, lambda: (queries.run_query(context, sql), provenance.build_provenance(warehouse, sql, sql_words))
    )
    result, descriptions_by_model = _convert_to_scalar_types(result), read_column_descriptions()
    column_units = units.find_units(warehouse, sql_words, result.columns, descriptions_by_model)
    # Only a VOTable stores the epoch, so the query that finds it is skipped for other formats.
    has_frame = write_rows.__name__ == "write_votable" and any(map(column_units.get, units.FRAMES))

    with (
        context.create_shared_directory() as spool_directory,
        tempfile.TemporaryDirectory(prefix=".starhouse-", dir=target.parent) as staging_directory,
    ):
        # Spark numbers the part files by partition, so sorting them by name preserves the query's order.
        result.write.parquet(to_spark_uri(spool_directory / "rows"))
        epoch_year = provenance.find_epoch_year(context, sql_words) if has_frame else None
        rows = Rows(
            list_spark_parts(spool_directory / "rows"),
            _find_column_descriptions(descriptions_by_model, sql_words),
            column_units,
            record,
            epoch_year,
        )
        staged_file = Path(staging_directory, target.name)
        with gzip.open(staged_file, "wb", 4) if target.suffix.lower() == ".gz" else staged_file.open("wb") as file:
            write_rows(rows, file)  # type: ignore[arg-type]
        staged_file.replace(target)
        return rows.row_count


def _build_query(warehouse: Warehouse, table_or_query: str) -> str:
    """Return a query unchanged, or a SELECT for a table name, which is qualified if exactly one study has it."""
    name = table_or_query.strip().lower()
    if not re.fullmatch(r"\w+(\.\w+)?", name):
        return table_or_query
    studies = [study for study in warehouse.list_studies() if name in warehouse.list_tables(study)]
    if len(studies) > 1:
        raise ConfigurationError(f"Several studies have the table {name}; qualify it, as in {studies[0]}.{name}.")
    return "select * from " + ".".join(map(quote_identifier, [*studies, *name.split(".")]))


def _convert_to_scalar_types(result: DataFrame) -> DataFrame:
    """Return `result` with unique column names, and with strings in place of the types outside _SCALAR_TYPES."""
    names: list[str] = []
    for position, name in enumerate(result.columns, 1):
        names.append(f"{name}_{position}" if name.lower() in map(str.lower, names) else name)

    def convert_column(field: types.StructField) -> Column:
        column, data_type = sf.col(quote_identifier(field.name)), field.dataType
        if isinstance(data_type, _SCALAR_TYPES):
            return column
        if isinstance(data_type, types.ArrayType | types.MapType | types.StructType):
            return sf.to_json(column)
        return sf.hex(column) if isinstance(data_type, types.BinaryType) else column.cast("string")

    result = result.toDF(*names)
    return result.select([convert_column(field).alias(field.name) for field in result.schema])


def _find_column_descriptions(descriptions_by_model: dict[str, dict[str, str]], sql_words: set[str]) -> dict[str, str]:
    """Return the column descriptions of the models in `sql_words`, omitting those that conflict."""
    descriptions_by_column: dict[str, set[str]] = {}
    for model, columns in descriptions_by_model.items():
        if model in sql_words:
            for name, description in columns.items():
                descriptions_by_column.setdefault(name, set()).add(description)
    return {name: descriptions.pop() for name, descriptions in descriptions_by_column.items() if len(descriptions) == 1}
