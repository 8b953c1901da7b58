"""Run one of the search's SQL models on DataFrames, without dbt."""

from typing import Any
from unittest import mock

from jinja2 import Environment
from pyspark.sql import DataFrame, SparkSession

from starhouse.config.project import get_project_directory
from tests.support.dbt_context import load_macros


def run_search_model(spark: SparkSession, model: str, inputs: dict[str, DataFrame], **settings: Any) -> DataFrame:
    """Return the rows of `model`. `inputs` holds its upstream models and, as "catalogue", the raw catalogue."""
    for name, rows in inputs.items():
        rows.createOrReplaceTempView(name)
    columns = {name.lower(): {"name": name} for name in inputs["catalogue"].columns} if "catalogue" in inputs else {}
    macros = load_macros(1, **settings)
    template = (get_project_directory() / f"models/intermediate/search/{model}.sql").read_text()
    with mock.patch.object(macros.adapter, "find_raw_column", lambda name, _=None: columns.get(name.lower())):
        sql = Environment().from_string(template).render(vars(macros), ref=str, source=lambda _, name: name)
    return spark.sql(sql)
