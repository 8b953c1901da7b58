"""DDL statements on a warehouse."""

from starhouse.pipeline.context import RunContext
from starhouse.spark import ddl
from starhouse.storage.warehouse import Warehouse


def test_a_directory_that_a_statement_set_as_a_schema_location_is_not_deleted(spark, tmp_path):
    warehouse = Warehouse.from_location(tmp_path / "w")
    (external_file := tmp_path / "external/file").parent.mkdir()
    external_file.touch()
    catalog = RunContext(warehouse).open_catalog()
    for statement in ("create schema crm", f"alter schema crm set location '{external_file.parent}'"):
        ddl.execute_statement(catalog, spark, statement)
    RunContext(warehouse).open_catalog()
    assert external_file.exists() and not spark.catalog.databaseExists("crm")
