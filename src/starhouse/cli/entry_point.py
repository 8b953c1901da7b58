"""Run the command that the arguments name, and convert its failure to a one-line message and an exit code."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

import click

from starhouse.cli.parsing import PROGRAM_NAME, ParsedCommand, parse_arguments
from starhouse.console import is_debug_enabled, print_status
from starhouse.errors import translate_error
from starhouse.spark import interrupts


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line `argv` (by default the process's own, without the program name) and return the exit code."""
    # Freezing saves the interpreter a garbage collection of every imported module's objects at exit.
    atexit.register(gc.freeze)
    with interrupts.exit_on_interrupt(unwind=True):
        try:
            _execute_command(parse_arguments(sys.argv[1:] if argv is None else argv))
        except click.exceptions.Exit as exit_request:  # --help or --version has been printed
            return exit_request.exit_code
        except click.UsageError as error:
            print_status(_format_usage_error(error))
            return error.exit_code
        except BrokenPipeError:
            _discard_stdout()
        except Exception as error:
            if is_debug_enabled():
                raise
            failure = translate_error(error)
            print_status(f"{PROGRAM_NAME}: {failure}")
            return failure.exit_code
    return 0


def _execute_command(command: ParsedCommand) -> None:
    from starhouse.pipeline.context import RunContext

    with RunContext.from_location(command.warehouse).activate_context() as context:
        try:
            command.callback(context, **command.parameters)
        except BrokenPipeError:  # caught here because `activate_context` would translate it into a StarhouseError
            _discard_stdout()


def _format_usage_error(error: click.UsageError) -> str:
    cause = " ".join(error.format_message().split()).removesuffix(".")
    remedy = f"`{error.ctx.command_path if error.ctx else PROGRAM_NAME} --help`."
    return f"{PROGRAM_NAME}: {cause}{' See' if cause.endswith(('?', '?)')) else '; see'} {remedy}"


def _discard_stdout() -> None:
    """Redirect stdout to the null device after its reader, such as `head`, has exited, so that no later flush fails."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
