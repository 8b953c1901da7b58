"""The state of one command, whether it comes from the CLI, from Python or from plain dbt."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from starhouse.console import is_debug_enabled
from starhouse.errors import translate_error
from starhouse.spark.machine import MachineResources
from starhouse.spark.options import StartOptions
from starhouse.spark.schema_aliases import SCHEMA_PREFIX
from starhouse.spark.target import Target, resolve_target
from starhouse.storage import aws
from starhouse.storage.locations import Location
from starhouse.storage.locking import get_lock_descriptors
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.errors import StarhouseError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from starhouse.spark.catalog import Catalog, TableDirectories
    from starhouse.spark.sessions import SessionManager

# dbt constructs the adapter and passes it no argument of the caller's, so the adapter finds the context here.
_ACTIVE_CONTEXT: ContextVar[RunContext | None] = ContextVar("active_run_context", default=None)


@dataclass
class RunContext:
    """The warehouse that a command uses, its access to Spark, and the errors that it has encountered."""

    warehouse: Warehouse
    target: Target = field(default_factory=resolve_target)
    # The study's settings and the input's size on disk, once they are known. They decide how Spark is started.
    settings: Mapping[str, Any] = field(default_factory=dict)
    input_bytes: int | None = None
    # The errors that the adapter has passed to dbt, which reports only their text.
    errors: list[StarhouseError] = field(default_factory=list)
    # Process-wide changes that using Spark requires. The end of an `activate_context` block reverts them.
    exit_stack: ExitStack = field(default_factory=ExitStack)

    @classmethod
    def from_location(cls, location: str | Location | None = None) -> Self:
        """Return a context for the warehouse at `location`, with the defaults of `Warehouse.from_location`."""
        return cls(Warehouse.from_location(location))

    @cached_property
    def sessions(self) -> SessionManager:
        """The process's sessions on `target`. The first access imports pyspark, but does not start Spark."""
        from starhouse.spark.sessions import SESSION_MANAGERS

        return SESSION_MANAGERS[self.target]

    @property
    def start_options(self) -> StartOptions:
        """The options with which this command would start Spark now."""
        return StartOptions(
            MachineResources.from_settings(self.settings),
            self.input_bytes,
            uses_s3=self.warehouse.is_remote or bool(os.environ.get("STARHOUSE_S3")),
            uses_external_catalog=bool(self.settings.get("catalog_schema")),
            lock_descriptors=get_lock_descriptors(),
        )

    def get_session(self) -> SparkSession:
        """Return the root SparkSession, starting Spark on first use."""
        self.exit_stack.enter_context(self.sessions.silence_error_logs())
        return self.sessions.get_session(self.start_options)

    def get_cluster_session(self) -> SparkSession | None:
        """Return the root SparkSession if the executors may be other machines; otherwise None, and start no JVM."""
        return None if self.target is Target.EMBEDDED else self.get_session()

    def open_catalog(self, directories: TableDirectories | None = None, read_only: bool = False) -> Catalog:
        """Start Spark, and return a new Catalog of the warehouse, which replaces any earlier one. See `Catalog`."""
        from starhouse.spark.catalog import Catalog

        self.get_session()
        return Catalog(self.sessions.catalog_state, self.warehouse, directories, read_only)

    @contextmanager
    def create_shared_directory(self) -> Iterator[Location]:
        """Yield a temporary directory that the executors and this process can access. On a cluster it is in the
        warehouse."""
        if self.target is Target.EMBEDDED:
            parent = self.start_options.resources.scratch_directory
            with tempfile.TemporaryDirectory(prefix=".starhouse-", dir=parent) as directory:
                yield Path(directory)
        else:
            with self.warehouse.create_scratch_directory() as location:
                yield location

    @contextmanager
    def activate_context(self) -> Iterator[Self]:
        """Run the block as this context's command: dbt uses its warehouse, and any failure is a StarhouseError."""
        token = _ACTIVE_CONTEXT.set(self)
        try:
            with self.exit_stack:
                yield self
        except Exception as error:
            if is_debug_enabled() or (translated := self.translate_error(error)) is error:
                raise
            raise translated from error
        finally:
            _ACTIVE_CONTEXT.reset(token)

    def translate_error(self, error: BaseException) -> StarhouseError:
        """Return the StarhouseError for `error`, with no credential in its message, which is logged and stored."""
        translated = translate_error(error)
        if type(translated) is StarhouseError and "sessions" in vars(self):
            translated = self.sessions.backend.diagnose_error(error) or translated
        translated.args = (aws.redact_credentials(str(translated).replace(SCHEMA_PREFIX, "")),)
        return translated


def get_active_context() -> RunContext | None:
    """Return the context whose `activate_context` block the calling thread is in."""
    return _ACTIVE_CONTEXT.get()
