"""Serve the marts to JDBC and ODBC tools, read-only, until interrupted.

The password is STARHOUSE_PASSWORD, or else is generated at each start. Any user name is accepted.
"""

import ipaddress
import os
import secrets
import signal
import socket
from contextlib import suppress

import click

from starhouse.cli.parsing import define_command
from starhouse.console import print_status
from starhouse.pipeline.context import RunContext
from starhouse.server import landlock, supervisor
from starhouse.spark import interrupts
from starhouse.storage.warehouse import RAW_SCHEMA, RUN_LOG_SCHEMA
from starhouse_udfs.errors import ConfigurationError

GENERATED_PASSWORD_BYTES = 16
NO_SANDBOX_WARNING = (
    "This system cannot sandbox the server (that requires Landlock, in Linux 6.2 or later), so it serves a temporary "
    "copy of the marts. Only the server's check of each statement prevents a client from accessing your other files."
)
NO_ENCRYPTION_WARNING = (
    "Other machines can connect, and neither password nor rows are encrypted; an SSH tunnel is safer."
)


@define_command(__doc__)
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", default=10000, help="The port to listen on; 0 selects any free port.")
@click.option("--copy", "use_copy", is_flag=True, help="Serve a copy of the tables instead of the warehouse.")
@click.option(
    "--include",
    "extra_schemas",
    multiple=True,
    type=click.Choice((RAW_SCHEMA, RUN_LOG_SCHEMA)),
    help="Also serve the tables of this schema. May be repeated.",
)
def run_command(context: RunContext, host: str, port: int, use_copy: bool, extra_schemas: tuple[str, ...]) -> None:
    """Start the server, print its connection details, and keep its tables current until a termination signal."""
    warehouse = context.warehouse
    warehouse.require_exists()
    port = supervisor.find_free_port(host, port)
    configured_password = os.environ.get("STARHOUSE_PASSWORD")
    password = configured_password or secrets.token_hex(GENERATED_PASSWORD_BYTES)
    if not password.isascii():
        raise ConfigurationError("STARHOUSE_PASSWORD has non-ASCII characters, which Hive's login corrupts; change it.")
    if not landlock.is_available():
        print_status(NO_SANDBOX_WARNING)
    if not ipaddress.ip_address(socket.getaddrinfo(host, port)[0][4][0]).is_loopback:
        print_status(NO_ENCRYPTION_WARNING)
    for signal_number in interrupts.TERMINATION_SIGNALS:  # a signal is the normal end of this command
        signal.signal(signal_number, signal.default_int_handler)

    # The server receives no S3 credentials, so it cannot read a remote warehouse.
    use_copy = use_copy or warehouse.is_remote or not landlock.is_available()
    with (
        suppress(KeyboardInterrupt),
        supervisor.run_server(warehouse, host, port, password, use_copy, list(extra_schemas)) as server,
    ):
        schemas = sorted({mart.study for mart in server.marts.values()})
        print(f"Serving {len(server.marts)} marts of {', '.join(schemas) or 'no study yet'}; Ctrl-C stops.")
        print(f"URL:      jdbc:hive2://{f'[{host}]' if ':' in host else host}:{port}")
        print("User:     starhouse")
        print(f"Password: {'as in STARHOUSE_PASSWORD' if configured_password else password}", flush=True)
        server.refresh_until_interrupted()
