"""The server subprocess, which exchanges one JSON message per line with the supervisor.

It reads its configuration from stdin, then any number of mart lists. It responds to each list on stdout with
`table_errors`, or with `error` before it exits.
"""

import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from starhouse.errors import translate_error
from starhouse.server.marts import Mart
from starhouse.spark.jvm import CLASS_PATH_PROPERTY
from starhouse.spark.machine import MachineResources
from starhouse.spark.options import StartOptions
from starhouse.spark.sessions import SESSION_MANAGERS
from starhouse.spark.target import Target
from starhouse.sql import quote_identifier, quote_string

GATE_SOURCE = Path(__file__).with_name("Gate.java")
REFLECTION_FUNCTIONS = ("reflect", "try_reflect", "java_method")
XPATH_TYPES = ("boolean", "double", "float", "int", "long", "number", "short", "string")
# These can open a path or a URL: an XSD named in their options, or a document's DTD.
XML_FUNCTIONS = ("from_xml", "schema_of_xml", "xpath", *(f"xpath_{name}" for name in XPATH_TYPES))
# JDBC metadata calls load the catalog that these options name, with no statement for the gate to check.
CATALOG_OPTIONS = ("spark.sql.defaultCatalog", "spark.sql.catalog.spark_catalog")
# The options that a connection request may hold. Others could point Hive's metadata calls at a metastore's URL.
CONNECTION_OPTIONS = r"(spark|hive\.server2)\..*"


def main() -> None:
    """Start Spark, and update the served views for each message until stdin closes."""
    config = json.loads(sys.stdin.readline())
    try:
        conf = _build_spark_conf(config["host"], config["port"])
        options = StartOptions(MachineResources.from_settings({}), config["input_bytes"], extra_conf=conf)
        session = SESSION_MANAGERS[Target.EMBEDDED].get_session(options)
        jvm: Any = session._jvm
        _compile_gate(jvm)
        served_marts: dict[str, Mart] = {}
        for message_index, line in enumerate(sys.stdin):
            marts = {name: Mart(*fields) for name, fields in json.loads(line).items()}
            jvm.starhouse.Gate.setServedTables({name.lower() for name in marts})
            table_errors = _update_catalog(session, served_marts, marts)
            # An unreadable mart gets an empty token, so that it is retried. It stays listed, so that its schema can be
            # dropped.
            served_marts = {
                name: mart._replace(version_token="") if name in table_errors else mart for name, mart in marts.items()
            }
            if message_index == 0:
                _start_thrift_server(session, config["password"])
            print(json.dumps({"table_errors": table_errors}), flush=True)
    except Exception as error:
        print(json.dumps({"error": str(translate_error(error))}), flush=True)


def _build_spark_conf(host: str, port: int) -> dict[str, str]:
    scratch_directory = Path(tempfile.gettempdir())
    (scratch_directory / "classes/starhouse").mkdir(parents=True)
    hive_options = {
        "server2.thrift.bind.host": host,
        "server2.thrift.port": port,
        "server2.transport.mode": "binary",
        "server2.authentication": "CUSTOM",
        "server2.enable.doAs": "false",
        "server2.logging.operation.enabled": "false",
        "exec.scratchdir": scratch_directory / "hive",
    }
    return {f"spark.hadoop.hive.{key}": str(value) for key, value in hive_options.items()} | {
        # Hive replaces its threads' class loaders, and only the JVM's class path is visible to all of them.
        CLASS_PATH_PROPERTY: str(scratch_directory / "classes"),
        "spark.scheduler.mode": "FAIR",  # One client's long query must not block the others.
        "spark.sql.thriftServer.incrementalCollect": "true",  # Results are streamed, so they need not fit in memory.
        "spark.sql.shuffle.partitions": "8",
        # The server runs no Python workers, and cannot write to /tmp.
        "spark.python.unix.domain.socket.enabled": "false",
    }


def _start_thrift_server(session: SparkSession, password: str) -> None:
    jvm: Any = session._jvm
    jvm.starhouse.Gate.configure(password, session.conf.getAll)
    for option in CATALOG_OPTIONS:
        jvm.org.apache.spark.sql.internal.SQLConf.registerStaticConfigKey(option)
    jvm.System.setProperty("hive.server2.custom.authentication.class", "starhouse.Gate")
    # To list tables, Hive opens an in-memory Derby database, which fails if derby.system.home is set.
    jvm.System.clearProperty("derby.system.home")
    session._jsparkSession.extensions().injectParser(jvm.starhouse.Gate.ParserFactory())
    session._jsparkSession.extensions().injectCheckRule(jvm.starhouse.Gate.ReadOnlyCheckFactory())
    session._jsparkSession.extensions().injectPostHocResolutionRule(jvm.starhouse.Gate.TableListingRuleFactory())
    catalyst = jvm.org.apache.spark.sql.catalyst
    for name in (*REFLECTION_FUNCTIONS, *XML_FUNCTIONS):
        catalyst.analysis.FunctionRegistry.builtin().dropFunction(catalyst.FunctionIdentifier(name))
    thrift_server = jvm.org.apache.spark.sql.hive.thriftserver.HiveThriftServer2
    hive_conf = thrift_server.startWithSparkSession(session._jsparkSession, True).getHiveConf()
    hive_conf.setModifiableWhiteListRegex(CONNECTION_OPTIONS)


def _compile_gate(jvm: Any) -> None:
    loader = jvm.Thread.currentThread().getContextClassLoader()
    compiler = jvm.org.codehaus.janino.SimpleCompiler()
    compiler.setParentClassLoader(loader)
    compiler.cook(GATE_SOURCE.read_text())
    for name, bytecode in compiler.getBytecodes().items():
        Path(tempfile.gettempdir(), "classes", f"{name.replace('.', '/')}.class").write_bytes(bytecode)


def _update_catalog(session: SparkSession, served_marts: dict[str, Mart], marts: dict[str, Mart]) -> dict[str, str]:
    """Update the catalog from `served_marts` to `marts`, and return an error message for each unreadable mart."""
    jvm: Any = session._jvm
    # A directory may now hold a different table with the same version.
    jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
    studies = {mart.study for mart in marts.values()}
    for name in served_marts.keys() - marts.keys():
        session.sql(f"drop view if exists {_quote_view_name(served_marts[name])}")
    for study in {mart.study for mart in served_marts.values()} - studies:
        session.sql(f"drop schema if exists {quote_identifier(study)} cascade")
    for study in studies:
        session.sql(f"create schema if not exists {quote_identifier(study)}")
    with ThreadPoolExecutor(4) as executor:
        futures = {
            name: executor.submit(_create_view, session, mart)
            for name, mart in marts.items()
            if served_marts.get(name) != mart
        }
    return {name: str(translate_error(error)) for name, future in futures.items() if (error := future.exception())}


def _create_view(session: SparkSession, mart: Mart) -> None:
    """Create a view over `mart`, since JDBC lists the columns of a view but not those of a Delta table."""
    columns = ", ".join(
        f"{quote_identifier(name)} comment {quote_string(description)}" for name, description in mart.columns.items()
    )
    query = f"select * from delta.{quote_identifier(mart.directory)} version as of {mart.version}"
    session.sql(f"create or replace view {_quote_view_name(mart)} ({columns}) as {query}")


def _quote_view_name(mart: Mart) -> str:
    return f"{quote_identifier(mart.study)}.{quote_identifier(mart.table)}"


if __name__ == "__main__":
    main()
