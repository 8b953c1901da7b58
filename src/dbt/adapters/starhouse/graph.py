"""What the adapter needs from dbt's graph: compiled code, fingerprints and lineage."""

import hashlib
import json
from typing import Any

from dbt.adapters.starhouse.dbt_internals import NodeCompiler

from starhouse.pipeline import builds, run_log
from starhouse.spark.catalog import TableDirectories
from starhouse.storage import delta
from starhouse_udfs.digests import compute_code_digest

STUDY_TABLE = "study_table"
TRANSIENT = "transient"
# The tag of starhouse's own nodes, which read only what they `ref` and are deterministic.
MANAGED_TAG = "starhouse"


class ModelGraph:
    """The parsed project. `tables` has the `study_table` models by unique id, and `transients` the views by alias."""

    def __init__(self, config: Any, manifest: Any) -> None:
        self.manifest = manifest
        self.get_compiled_code = NodeCompiler(config, manifest).get_compiled_code
        self.nodes = manifest.nodes
        self.tables = {key: node for key, node in self.nodes.items() if _get_materialization(node) == STUDY_TABLE}
        self.transients = {node.alias: node for node in self.nodes.values() if _get_materialization(node) == TRANSIENT}

    def compute_fingerprint(self, node: Any, get_directory: TableDirectories) -> str | None:
        """Return a hash of everything that can change the rows of `node`, or None if an input's version is unknown.

        The settings that the model reads are in its compiled code.
        """
        code, inputs = self.get_compiled_code(node), self._collect_input_versions(node, get_directory)
        if not all(inputs):
            return None
        libraries = [run_log.get_package_versions(), compute_code_digest(code) if node.language == "python" else None]
        storage = [node.config.get("partition_by"), [hook.sql for hook in node.config.post_hook]]
        return hashlib.sha256(json.dumps([code, libraries, storage, sorted(map(str, inputs))]).encode()).hexdigest()

    def compute_test_fingerprint(self, unique_id: str, get_directory: TableDirectories) -> str | None:
        """Return a hash of a test and its tables' versions, or None for a user's test, which may read anything."""
        node = self.nodes[unique_id]
        if MANAGED_TAG not in node.tags or not self.tables.keys() >= set(node.depends_on.nodes):
            return None
        tables = (self.tables[key] for key in node.depends_on.nodes)
        versions = sorted(delta.get_data_version(get_directory((table.schema, table.alias))) for table in tables)
        if not all(versions):  # with --defer, the test reads another study's table
            return None
        return hashlib.sha256(json.dumps([self.get_compiled_code(node), versions]).encode()).hexdigest()

    def get_table_lineage(self) -> dict[str, set[str]]:
        """Return the aliases of the study's tables that are upstream of each of its tables."""
        return {node.alias: self._find_upstream_tables(node) for node in self.tables.values()}

    def find_required_tables(self, node: Any) -> set[str]:
        """Return the aliases of the study's tables upstream of the starhouse models that building `node` evaluates."""
        if node.unique_id in self.tables:
            return self._find_upstream_tables(node)
        parents = (self.nodes[key] for key in node.depends_on_nodes if key in self.nodes)
        inlined = (parent for parent in parents if _get_materialization(parent) in ("ephemeral", TRANSIENT))
        return set().union(
            *(self._find_upstream_tables(p) if MANAGED_TAG in p.tags else self.find_required_tables(p) for p in inlined)
        )

    def _find_upstream_tables(self, node: Any) -> set[str]:
        seen, queue = set(), list(node.depends_on.nodes)
        while queue:
            if (key := queue.pop()) in self.nodes and key not in seen:
                seen.add(key)
                queue += self.nodes[key].depends_on_nodes
        return {self.tables[key].alias for key in seen if key in self.tables}

    def _collect_input_versions(self, node: Any, get_directory: TableDirectories) -> set[str | None]:
        inputs: set[str | None] = set()
        for key in node.depends_on.nodes:
            parent = self.nodes.get(key) or self.manifest.sources[key]
            directory = get_directory((parent.schema.lower(), parent.identifier.lower()))
            if parent.config.meta.get("is_gate") and not node.config.meta.get("reads_gates"):
                continue  # a gate can stop a build, but contributes no rows
            if node.config.meta.get("lands_input") and key in self.nodes:
                continue  # the rows of `input_model` come through the dataset, whose version tells if they changed
            if _get_materialization(parent) not in ("ephemeral", TRANSIENT):
                inputs.add(
                    (key in self.tables and builds.read_stored_fingerprint(directory))
                    or delta.get_data_version(directory)
                )
            elif MANAGED_TAG not in parent.tags:
                inputs.add(None)  # a user's code may read any table, or the clock
            elif _get_materialization(parent) == TRANSIENT:
                inputs.add(self.compute_fingerprint(parent, get_directory))
            else:
                inputs |= self._collect_input_versions(parent, get_directory)  # its code is part of this model's
        return inputs


def _get_materialization(node: Any) -> str | None:
    return node.config.get("materialized")
