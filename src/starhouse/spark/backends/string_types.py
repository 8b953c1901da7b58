"""Remove the collation names that a Spark Connect server adds to string types.

The server names a collation in each string type that Python sends it. Delta would write that name to the table's log,
which only Spark could then read. A type that is sent as SQL text gets no such name.
"""

from pyspark.sql import Column, DataFrame
from pyspark.sql.types import ArrayType, DataType, MapType, StringType, StructField, StructType

from starhouse.sql import quote_identifier


def cast_to_plain_strings(rows: DataFrame) -> DataFrame:
    """Return `rows` with each column that contains a default string type cast to the same type, written as SQL."""

    def cast_column(field: StructField) -> Column:
        column = rows[quote_identifier(field.name)]
        if not _contains_default_string(field.dataType):
            return column
        return column.cast(_format_sql_type(field.dataType)).alias(field.name, metadata=field.metadata)

    return rows.select([cast_column(field) for field in rows.schema])


def _contains_default_string(data_type: DataType) -> bool:
    """Return whether `data_type` contains a string type for which the user has chosen no collation."""
    match data_type:
        case StructType():
            return any(_contains_default_string(field.dataType) for field in data_type)
        case ArrayType():
            return _contains_default_string(data_type.elementType)
        case MapType():
            return _contains_default_string(data_type.keyType) or _contains_default_string(data_type.valueType)
    return data_type == StringType()


def _format_sql_type(data_type: DataType) -> str:
    match data_type:
        case StructType():
            fields = (f"{quote_identifier(field.name)}: {_format_sql_type(field.dataType)}" for field in data_type)
            return f"struct<{', '.join(fields)}>"
        case ArrayType():
            return f"array<{_format_sql_type(data_type.elementType)}>"
        case MapType():
            return f"map<{_format_sql_type(data_type.keyType)}, {_format_sql_type(data_type.valueType)}>"
    return data_type.simpleString()
