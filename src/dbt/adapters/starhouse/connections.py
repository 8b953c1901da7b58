"""Connections to the process's own Spark session."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from dbt.adapters.contracts.connection import Connection, ConnectionState
from dbt.adapters.factory import get_adapter_by_type
from dbt.adapters.spark import SparkConnectionManager, SparkCredentials
from dbt.adapters.spark.connections import SparkConnectionMethod
from dbt_common.exceptions import DbtRuntimeError

from starhouse.console import is_debug_enabled
from starhouse.pipeline.context import RunContext
from starhouse.sql import quote_string


@dataclass
class StarhouseCredentials(SparkCredentials):
    cluster_mode: bool = False

    def __post_init__(self) -> None:
        self.method, self.host = SparkConnectionMethod.SESSION, "localhost"
        super().__post_init__()
        # dbt-spark turns ANSI mode off, which would silently turn an invalid cast into NULL.
        self.server_side_parameters["spark.sql.ansi.enabled"] = "true"

    @property
    def type(self) -> str:
        return "starhouse"

    def _connection_keys(self) -> tuple[str, ...]:
        return ("database", "schema", "method", "cluster_mode")


class Cursor:
    """Both a connection and its cursor, as far as dbt uses them (PEP 249)."""

    def cursor(self) -> Cursor:
        return Cursor()

    def execute(self, sql: str, bindings: list[Any] | None = None) -> None:
        self._rows = _get_adapter().executor.execute_sql(
            sql % tuple(map(_format_literal, bindings)) if bindings else sql
        )

    @property
    def description(self) -> list[tuple[Any, ...]]:
        return [(f.name, f.dataType.simpleString(), None, None, None, None, f.nullable) for f in self._rows.schema]

    def fetchall(self) -> list[Any]:
        with _get_adapter().report_errors():
            return self._rows.collect()

    def fetchmany(self, limit: int) -> list[Any]:
        self._rows = self._rows.limit(limit)
        return self.fetchall()

    def cancel(self) -> None:
        """Do nothing: the adapter cancels running queries in `cancel_open_connections`."""


class StarhouseConnectionManager(SparkConnectionManager):
    TYPE = "starhouse"

    @classmethod
    def open(cls, connection: Connection) -> Connection:
        connection.handle, connection.state = Cursor(), ConnectionState.OPEN
        return connection

    @contextmanager
    def exception_handler(self, sql: str) -> Iterator[None]:
        with _get_adapter().report_errors():
            yield


def _format_literal(value: Any) -> str:
    """Return a seed's cell as SQL. dbt-spark's own binding loses nulls, quotes and the last digits of a source_id."""
    is_number = type(value) is int or (isinstance(value, Decimal) and value.is_finite())
    return "null" if value is None else str(value) if is_number else quote_string(value)


def _get_adapter() -> Any:
    return get_adapter_by_type("starhouse")


@contextmanager
def report_errors(context: RunContext) -> Iterator[None]:
    """Raise any failure as a DbtRuntimeError, which dbt prints without a traceback.

    dbt keeps only the text of an error, so the typed error is also appended to `context.errors`.
    """
    try:
        yield
    except DbtRuntimeError:
        raise
    except Exception as error:
        context.errors.append(translated := context.translate_error(error))
        if is_debug_enabled():
            raise
        raise DbtRuntimeError(str(translated)) from error
