"""The tables of one published study, queried in background threads while figures are drawn."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from pyspark.sql import SparkSession

from starhouse.spark.catalog import Catalog
from starhouse.storage import delta
from starhouse.storage.locations import Location

PendingRows = Callable[[], pd.DataFrame]  # Calling it waits for the query and returns its rows.

_query_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("queries")), undefined=jinja2.StrictUndefined
)


@dataclass
class StudyTables:
    """The study in `directory`, with the `settings` of its last run. Queries run on `executor`."""

    spark: SparkSession
    catalog: Catalog
    directory: Location
    settings: dict[str, Any]
    executor: Executor

    def __post_init__(self) -> None:
        self.table_names = set(delta.list_tables(self.directory))

    def has_tables(self, *names: str) -> bool:
        """Return whether the study has all of the tables in `names`."""
        return self.table_names.issuperset(names)

    def submit_query(self, query_name: str, **parameters: Any) -> PendingRows:
        """Render queries/`query_name`.sql with `parameters`, and start it in the background.

        The template names the study's tables with `ref`. If one is absent, the result is an empty DataFrame.
        """
        referenced_tables = []

        def qualify_table(name: str) -> str:
            referenced_tables.append(name)
            return f"`{self.directory.stem}`.{name}"

        sql = _query_templates.get_template(f"{query_name}.sql").render(parameters, ref=qualify_table)
        if not self.has_tables(*referenced_tables):
            return pd.DataFrame
        return self.executor.submit(self._run_query, sql).result

    def _run_query(self, sql: str) -> pd.DataFrame:
        return self.catalog.run_query(self.spark, sql).toArrow().to_pandas()
