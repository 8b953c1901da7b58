"""The click parameters that several commands share."""

from collections.abc import Callable, Sequence
from typing import Any

import click

overwrite_option = click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")


def add_reader_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add an option for each field of `ReadOptions` to a command, as the parameters of `ingest_files`."""
    options = [
        click.option(
            "--encoding", metavar="NAME", help="The encoding of text files, such as cp1252 or utf-16. Default: utf-8."
        ),
        click.option(
            "--delimiter", metavar="CHAR", help="The field delimiter of text files: a character, tab or space."
        ),
        click.option(
            "--header-row",
            type=click.IntRange(min=0),
            metavar="N",
            help="The line or sheet row that holds the column names; 0 if there is none.",
        ),
        click.option("--decimal-mark", type=click.Choice([".", ","]), help="The decimal mark of numbers in text."),
        click.option("--date-format", metavar="FORMAT", help="The strptime format of dates, such as %d/%m/%Y."),
        click.option("--sheet", metavar="NAME", help="The name or 1-based number of a workbook's sheet."),
        click.option(
            "--column-type",
            "column_types",
            multiple=True,
            callback=_parse_assignments,
            metavar="NAME=TYPE",
            help="A column's type: string, bigint, double, decimal(P,S), boolean, date, timestamp or timestamp_ntz.",
        ),
        click.option(
            "--column",
            "columns",
            multiple=True,
            callback=_parse_assignments,
            metavar="NAME=HEADING",
            help="The files' name for one of Gaia's columns, as in parallax=Plx_2; empty if they lack the column.",
        ),
    ]
    for option in reversed(options):
        function = option(function)
    return function


def validate_sql_argument(click_context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    """Return `value`, unless it is an unknown option. SQL that starts with a `--` comment contains whitespace."""
    if value and value.startswith("-") and len(value.split()) == 1:
        raise click.NoSuchOption(value, ctx=click_context)
    return value


def _parse_assignments(
    click_context: click.Context, parameter: click.Parameter, assignments: Sequence[str]
) -> dict[str, str]:
    values = {}
    for assignment in assignments:
        name, separator, value = assignment.partition("=")
        if not separator:
            raise click.BadParameter(f"{assignment!r} is not {parameter.metavar}")
        values[name.strip()] = value.strip()
    return values
