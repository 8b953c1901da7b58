"""Reject a study that an earlier release built without columns that the report reads."""

from starhouse.storage import delta
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.errors import StorageError

# The columns that the report reads and that earlier releases did not write, by table.
REQUIRED_COLUMNS = {
    "missed_clusters": ("is_detectable",),
    "scope_features": ("axis", "column_name", "is_text", "log_offset", "reason", "treatment"),
    "star_cluster_members": ("is_tail",),
    "star_clusters": ("cluster_class", "flags", "log_age", "n_tail_members", "parallax_zero_point_mas"),
}


def check_required_columns(warehouse: Warehouse, study: str) -> None:
    """Raise StorageError if a table of `study` exists but lacks one of its REQUIRED_COLUMNS."""
    for table, required_columns in REQUIRED_COLUMNS.items():
        columns = {field["name"] for field in delta.read_fields(warehouse.get_table_path(study, table))}
        if columns and (missing_columns := [name for name in required_columns if name not in columns]):
            raise StorageError(
                f"The table {study}.{table} has no column {missing_columns[0]}, which the report requires; "
                f"rebuild the study with `starhouse run --study {study}` and its original settings."
            )
