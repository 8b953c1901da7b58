"""Tokenizing, splitting and classifying Spark SQL."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from starhouse.spark import ddl, statements
from starhouse.spark.catalog import is_plain_query
from starhouse.spark.schema_aliases import SCHEMA_PREFIX, add_schema_prefix
from starhouse.sql import quote_identifier, quote_string
from starhouse_udfs.errors import QueryError


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.text("abux01 '\"`\\{}%#$\n\r;-/*é", min_size=1))
def test_a_quoted_string_or_identifier_is_one_token(text):
    parts = ["select", quote_string(text), "as", quote_identifier(text), ";"]
    sql = " ".join(parts)
    assert [sql[token.start : token.end] for token in statements.tokenize_sql(sql)] == parts


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("select 'a;b'; -- c;\nselect\n(2d);;", ["select 'a;b';", "select\n(2d);"]),
        ("show tables in a; vacuum a.b -- c", ["show tables in a;", "vacuum a.b"]),
        ("/* a /* b; */ c; */ select r'\\'; select 2", ["select r'\\';", "select 2"]),
        ("select 1; select 'a;", ["select 1;", "select 'a;"]),
        (" ; -- a", []),
    ],
)
def test_a_script_is_split_only_at_semicolons_outside_strings_and_comments(script, expected):
    assert statements.split_statements(script) == expected


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("-- a\n/* b /* c */ d */ ((SELECT 1))", True),
        ("table a.b", True),
        ("from a.b select x", True),
        ("with s as (select 1) INSERT into a.b select * from s", False),
        ("select * from a.b VERSION AS OF 0", False),
        ("select * from a.`b@v1`", False),
        ("/* /* */ select */ drop table a.b", False),
        ("describe detail a.b", False),
        ("", False),
    ],
)
def test_only_a_query_of_the_current_rows_is_plain(sql, expected):
    assert is_plain_query(sql) is expected


@pytest.mark.parametrize(
    ("sql", "expected"),
    [("/* a */ CREATE VIEW a.b", True), ("create or replace view a.b", True), ("create table view", False)],
)
def test_a_view_definition_is_distinguished_from_a_table_definition(sql, expected):
    assert statements.is_create_view(sql) is expected


@pytest.mark.parametrize("sql", ["ALTER VIEW a.b as select 1", "/* c */ alter table c.`a` . b rename to a.c"])
def test_a_statement_whose_effect_cannot_be_stored_is_rejected_before_it_runs(sql):
    with pytest.raises(QueryError, match="is not supported"):
        ddl.execute_statement(None, None, sql)


def test_a_name_after_a_raw_string_and_a_nested_comment_gets_the_schema_prefix():
    sql = "select r'\\' /* /* */ it's raw.sky */ from @raw.sky where x = 'raw.sky'"
    assert add_schema_prefix(sql.replace("@", ""), {"raw"}, {("raw", "sky")}) == sql.replace("@", SCHEMA_PREFIX)
