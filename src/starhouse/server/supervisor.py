"""Start the server with minimal privileges, and notify it of each new build. No warehouse lock is taken."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from deltalake.exceptions import DeltaError

from starhouse.console import print_status
from starhouse.server import landlock, marts
from starhouse.spark import jars, jvm
from starhouse.spark.machine import MachineResources
from starhouse.storage import files
from starhouse.storage.warehouse import RAW_SCHEMA, Warehouse
from starhouse_udfs.errors import ConfigurationError, ServiceError, SetupError, StarhouseError

POLL_SECONDS = 0.5  # The interval between polls of a local warehouse.
REMOTE_POLL_SECONDS = 5  # On S3, a poll takes several requests per mart.
STARTUP_TIMEOUT_SECONDS = 60  # The time allowed for Hive to bind its port.
MAX_FAILED_POLLS = 10  # A concurrent publication fails one or two polls; more mean that the warehouse is unreadable.
# A client can read the server's environment with ${env:NAME} in SQL, so only these variables are inherited.
INHERITED_VARIABLES = ("PATH", "HOME", "LANG", "LC_ALL", "JAVA_HOME", "PYTHONPATH", "XDG_CACHE_HOME", "LD_LIBRARY_PATH")
STARHOUSE_VARIABLES = ("STARHOUSE_CORES", "STARHOUSE_MEMORY", "STARHOUSE_JARS", "STARHOUSE_DEBUG")
SYSTEM_PATHS = (
    *("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/share", "/usr/local/lib"),
    *("/nix/store", "/proc", "/sys/fs/cgroup", "/sys/devices/system/cpu", "/dev/random", "/dev/urandom"),
    *("/etc/ld.so.cache", "/etc/localtime", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/hosts"),
    *("/etc/host.conf", "/etc/resolv.conf", "/etc/crypto-policies", "/etc/java"),
)


class Server:
    """The supervisor's handle on the server subprocess. `marts` holds the tables that are currently served."""

    def __init__(
        self,
        warehouse: Warehouse,
        process: subprocess.Popen[str],
        copy_directory: Path | None,
        included_schemas: Collection[str],
    ) -> None:
        self.warehouse, self.process, self.copy_directory = warehouse, process, copy_directory
        self.included_schemas = included_schemas
        self._failed_poll_count = 0
        self.version_tokens: marts.VersionTokens | None = None
        self.marts: dict[str, marts.Mart] = {}

    def refresh_marts(self) -> bool:
        """Poll the warehouse once, and return whether the served marts were updated."""
        try:
            version_tokens = marts.read_version_tokens(self.warehouse, self.included_schemas)
            if version_tokens == self.version_tokens:
                self._failed_poll_count = 0
                return False
            current_marts = marts.prepare_marts(self.warehouse, version_tokens, self.copy_directory)
            if version_tokens != marts.read_version_tokens(self.warehouse, self.included_schemas):
                return False
        except OSError, DeltaError, StarhouseError:
            self._failed_poll_count += 1
            if self._failed_poll_count > MAX_FAILED_POLLS:
                raise
            return False  # A build was published during the poll, so the next poll retries.
        self.send_message(current_marts)
        for name, message in self._read_response()["table_errors"].items():
            print_status(f"{name} is not served: {message}")
        if self.copy_directory:  # The previous copies are kept for queries that are still running.
            marts.remove_copies(self.copy_directory, keep=[*current_marts.values(), *self.marts.values()])
        self.version_tokens, self.marts = version_tokens, current_marts
        return True

    def refresh_until_interrupted(self) -> None:
        """Poll the warehouse until interrupted. Raise ServiceError if the subprocess exits."""
        while self.process.poll() is None:
            time.sleep(REMOTE_POLL_SECONDS if self.warehouse.is_remote else POLL_SECONDS)
            if self.refresh_marts():
                print_status(f"The warehouse changed; now serving {len(self.marts)} marts.")
        self._read_response()

    def send_message(self, message: Any) -> None:
        """Write `message` to the subprocess as one line of JSON."""
        with suppress(BrokenPipeError):  # If the process has exited, its response gives the reason.
            print(json.dumps(message), file=self.process.stdin, flush=True)

    def _read_response(self) -> dict[str, Any]:
        assert self.process.stdout
        response = json.loads(self.process.stdout.readline() or '{"error": "its process ended"}')
        if "error" in response:
            raise ServiceError(f"The server stopped ({response['error']}); set STARHOUSE_DEBUG=1 to see Spark's log.")
        return response


@contextmanager
def run_server(
    warehouse: Warehouse, host: str, port: int, password: str, copy: bool, included_schemas: Collection[str] = ()
) -> Iterator[Server]:
    """Start a server for the marts and the reserved schemas in `included_schemas`, and yield it once it listens.

    With `copy`, it serves copies of the tables instead of the warehouse.
    """
    machine = MachineResources.from_settings({})
    readable = _list_runtime_paths(machine)
    if machine.scratch_directory:
        machine.scratch_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="starhouse-serve-", dir=machine.scratch_directory) as directory:
        scratch_directory, copy_directory = Path(directory, "scratch"), Path(directory, "copies")
        scratch_directory.mkdir()
        copy_directory.mkdir()
        start_process = partial(
            subprocess.Popen,
            [sys.executable, "-B", "-P", "-m", "starhouse.server.server"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=scratch_directory,
            env={name: value for name, value in os.environ.items() if name in INHERITED_VARIABLES + STARHOUSE_VARIABLES}
            | {"TMPDIR": str(scratch_directory)},
            start_new_session=True,  # Only the supervisor receives Ctrl-C. It stops the server by closing its stdin.
        )
        readable.append(copy_directory if copy else warehouse.get_local_directory(warehouse.root))
        process = (
            landlock.run_sandboxed(start_process, readable, [scratch_directory, Path(os.devnull)])
            if landlock.is_available()
            else start_process()
        )
        try:
            server = Server(warehouse, process, copy_directory if copy else None, included_schemas)
            input_bytes = files.get_size_bytes(warehouse.get_schema_path(RAW_SCHEMA))
            server.send_message({"host": host, "port": port, "password": password, "input_bytes": input_bytes})
            while not server.refresh_marts():
                time.sleep(POLL_SECONDS)
            _wait_until_listening(host, port)
            yield server
        finally:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=5)
            process.kill()
            process.wait()


def find_free_port(host: str, port: int) -> int:
    """Return `port` if it can be bound on `host`, or any free port if `port` is 0."""
    try:
        family = socket.getaddrinfo(host, port)[0][0]
        with socket.create_server((host, port), family=family) as listener:
            return listener.getsockname()[1]
    except (OSError, OverflowError) as error:
        raise ConfigurationError(f"Cannot listen on {host}:{port} ({error}); give another --port or --host.") from error


def _wait_until_listening(host: str, port: int) -> None:
    """Wait for the port to open. Hive binds it in a background thread, after reporting that it has started."""
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((host, port), timeout=1):
            return
        time.sleep(0.1)
    raise SetupError(
        f"The server was not listening on {host}:{port} after {STARTUP_TIMEOUT_SECONDS} s; "
        "set STARHOUSE_DEBUG=1 to see Spark's log."
    )


def _list_runtime_paths(machine: MachineResources) -> list[Path]:
    """Return the paths that Python, Java and Spark must be able to read."""
    java_home = jvm.find_java().parent.parent
    # Linux distributions symlink a JVM's configuration files to /etc.
    symlinks = [file for part in ("conf", "lib") for file in (java_home / part).rglob("*") if file.is_symlink()]
    # sys.path[0] is the script's or the working directory, which the subprocess does not import from.
    python_paths = map(Path, [sys.prefix, sys.base_prefix, *filter(None, sys.path[1:])])
    return [*map(Path, SYSTEM_PATHS), java_home, *symlinks, *python_paths, *jars.resolve_jars(machine.jar_directory)]
