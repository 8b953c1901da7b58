"""Register a study's marts in the session's own catalog, where the team's SQL and BI tools can query them."""

from urllib.parse import unquote

from pyspark.sql import SparkSession

from starhouse.spark.catalog import Catalog
from starhouse.sql import quote_identifier, quote_string
from starhouse.storage.locations import Location, to_spark_uri
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.errors import ConfigurationError, NameCollisionError


def check_catalog(catalog: Catalog, schema: str) -> None:
    """Raise ConfigurationError if tables registered in `schema` would not persist after the process exits."""
    if "." not in schema and not catalog.state.backend.has_shared_catalog():
        raise ConfigurationError(
            f"catalog_schema={schema} needs a catalog that outlasts the run; use Spark Connect, or set "
            "spark.sql.catalogImplementation to hive in the spark-defaults.conf of SPARK_CONF_DIR."
        )


def register_marts(session: SparkSession, warehouse: Warehouse, study: str, schema: str) -> None:
    """Create an external table in `schema` for each mart of `study`, and drop the tables of its former marts.

    No other table is changed. If one has the name of a mart, NameCollisionError is raised after the rest are created.
    """
    quoted_schema = ".".join(map(quote_identifier, schema.split(".")))

    def qualify_name(table: str) -> str:
        return f"{quoted_schema}.{quote_identifier(table)}"

    marts = set(warehouse.list_marts(study))
    session.sql(f"create schema if not exists {quoted_schema}")
    listing = session.sql(f"show tables in {quoted_schema}").collect()
    existing_tables = {row.tableName for row in listing if not row.isTemporary}
    managed_tables = {
        name
        for name in existing_tables
        if _has_location(session, qualify_name(name), warehouse.get_table_path(study, name))
    }
    for name in sorted(marts - existing_tables):
        location = quote_string(to_spark_uri(warehouse.get_table_path(study, name)))
        session.sql(f"create table {qualify_name(name)} using delta location {location}")
    for name in managed_tables - marts:
        session.sql(f"drop table {qualify_name(name)}")  # it is external to Spark, so no file is deleted
    if colliding_names := sorted(marts & existing_tables - managed_tables):
        raise NameCollisionError(
            f"The study is published, but {schema}.{colliding_names[0]} is another table and was not changed; "
            "use a separate catalog_schema for each study."
        )


def _has_location(session: SparkSession, table: str, directory: Location) -> bool:
    properties = {row[0]: row[1] for row in session.sql(f"describe extended {table}").collect()}
    location = properties.get("Location", "").removeprefix("file:")
    return to_spark_uri(directory) in (location, unquote(location))
