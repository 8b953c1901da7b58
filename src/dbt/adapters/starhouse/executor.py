"""Execute compiled SQL and Python on Spark."""

import threading
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from dbt.adapters.starhouse.graph import ModelGraph
from pyspark.sql import DataFrame

from starhouse.spark import ddl, schema_aliases
from starhouse.spark.catalog import Catalog, find_qualified_names, is_plain_query
from starhouse.spark.conf import QueryHints
from starhouse.spark.sessions import SessionManager
from starhouse.storage import delta

TRANSIENT_SCHEMA = schema_aliases.GLOBAL_VIEW_SCHEMA
# Threads that import one package concurrently can deadlock.
_IMPORT_LOCK = threading.Lock()


def import_in_background(module_name: str) -> None:
    """Import a module that a Python model will need, in a thread of its own."""

    def import_with_lock() -> None:
        with _IMPORT_LOCK:
            import_module(module_name)

    threading.Thread(target=import_with_lock).start()


class StatementExecutor:
    """Runs the statements and models of one dbt command, first registering the tables that each one names.

    `get_graph` is called only once the project is parsed. `session_conf` applies to the user's statements.
    """

    def __init__(
        self,
        sessions: SessionManager,
        catalog: Catalog,
        get_graph: Callable[[], ModelGraph],
        session_conf: Mapping[str, str],
    ) -> None:
        self.catalog = catalog
        self._sessions = sessions
        self._get_graph = get_graph
        self._view_lock = threading.RLock()
        # The input size of each transient model whose view is defined.
        self._transient_bytes: dict[str, int] = {}
        # As in dbt-spark, the user's statements share one session, with its properties and temporary views.
        self.session = sessions.backend.create_session()
        for key, value in session_conf.items():
            self.session.conf.set(key, value)

    def execute_sql(self, sql: str) -> DataFrame:
        """Execute a statement that dbt sends: a user's model, a seed, a test or a hook."""
        sql = sql.strip().removesuffix(";")
        is_plain = is_plain_query(sql)
        self._sessions.configure_query(self.session, self._register_inputs(sql, is_plain))
        if is_plain:
            return self.catalog.run_query(self.session, sql)
        return ddl.execute_statement(self.catalog, self.session, sql)

    def execute_python(self, code: str, path: str) -> None:
        """Execute a user's Python model, to whose `code` the macro `create_table_as` has added a write statement."""
        self._register_inputs(code, is_plain=False)
        namespace = _execute_script(code.strip(), path)
        dbt_object = namespace["dbtObj"](lambda name: self.execute_sql(f"select * from {name}"))
        rows = namespace["model"](dbt_object, self.session)
        if not isinstance(rows, DataFrame):
            rows = rows.to_spark() if hasattr(rows, "to_spark") else self.session.createDataFrame(rows)
        self._sessions.backend.prepare_delta_rows(rows).createOrReplaceTempView(namespace["ROWS_VIEW"])
        self.execute_sql(namespace["STORE_ROWS"])

    def plan_model(self, node: Any) -> tuple[DataFrame, int]:
        """Return the lazily evaluated rows of one of starhouse's models, and the size of its input in bytes."""
        code, meta = self._get_graph().get_compiled_code(node), node.config.meta
        session = self._sessions.get_thread_session()
        input_bytes = self._register_inputs(code, is_plain=True)
        hints = QueryHints(meta.get("multiplies_rows", False))
        self._sessions.configure_query(session, input_bytes, hints)
        if node.language == "sql":
            return self.catalog.run_query(session, code, as_files=True), input_bytes
        namespace = _execute_script(code, node.original_file_path)
        dbt_object = namespace["dbtObj"](lambda name: self.catalog.run_query(session, f"select * from {name}"))
        if meta.get("reads_published"):  # the model's own small table, as the last run published it
            table = delta.open_table(self.catalog.warehouse.get_table_path(node.schema, node.alias))
            dbt_object.published = delta.scan_table(table).read_all().to_pylist() if table else []
        return self._sessions.backend.prepare_delta_rows(namespace["model"](dbt_object, session)), input_bytes

    def _register_inputs(self, code: str, is_plain: bool) -> int:
        """Define the transient models and register the tables that `code` names, and return their size in bytes."""
        views = [name for schema, name in sorted(find_qualified_names(code)) if schema == TRANSIENT_SCHEMA]
        return sum(map(self._define_transient_view, views)) + self.catalog.register_tables(code, as_files=is_plain)

    def _define_transient_view(self, name: str) -> int:
        with self._view_lock:
            if name not in self._transient_bytes and (node := self._get_graph().transients.get(name)):
                self._transient_bytes[name] = 0  # ends the recursion: a Python model's code names the model itself
                try:
                    rows, input_bytes = self.plan_model(node)
                    self.catalog.create_shared_view(rows, name)
                finally:
                    del self._transient_bytes[name]
                self._transient_bytes[name] = input_bytes
            return self._transient_bytes.get(name, 0)


def _execute_script(code: str, path: str) -> dict[str, Any]:
    """Execute a Python model's module, and return its global variables."""
    namespace: dict[str, Any] = {"__name__": "__main__"}  # so that the model's own functions are pickled by value
    with _IMPORT_LOCK:
        exec(compile(code, path, "exec"), namespace)
    return namespace
