"""Parse the command line with click, without running the command.

The command runs after click has returned. `click.Command.main` would intercept KeyboardInterrupt and BrokenPipeError,
and dbt, which runs inside our commands, must find no click context but its own.
"""

import ast
import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

PROGRAM_NAME = "starhouse"
COMMANDS_DIRECTORY = Path(__file__).with_name("commands")
# The width to which `--help` is wrapped if the terminal allows it, in characters.
MAX_HELP_WIDTH = 120

type ParameterValidator = Callable[[click.Context], None]


@dataclass(frozen=True)
class ParsedCommand:
    """A command's function, which takes a RunContext and `parameters`, and the value of `--warehouse`."""

    callback: Callable[..., None]
    parameters: dict[str, Any]
    warehouse: str | None


class DeferredCommand(click.Command):
    """A subcommand that accepts `--warehouse`, and whose invocation only returns a ParsedCommand."""

    def __init__(self, *, validate_parameters: ParameterValidator | None, **options: Any) -> None:
        super().__init__(**options)
        self._validate_parameters = validate_parameters
        self.params.append(_create_warehouse_option())

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            remaining_arguments = super().parse_args(ctx, args)
            if self._validate_parameters:
                self._validate_parameters(ctx)
        except click.UsageError as error:
            error.ctx = ctx  # click omits the context if an option lacks its value
            raise
        return remaining_arguments

    def invoke(self, ctx: click.Context) -> ParsedCommand:
        assert self.callback
        parameters = dict(ctx.params)
        warehouse = parameters.pop("warehouse") or ctx.find_root().params["warehouse"]
        return ParsedCommand(self.callback, parameters, warehouse)


class LazyGroup(click.Group):
    """The modules of COMMANDS_DIRECTORY as subcommands. For a fast start, only the requested one is imported."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(file.stem for file in COMMANDS_DIRECTORY.glob("[a-z]*.py"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in (names := self.list_commands(ctx)):
            raise click.NoSuchCommand(cmd_name, possibilities=names, ctx=ctx)
        return importlib.import_module(f"starhouse.cli.commands.{cmd_name}").run_command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, _read_summary(name)) for name in self.list_commands(ctx)])


def define_command(
    help_text: str | None, takes_sql: bool = False, validate_parameters: ParameterValidator | None = None
) -> Callable[[Callable[..., None]], DeferredCommand]:
    """Return the decorator that makes a function of a RunContext and its click parameters a subcommand.

    With `takes_sql`, an argument may start with `--`, as a SQL comment does. See `options.validate_sql_argument`.
    `validate_parameters` raises `click.UsageError` for a combination of parameters that is not allowed.
    """
    return click.command(
        cls=DeferredCommand,
        help=help_text,
        validate_parameters=validate_parameters,
        context_settings={"ignore_unknown_options": takes_sql},
    )


def parse_arguments(arguments: Sequence[str]) -> ParsedCommand:
    """Return the command that `arguments` name.

    Raise `click.UsageError` if they are invalid, and `click.exceptions.Exit` after printing the help or the version.
    """
    group = LazyGroup(
        PROGRAM_NAME,
        help="Find star clusters in Gaia catalogues, and choose k for any table.",
        params=[_create_warehouse_option()],
        no_args_is_help=False,
        context_settings={
            "help_option_names": ["-h", "--help"],
            "max_content_width": MAX_HELP_WIDTH,
            "show_default": True,
        },
    )
    click.version_option(package_name=PROGRAM_NAME, message="%(prog)s %(version)s")(group)
    with group.make_context(PROGRAM_NAME, list(arguments)) as click_context:
        return group.invoke(click_context)


def _create_warehouse_option() -> click.Option:
    help_text = "A directory, or s3://BUCKET/PREFIX. Default: STARHOUSE_WAREHOUSE, or ./warehouse."
    return click.Option(["--warehouse"], metavar="DIR", help=help_text)


def _read_summary(command_name: str) -> str:
    """Return the first line of the docstring of a command's module, without importing the module."""
    module = ast.parse((COMMANDS_DIRECTORY / f"{command_name}.py").read_bytes())
    return (ast.get_docstring(module) or "").partition("\n")[0]
