"""The generic dbt test `primary_key`."""

import jinja2

from starhouse.config.project import get_project_directory


def test_primary_key_test_returns_duplicate_and_null_keys(spark):
    rows = "values (1, 'a'), (1, 'b'), (2, null), (3, null), (3, null), (null, 'a') as rows (id, label)"
    source = (get_project_directory() / "tests/dbt/generic/primary_key.sql").read_text()
    macro = source.replace("{% test ", "{% macro ").replace("endtest", "endmacro")
    primary_key = jinja2.Template(macro).make_module({"config": lambda **_: ""}).primary_key
    failures = spark.sql(primary_key(rows, columns=["id"], nullable=["label"])).collect()
    assert {tuple(row) for row in failures} == {(3, None, 2), (None, "a", 1)}
