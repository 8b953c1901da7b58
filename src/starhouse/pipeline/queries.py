"""Run a user's read-only statement on the published tables."""

from collections.abc import Callable
from contextlib import suppress

from deltalake.exceptions import DeltaError
from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame, SparkSession

from starhouse.console import print_status
from starhouse.pipeline import run_log
from starhouse.pipeline.context import RunContext
from starhouse.spark import statements
from starhouse.spark.catalog import DELTA_READ_SYNTAX
from starhouse.sql import extract_sql_words
from starhouse.storage import files
from starhouse.storage.warehouse import RAW_SCHEMA, Warehouse
from starhouse_udfs.errors import NotFoundError, QueryError

# The first keywords of the statements that return metadata.
METADATA_KEYWORDS = ("show", "describe", "desc")
EXPLAIN_MODES = ("extended", "codegen", "cost", "formatted")
# The first keywords of the statements that Delta's own parser handles. EXPLAIN does not call that parser.
DELTA_KEYWORDS = ("vacuum", "optimize", "restore", "reorg", "generate", "convert", "alter", "create")


def start_query_session(context: RunContext) -> SparkSession:
    """Start Spark for queries on an existing warehouse, sized to its datasets, and return the session."""
    context.warehouse.require_exists()
    context.input_bytes = files.get_size_bytes(context.warehouse.get_schema_path(RAW_SCHEMA))
    return context.get_session()


def run_query(context: RunContext, sql: str) -> DataFrame:
    """Return the lazily evaluated result of `sql`, and print a warning if it names a stale table.

    Raise QueryError if the statement is invalid or writes, and NotFoundError if one of its tables does not exist.
    """
    session, warehouse = context.get_session(), context.warehouse
    warehouse.publisher.recover_publication()
    sql = _validate_read_only(session, sql)
    words = extract_sql_words(sql)
    if words & {"loaded_files", "malformed_rows"}:
        from starhouse.ingestion import register_metadata_views

        register_metadata_views(session, warehouse)
    _warn_of_stale_tables(warehouse, words)
    as_files = statements.get_first_keyword(sql) not in METADATA_KEYWORDS and not DELTA_READ_SYNTAX.search(sql)
    try:
        return read_consistent_snapshot(
            warehouse, lambda: context.open_catalog(read_only=True).run_query(session, sql, as_files)
        )
    except AnalysisException as error:
        if error.getCondition() not in ("TABLE_OR_VIEW_NOT_FOUND", "SCHEMA_NOT_FOUND"):
            raise
        table = (error.getMessageParameters() or {}).get("relationName", "").replace("`", "")
        raise NotFoundError(f"There is no table {table}; {_suggest_tables(warehouse, words)}.") from error


def read_consistent_snapshot[T](warehouse: Warehouse, read: Callable[[], T]) -> T:
    """Return the result of `read`, calling it again if a study was published meanwhile, so that no two runs mix."""
    while True:
        token_before = warehouse.publisher.get_publication_token()
        try:
            result = read()
        except AnalysisException, FileNotFoundError, DeltaError:
            if warehouse.publisher.get_publication_token() == token_before:
                raise
        else:
            if warehouse.publisher.get_publication_token() == token_before:
                return result


def _warn_of_stale_tables(warehouse: Warehouse, words: set[str]) -> None:
    for study in words.intersection(warehouse.list_studies()):
        if (run := run_log.read_last_run(warehouse, study)) and (stale_tables := words.intersection(run.stale_tables)):
            print_status(
                f"Stale after a run of only some models: {', '.join(sorted(stale_tables))}; run {study} again in full."
            )


def _suggest_tables(warehouse: Warehouse, words: set[str]) -> str:
    """Return a remedy that lists the marts of the schemas among `words` or, if there are none, all schemas."""
    schemas = warehouse.list_schemas()
    marts = [f"{schema}.{mart}" for schema in schemas if schema in words for mart in warehouse.list_marts(schema)]
    return f"there are {', '.join(marts)}" if marts else f"name it with its schema: {', '.join(schemas)}"


def _validate_read_only(session: SparkSession, sql: str) -> str:
    """Return the statement to execute, or raise QueryError unless Spark's parser finds that `sql` only reads.

    SHOW, DESCRIBE and EXPLAIN never write. They are returned from their keyword on, so that this holds even if Spark
    and sqlglot were to disagree on where a leading comment ends.
    """

    def check_syntax(statement: str) -> None:
        session.sql(f"explain explain {statement}")  # the inner statement is neither resolved nor executed

    query = sql
    match statements.tokenize_sql(sql):
        case (keyword, *_) if keyword.text in METADATA_KEYWORDS:
            return sql[keyword.start :]
        case (keyword, next_token, *_) if keyword.text == "explain":
            query = sql[next_token.end if next_token.text in EXPLAIN_MODES else keyword.end :]
            sql = sql[keyword.start :]
    with suppress(ParseException):
        check_syntax(f"describe query {query}")  # its grammar allows no INSERT after WITH or FROM
        if statements.is_query(query):
            return sql
    try:
        if statements.get_first_keyword(sql) not in DELTA_KEYWORDS:
            check_syntax(sql)
    except ParseException as error:
        raise QueryError(f"The query is not valid SQL: {str(error).strip().splitlines()[0]}") from error
    raise QueryError("Only statements that read are allowed; change tables with `load`, `run` or `clean`.")
