"""A user's DDL statements do not damage external files."""

import pytest

from starhouse.pipeline.context import RunContext
from starhouse.spark import ddl
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.errors import NameCollisionError
from tests.support.external_files import (
    read_contents,
    write_external_file,
    write_external_table,
)


def test_a_users_statement_neither_replaces_nor_executes_external_files(spark, tmp_path):
    warehouse = Warehouse.from_location(tmp_path)
    write_external_table(table := warehouse.get_table_path("crm", "seed"))
    write_external_file(table / "README")
    write_external_file(warehouse.get_table_path("crm", "plans") / "a.csv")
    warehouse.get_definition_path("crm", "cleanup").write_text("delete from crm.seed")
    initial_contents = read_contents(warehouse.get_schema_path("crm"))
    catalog = RunContext(warehouse).open_catalog()
    statements = ["create view crm.cleanup as select 1", "create table crm.plans (x int) using delta"]
    for statement in [*statements, "drop table crm.seed"]:
        with pytest.raises(NameCollisionError):
            ddl.execute_statement(catalog, spark, statement)
    assert read_contents(warehouse.get_schema_path("crm")) == initial_contents
