"""List schemas and relations for dbt from the warehouse's directories, without starting Spark."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dbt.adapters.base import available
from dbt.adapters.contracts.relation import RelationType
from dbt.adapters.spark import SparkColumn, SparkRelation
from dbt.adapters.starhouse.base import BaseStarhouseAdapter
from dbt.adapters.starhouse.executor import TRANSIENT_SCHEMA
from dbt.adapters.starhouse.graph import TRANSIENT
from pyspark.errors import AnalysisException

from starhouse.spark.statements import is_create_view
from starhouse.sql import quote_identifier
from starhouse_udfs.errors import ConfigurationError


@dataclass(frozen=True, eq=False, repr=False)
class StarhouseRelation(SparkRelation):
    @classmethod
    def create_from(cls, quoting: Any, relation_config: Any, **kwargs: Any) -> Any:
        """Put a transient model in Spark's schema of temporary views, and read a source from its `location`."""
        relation = super().create_from(quoting, relation_config, **kwargs)
        if location := getattr(getattr(relation_config, "external", None), "location", None):
            path = quote_identifier(location if "://" in location else str(Path(location).expanduser().resolve()))
            file_format = relation_config.external.extra.get("using") or relation_config.external.file_format or "delta"
            return relation.replace_path(schema=file_format, identifier=path).quote(schema=False, identifier=False)
        is_transient = relation_config.config.get("materialized") == TRANSIENT
        return relation.replace_path(schema=TRANSIENT_SCHEMA) if is_transient else relation


class RelationsMixin(BaseStarhouseAdapter):
    Relation = StarhouseRelation

    def list_schemas(self, database: str) -> list[str]:
        # This is dbt clone's first call after parsing. dbt prints a traceback for an error that is raised earlier.
        if self._command == "clone":
            with self.report_errors():
                raise ConfigurationError(
                    "dbt clone is not supported, since a shallow clone reads files that `starhouse clean` deletes; "
                    "use --defer to read another study's tables."
                )
        return [*self._warehouse.list_schemas(), TRANSIENT_SCHEMA]

    @available.parse(lambda *_: False)
    def check_schema_exists(self, database: str, schema: str) -> bool:
        return schema.lower() in self._warehouse.list_schemas() or self.executor.session.catalog.databaseExists(schema)

    @available.parse_none
    def create_schema(self, relation: Any) -> None:
        with self.report_errors():
            self.executor.catalog.create_schema(relation.schema.lower())

    def list_relations_without_caching(self, schema_relation: Any) -> list[Any]:
        schema = schema_relation.schema.lower()
        relation_types = dict.fromkeys(self._warehouse.list_tables(schema), RelationType.Table)
        for name in self._warehouse.list_definitions(schema):
            is_view = is_create_view(self._warehouse.get_definition_path(schema, name).read_text("utf-8"))
            relation_types[name] = RelationType.View if is_view else RelationType.Table
        return [
            self.Relation.create(
                schema=schema, identifier=name, type=relation_type, is_delta=relation_type == RelationType.Table
            )
            for name, relation_type in relation_types.items()
        ]

    @available.parse_list
    def get_columns_in_relation(self, relation: Any) -> list[SparkColumn]:
        with self.report_errors():
            try:
                fields = self.executor.execute_sql(f"select * from {relation}").schema.fields
            except AnalysisException as error:
                if error.getCondition() not in ("TABLE_OR_VIEW_NOT_FOUND", "SCHEMA_NOT_FOUND"):
                    raise
                fields = []
        table_fields = {"table_schema": relation.schema, "table_name": relation.identifier, "table_type": relation.type}
        return [
            SparkColumn(f.name, f.dataType.simpleString(), column_index=i, **table_fields) for i, f in enumerate(fields)
        ]
