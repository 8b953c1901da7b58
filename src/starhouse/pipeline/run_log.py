"""Record each run in `ledger.study_runs`, and each failed expectation in `ledger.quality_failures`."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, Schema

from starhouse.storage import delta, files, ownership
from starhouse.storage.locations import Location
from starhouse.storage.warehouse import RUN_LOG_SCHEMA, Warehouse

# The version of the warehouse's storage format; see docs/formats.md.
FORMAT_VERSION = 3
# The distributions whose version can change a model's rows. They are part of each table's fingerprint.
FINGERPRINTED_PACKAGES = (
    "starhouse",
    "pyspark",
    "delta-spark",
    "dbt-core",
    "dbt-spark",
    "great-expectations",
    "numpy",
    "numba",
    "astropy",
    "deltalake",
    "gaiadr3-zeropoint",
    "galpy",
    "joblib",
    "kmedoids",
    "llvmlite",
    "pandas",
    "pyarrow",
    "pyerfa",
    "pyongc",
    "pyyaml",
    "scikit-learn",
    "scipy",
    "threadpoolctl",
)
# The fields of Run that are stored as JSON strings.
JSON_COLUMNS = ("settings", "versions", "table_versions", "rebuilt_tables", "stale_tables")
# The fields of Run that are ISO 8601 strings, and are stored as timestamps.
TIME_COLUMNS = ("started_at", "finished_at")


def get_utc_timestamp() -> str:
    """Return the current time in UTC, in ISO 8601 format with microseconds."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


@cache
def get_package_versions() -> dict[str, str]:
    """Return the installed version of each of FINGERPRINTED_PACKAGES."""
    return {name: version(name) for name in FINGERPRINTED_PACKAGES}


@dataclass
class Run:
    """One row of `ledger.study_runs`. The fields are its columns, so renaming one requires a migration."""

    run_id: str
    study: str
    dataset: str
    command: str
    settings: dict[str, Any]
    dataset_version: str = ""
    status: str = "failed"  # or complete, partial (a selection of models), empty (dbt's --empty) or dropped
    message: str = ""
    started_at: str = field(default_factory=get_utc_timestamp)
    finished_at: str = ""
    format_version: int = FORMAT_VERSION
    versions: dict[str, str] = field(default_factory=get_package_versions)
    table_versions: dict[str, int] = field(default_factory=dict)
    rebuilt_tables: list[str] = field(default_factory=list)
    stale_tables: list[str] = field(default_factory=list)


# The columns by which each table of the ledger is recognised.
REQUIRED_COLUMNS = {"study_runs": {column.name for column in fields(Run)}, "quality_failures": {"run_id", "study"}}


def is_ledger_table(directory: Location) -> bool:
    """Return whether `directory` holds a Delta table with the name and the columns of a table of the ledger."""
    required = REQUIRED_COLUMNS.get(directory.name)
    return bool(required and required <= {column["name"] for column in delta.read_fields(directory)})


def check_tables(warehouse: Warehouse) -> None:
    """Raise NameCollisionError if an external file or Delta table occupies a path of the ledger."""
    ownership.check_directories(warehouse.get_schema_path(RUN_LOG_SCHEMA))
    for directory in (warehouse.get_table_path(RUN_LOG_SCHEMA, name) for name in REQUIRED_COLUMNS):
        ownership.check_directories(directory)
        if not is_ledger_table(directory) and delta.open_table(directory):
            raise ownership.make_collision_error(directory, "a table of starhouse's ledger")


def has_runs(warehouse: Warehouse, study: str) -> bool:
    """Return whether any run of `study` has ended, whatever its status."""
    table = _open_runs_table(warehouse)
    is_recorded = table and delta.scan_table(table, ["run_id"], f"study = '{study}'").read_all()
    return bool(is_recorded or _read_unrecorded_run(warehouse, study))


def read_last_run(warehouse: Warehouse, study: str) -> Run | None:
    """Return the run that published the current tables of `study`, or None if it has none."""
    if run := _read_unrecorded_run(warehouse, study):
        return run
    table = _open_runs_table(warehouse)
    if table is None or not warehouse.get_schema_path(study).is_dir():
        return None
    runs = delta.scan_table(
        table, where=f"study = '{study}' and status in ('complete', 'partial', 'dropped')"
    ).read_all()
    for values in runs.sort_by([("finished_at", "descending")]).slice(0, 1).to_pylist():
        values |= {name: json.loads(values[name]) for name in JSON_COLUMNS}
        values |= {name: values[name].astimezone(UTC).isoformat(timespec="microseconds") for name in TIME_COLUMNS}
        return None if values["status"] == "dropped" else Run(**values)
    return None


def list_published_studies(warehouse: Warehouse) -> list[str]:
    """Return the schemas that a run has published, which excludes those that hold only a user's tables."""
    return [study for study in warehouse.list_studies() if read_last_run(warehouse, study)]


def record_run(warehouse: Warehouse, run: Run, quality_failures: Sequence[dict[str, str]] = ()) -> None:
    """Append `run` and its `quality_failures` to the ledger. The operation is idempotent."""
    row = asdict(run)
    row |= {name: json.dumps(row[name], sort_keys=True) for name in JSON_COLUMNS}
    row |= {name: datetime.fromisoformat(row[name]) for name in TIME_COLUMNS}
    _append_rows(warehouse.get_table_path(RUN_LOG_SCHEMA, "study_runs"), [row], run)
    if rows := [{"run_id": run.run_id, "study": run.study} | failure for failure in quality_failures]:
        _append_rows(warehouse.get_table_path(RUN_LOG_SCHEMA, "quality_failures"), rows, run)


def record_drop(warehouse: Warehouse, run: Run) -> None:
    """Record that the tables of `run` were dropped. The schema may remain, with the user's own tables."""
    record_run(
        warehouse,
        Run(str(uuid.uuid4()), run.study, run.dataset, "clean", {}, status="dropped", finished_at=get_utc_timestamp()),
    )


def write_pending_run(warehouse: Warehouse, run: Run) -> None:
    """Store `run` before its publication, so that it can be recorded even if the process is killed after that."""
    files.write_text(_get_pending_run_path(warehouse, run.study), json.dumps(asdict(run)))


def recover_pending_run(warehouse: Warehouse, study: str) -> None:
    """Record the pending run of `study` if it was published, and delete its file. Requires the write lock."""
    warehouse.publisher.recover_publication()
    if run := _read_unrecorded_run(warehouse, study):
        record_run(warehouse, run)
    _get_pending_run_path(warehouse, study).unlink(missing_ok=True)


def _open_runs_table(warehouse: Warehouse) -> DeltaTable | None:
    table = delta.open_table(warehouse.get_table_path(RUN_LOG_SCHEMA, "study_runs"))
    is_managed = table and REQUIRED_COLUMNS["study_runs"] <= {column.name for column in table.schema().fields}
    return table if is_managed else None


def _get_pending_run_path(warehouse: Warehouse, study: str) -> Location:
    return warehouse.get_work_directory(study) / "pending-run.json"


def _read_unrecorded_run(warehouse: Warehouse, study: str) -> Run | None:
    """Return the pending run of `study` if its tables have been published."""
    try:
        run = Run(**json.loads(_get_pending_run_path(warehouse, study).read_text()))
    except FileNotFoundError, NotADirectoryError:
        return None
    return run if warehouse.publisher.is_published(study, run.run_id) else None


def _append_rows(directory: Location, rows: list[dict[str, Any]], run: Run) -> None:
    """Append `rows` to the Delta table in `directory`, unless it already has rows of `run`."""
    table = delta.open_table(directory)
    if table and delta.scan_table(table, ["run_id"], f"run_id = '{run.run_id}'").read_all():
        return
    directory.mkdir(parents=True, exist_ok=True)
    with (part := directory / f"part-{uuid.uuid4().hex}.parquet").open("wb") as file:
        pq.write_table(new_rows := pa.Table.from_pylist(rows), file)
    schema = json.loads(Schema.from_arrow(new_rows.schema).to_json())
    delta.commit_files(directory, table, schema, {part.name: (len(rows), part.stat().st_size)})
