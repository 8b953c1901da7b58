"""Escaping for Jinja and spreadsheets."""

from hypothesis import given, settings
from hypothesis import strategies as st
from jinja2 import Template

from starhouse.text import escape_jinja, escape_spreadsheet_cell

SPECIAL_STRINGS = st.text("ab '\"`\\{}%#$\n;-é", min_size=1)


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(SPECIAL_STRINGS)
def test_an_escaped_string_renders_to_itself(text):
    assert Template(escape_jinja(text), keep_trailing_newline=True).render() == text


def test_a_formula_is_escaped_and_a_signed_number_is_not():
    assert [escape_spreadsheet_cell(text) for text in ("=1+1", "-2+3", "-2.5", "a")] == ["'=1+1", "'-2+3", "-2.5", "a"]
