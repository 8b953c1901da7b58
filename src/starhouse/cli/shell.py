"""Read SQL statements from a terminal, with history, or from a pipe."""

import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

from platformdirs import user_state_path

from starhouse.console import print_status
from starhouse.pipeline.context import RunContext
from starhouse.spark.statements import split_statements, tokenize_sql

EXIT_COMMANDS = ("exit", "quit", "\\q")
MAX_HISTORY_LINES = 1000
# The interval at which the jobs of a cancelled statement are cancelled again.
POLL_INTERVAL_SECONDS = 0.1


def run_shell(context: RunContext, execute_statement: Callable[[str], None], warm_up: Callable[[], object]) -> None:
    """Call `execute_statement` for each statement on stdin.

    A script stops at its first error. At a terminal, an error or Ctrl-C ends only the current statement, and `warm_up`
    runs while the first statement is being typed. An error of `warm_up` is ignored.
    """
    if not sys.stdin.isatty():
        for statement in split_statements(sys.stdin.read()):
            execute_statement(statement)
        return
    print_status("End each statement with a semicolon; try `show schemas;`. Ctrl-D exits.")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # KeyboardInterrupt must not be raised inside a call to the JVM, so statements run in a separate thread.
    with ThreadPoolExecutor(1) as executor:
        executor.submit(warm_up)
        for statement in _prompt_for_statements():
            future, is_cancelled = executor.submit(execute_statement, statement), False
            while not future.done():
                try:
                    if is_cancelled:
                        context.sessions.backend.cancel_jobs()  # repeated, since a statement may run several jobs
                    wait([future], timeout=POLL_INTERVAL_SECONDS)
                except KeyboardInterrupt:
                    is_cancelled = True
            if error := future.exception():
                print_status("Cancelled." if is_cancelled else str(context.translate_error(error)))


def _prompt_for_statements() -> Iterator[str]:
    """Yield each statement that is typed at the terminal, until end of file or one of EXIT_COMMANDS."""
    import readline

    history_file = user_state_path("starhouse", ensure_exists=True) / "sql_history"
    history_file.touch(0o600)
    with suppress(OSError):  # libedit rejects an empty file
        readline.read_history_file(history_file)
    readline.set_history_length(MAX_HISTORY_LINES)
    buffer = ""
    while True:
        try:
            buffer += input("      ...> " if buffer.strip() else "starhouse> ") + "\n"
        except KeyboardInterrupt:
            buffer = ""
            print()
        except EOFError:
            print()
            return
        readline.write_history_file(history_file)
        if buffer.strip().rstrip(";").lower() in EXIT_COMMANDS:
            return
        if (tokens := tokenize_sql(buffer)) and tokens[-1].text == ";":
            statements, buffer = split_statements(buffer), ""
            yield from statements
