"""Isolate the warehouse's schemas from a team's, on a Spark whose catalog is shared.

In a shared catalog the schema `raw` may belong to someone else, and two starhouse processes would both register
`study.stars`. Each process therefore adds a unique prefix to the warehouse's schemas, both in the catalog and in the
statements that it sends. Every other name is unchanged, and resolves in the team's catalog.
"""

import uuid
from collections.abc import Collection

from starhouse.spark.statements import tokenize_sql

SCHEMA_PREFIX = f"starhouse_{uuid.uuid4().hex[:12]}_"
# Spark's schema for global temporary views. It cannot be renamed, so the prefix is added to the view's name.
GLOBAL_VIEW_SCHEMA = "global_temp"
# The keywords that precede the name of a table or view that is being created.
KEYWORDS_BEFORE_NEW_TABLE = ("table", "view", "exists")
# The first keywords of the statements that can name a schema alone.
SCHEMA_STATEMENT_KEYWORDS = ("show", "use", "drop", "describe")
# The keywords that precede the schema's name in those statements.
KEYWORDS_BEFORE_SCHEMA = ("in", "from", "use", "schema", "database", "namespace", "exists")


def add_schema_prefix(sql: str, schemas: Collection[str], known: Collection[tuple[str, str]]) -> str:
    """Return `sql` with SCHEMA_PREFIX added to each reference to the warehouse.

    A reference is a (schema, table) pair of `known`, a new table in one of `schemas`, or one of `schemas` alone in a
    statement such as `SHOW TABLES IN`. Strings and comments are unchanged.
    """
    tokens = tokenize_sql(sql)
    words = ["", *(token.unquoted_text for token in tokens), "", ""]
    is_schema_statement = words[1] in SCHEMA_STATEMENT_KEYWORDS
    offsets = []
    for index, token in enumerate(tokens):
        previous_word, name, next_word, table = words[index : index + 4]
        if previous_word == ".":
            continue
        if next_word != ".":
            is_managed = name in schemas and previous_word in KEYWORDS_BEFORE_SCHEMA and is_schema_statement
        else:
            is_managed = (name, table) in known or (name in schemas and previous_word in KEYWORDS_BEFORE_NEW_TABLE)
        if is_managed:
            prefixed_token = tokens[index + 2] if name == GLOBAL_VIEW_SCHEMA else token
            offsets.append(prefixed_token.start + prefixed_token.text.startswith("`"))
    return SCHEMA_PREFIX.join(sql[start:end] for start, end in zip([0, *offsets], [*offsets, len(sql)], strict=True))
