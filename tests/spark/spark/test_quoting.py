"""Quoting of strings and identifiers, checked by Spark."""

from hypothesis import given, settings
from hypothesis import strategies as st

from starhouse.sql import quote_identifier, quote_string

SPECIAL_STRINGS = st.text("ab '\"`\\{}%#$\n;-é", min_size=1)


@settings(derandomize=True, deadline=None, max_examples=15, database=None)
@given(SPECIAL_STRINGS)
def test_a_quoted_string_and_identifier_round_trip_through_spark(spark, text):
    query = f"select {quote_string(text + ' a.b')} as {quote_identifier(text)}"
    result = spark.sql(query)
    assert (result.columns, result.first()[0]) == ([text], text + " a.b")
