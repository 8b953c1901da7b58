"""Load files into a dataset: select the files to read, have the workers write their rows, and commit once."""

import errno
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from starhouse.console import print_status
from starhouse.ingestion import column_types, parts, schema_reconciliation, workers
from starhouse.ingestion.file_discovery import find_files
from starhouse.ingestion.fingerprints import Fingerprint, compute_fingerprint, get_version_token
from starhouse.ingestion.manifest import Manifest
from starhouse.ingestion.parts import LoadedFile
from starhouse.ingestion.raw_table import RawTable, recover_datasets
from starhouse.ingestion.summary import LoadSummary
from starhouse.readers.options import ReadOptions
from starhouse.readers.table_reader import prefix_errors, require_columns
from starhouse.storage.files import map_concurrently
from starhouse.storage.locations import Location, parse_location
from starhouse.storage.warehouse import RAW_SCHEMA, Warehouse, validate_name
from starhouse_udfs.errors import DiskFullError, InputError, NameCollisionError, RetryableError, StarhouseError

if TYPE_CHECKING:
    import pandas as pd
    from pyspark.sql import SparkSession

# A load of more input bytes than this prints a status line before it starts reading.
_MIN_STATUS_BYTES = 200e6

OverlapAction = Literal["stop", "replace", "add"]


def read_manifest(warehouse: Warehouse, dataset: str) -> Manifest | None:
    """Return the manifest of `dataset`, or None if it has no loaded files."""
    table = _open_raw_table(warehouse, dataset)
    return table.manifest if table.manifest.files else None


def ingest_files(
    spark: SparkSession | None,
    warehouse: Warehouse,
    paths: Iterable[str | Path],
    dataset: str,
    *,
    exact: bool = False,
    may_replace: bool = True,
    required_columns: Sequence[str] = (),
    on_overlap: OverlapAction = "stop",
    default_string_columns: Sequence[str] = (),
    **read_options: Any,
) -> LoadSummary:
    """Load files, directories or globs into `raw.<dataset>` atomically. The caller must hold the write lock.

    `spark` is a cluster's session, whose executors read the files, or None to use local threads. With `exact`, the
    dataset afterwards holds only these files, and `may_replace` says whether other files may be removed for that.
    Every file must have the columns in `required_columns`. `read_options` are the fields of `ReadOptions`.
    `on_overlap` applies when a new file repeats most rows of a loaded file that no longer exists.
    `default_string_columns` are loaded as strings if the files have them and `column_types` does not list them.
    """
    options = ReadOptions.from_arguments(**read_options)
    typed_names = list(options.column_types)
    string_types = {name.lower(): "string" for name in default_string_columns}
    options = replace(options, column_types=string_types | options.column_types)
    recover_datasets(warehouse)
    table = _open_raw_table(warehouse, dataset)
    table.check_manifest_is_current()
    loaded_files = table.manifest.files
    input_paths = find_files(paths, warehouse.root)
    # With the warehouse on S3, executors are assumed not to share this machine's file system, so local files are read
    # locally.
    reader_session = (
        None if warehouse.is_remote and any(isinstance(parse_location(path), Path) for path in input_paths) else spark
    )
    fingerprints = _compute_fingerprints(reader_session, input_paths, loaded_files)
    kept_files = _select_kept_files(loaded_files, fingerprints, exact, options)
    removed_files = [file for file in loaded_files if not any(file is other for other in kept_files)]
    if not may_replace:
        _check_no_files_displaced(removed_files, fingerprints, dataset)
    if table.manifest.origin and kept_files:
        raise NameCollisionError(f"Dataset {dataset} holds generated data; load your files into another dataset.")

    paths_by_digest = {file.sha256: file.path for file in kept_files}
    new_files = [file for file in fingerprints if paths_by_digest.setdefault(file.sha256, file.path) == file.path]
    new_files = [file for file in new_files if file.path not in {other.path for other in kept_files}]
    copies = {
        file.path: paths_by_digest[file.sha256] for file in fingerprints if paths_by_digest[file.sha256] != file.path
    }
    requested_digests = {file.sha256 for file in fingerprints}
    for file in (file for file in kept_files if file.sha256 in requested_digests):
        with prefix_errors(file.path):
            require_columns(required_columns, file.headings)

    if new_files or removed_files:
        if (total_bytes := sum(file.version_token[0] for file in new_files)) > _MIN_STATUS_BYTES:
            print_status(f"Reading {total_bytes / 1e6:,.0f} MB")
        with _open_load_directory(table) as directory:
            converted_files = workers.run_jobs(
                reader_session,
                partial(parts.convert_file, directory=directory, required_columns=required_columns, options=options),
                new_files,
            )
            column_types.check_typed_names(typed_names, kept_files + converted_files)
            # The types are reconciled first, since overlaps are found by comparing values.
            reconciled_files = column_types.reconcile_types(
                reader_session, table, kept_files + converted_files, directory
            )
            has_changed_kept_files = reconciled_files[: len(kept_files)] != kept_files
            kept_files, converted_files = reconciled_files[: len(kept_files)], reconciled_files[len(kept_files) :]
            if on_overlap != "add":
                superseded_files = _find_superseded_files(table, kept_files, converted_files, directory, on_overlap)
                kept_files = [file for file in kept_files if file not in superseded_files]
                removed_files += superseded_files
            is_append_only = not (removed_files or has_changed_kept_files)
            is_append_only = is_append_only and schema_reconciliation.is_append_only(kept_files, converted_files)
            kept_files = kept_files if is_append_only else table.extract_parts(kept_files, directory)
            table.commit_manifest(
                Manifest(_reconcile_schemas(reader_session, kept_files + converted_files, directory, dataset)),
                directory,
                is_append_only,
            )
    files = [file for file in table.manifest.files if file.sha256 in requested_digests]
    return LoadSummary(dataset, table.manifest, files, table.manifest.files[len(kept_files) :], removed_files, copies)


def ingest_rows(warehouse: Warehouse, rows: pd.DataFrame, dataset: str, origin: str) -> None:
    """Create `dataset` from the generated `rows`. `origin` names the generator, and is stored in place of a path."""
    table = _open_raw_table(warehouse, dataset)
    with (
        _open_load_directory(table) as directory,
        tempfile.TemporaryDirectory(prefix="starhouse-") as temporary_directory,
    ):
        rows.to_parquet(generated_path := Path(temporary_directory, "generated.parquet"), index=False)
        loaded_file = parts.convert_file(compute_fingerprint(str(generated_path)), directory, label=origin)
        table.commit_manifest(
            Manifest(_reconcile_schemas(None, [loaded_file], directory, dataset), origin),
            directory,
            is_append_only=False,
        )


def _open_raw_table(warehouse: Warehouse, dataset: str) -> RawTable:
    return RawTable(warehouse.get_table_path(RAW_SCHEMA, validate_name(dataset, "dataset")))


def _compute_fingerprints(
    spark: SparkSession | None, paths: list[str], loaded_files: list[LoadedFile]
) -> list[Fingerprint]:
    """Return a Fingerprint for each of `paths`. A file is hashed only if it is new or its version token changed."""
    fingerprints_by_path = {file.path: Fingerprint(file.path, file.sha256, file.stamp) for file in loaded_files}
    is_unchanged = map_concurrently(
        lambda path: (
            path in fingerprints_by_path and fingerprints_by_path[path].version_token == get_version_token(path)
        ),
        paths,
    )
    paths_to_hash = [path for path, is_same in zip(paths, is_unchanged, strict=True) if not is_same]
    fingerprints_by_path |= {file.path: file for file in workers.run_jobs(spark, compute_fingerprint, paths_to_hash)}
    return [fingerprints_by_path[path] for path in paths]


def _select_kept_files(
    loaded_files: list[LoadedFile], fingerprints: list[Fingerprint], exact: bool, options: ReadOptions
) -> list[LoadedFile]:
    """Return the `loaded_files` whose stored rows remain valid after this load."""
    digests_by_path = {file.path: file.sha256 for file in fingerprints}
    content_digests = set(digests_by_path.values())
    reader_keys = set(
        map_concurrently(
            lambda file: (file.sha256, parts.compute_reader_key(file.path, options)),
            fingerprints if loaded_files else (),
        )
    )

    def is_kept(file: LoadedFile) -> bool:
        if file.sha256 in content_digests and (file.sha256, file.reading) not in reader_keys:
            return False
        if file.path in digests_by_path:
            return digests_by_path[file.path] == file.sha256
        # A moved file is read again, so that a later change at its new path replaces these rows.
        has_moved = file.sha256 in content_digests and not parse_location(file.path).exists()
        return not exact and not has_moved

    kept_files = [file for file in loaded_files if is_kept(file)]
    if len(kept_files) < len(loaded_files):
        # A file whose columns were widened or renamed to match a removed file is read again, which restores them.
        kept_files = [file for file in kept_files if not (file.is_adapted and file.path in digests_by_path)]
    return kept_files


def _find_superseded_files(
    table: RawTable,
    kept_files: list[LoadedFile],
    converted_files: list[LoadedFile],
    directory: Location,
    on_overlap: OverlapAction,
) -> list[LoadedFile]:
    """Return the `kept_files` that were renamed and edited into one of `converted_files`.

    Raise InputError if there are any and `on_overlap` is "stop".
    """
    known_paths = {file.path for file in table.manifest.files}
    known_digests = {file.sha256 for file in table.manifest.files}
    new_files = [f for f in converted_files if f.rows and f.path not in known_paths and f.sha256 not in known_digests]
    candidates = [file for file in kept_files if file.rows and new_files]
    missing_files = list(compress(candidates, map_concurrently(_is_missing, candidates)))
    if not missing_files:
        return []
    # This import loads pandas, which most loads do not need.
    from starhouse.ingestion.overlaps import find_overlaps

    referenced_parts = Manifest(missing_files).parts
    missing_files = table.extract_parts(missing_files, directory)
    overlaps = list(find_overlaps(missing_files, new_files, table.path))
    # Delete the parts that were extracted only for this comparison.
    for part in Manifest(missing_files).parts.keys() - referenced_parts.keys():
        (table.path / part).unlink()
    if overlaps and on_overlap == "stop":
        causes = " and ".join(
            f"{overlap.new_path} shares {overlap.repeated_fraction:.0%} of the rows with {overlap.missing_path}"
            for overlap in overlaps
        )
        raise InputError(
            f"{causes}, which dataset {table.path.name} holds but which no longer exists, so nothing was loaded; "
            "pass --on-overlap replace to replace the old rows, or --on-overlap add to keep both."
        )
    superseded_paths = {overlap.missing_path for overlap in overlaps}
    return [file for file in kept_files if file.path in superseded_paths]


def _is_missing(file: LoadedFile) -> bool:
    try:
        return not parse_location(file.path).exists()
    except RetryableError:
        raise
    except StarhouseError:
        # The file's bucket was deleted, or is no longer accessible.
        return True


def _check_no_files_displaced(removed_files: list[LoadedFile], fingerprints: list[Fingerprint], dataset: str) -> None:
    paths, content_digests = {file.path for file in fingerprints}, {file.sha256 for file in fingerprints}
    if displaced_paths := [
        file.path for file in removed_files if file.path not in paths and file.sha256 not in content_digests
    ]:
        count_suffix = f" and {len(displaced_paths) - 1} more" * (len(displaced_paths) > 1)
        raise NameCollisionError(
            f"Dataset {dataset} already holds {displaced_paths[0]}{count_suffix}; "
            f"give --study another name to keep both, or --study {dataset} to replace it."
        )


@contextmanager
def _open_load_directory(table: RawTable) -> Iterator[Location]:
    """Yield a directory for new parts. On exit, delete it unless its load was committed."""
    try:
        yield table.create_load_directory()
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFullError(
                f"The disk of {table.path.parent.parent} is full, so nothing was loaded; "
                "free some space (`starhouse clean` may help) or use another --warehouse."
            ) from None
        raise
    finally:
        table.recover_state()


def _reconcile_schemas(
    spark: SparkSession | None, files: list[LoadedFile], directory: Location, dataset: str
) -> list[LoadedFile]:
    """Return `files`, with their parts rewritten where necessary to share one schema."""
    if not any(file.rows for file in files):
        raise InputError(f"{files[0].path} has column names but no rows; check the query or export that made it.")
    schema_reconciliation.check_compatibility(files, dataset)

    def adapt_files(jobs: list[tuple[LoadedFile, dict[str, tuple[str, str]]]]) -> list[LoadedFile]:
        adapted_by_path = {
            file.path: file
            for file in workers.run_jobs(spark, lambda job: parts.adapt_file(job[0], directory, job[1]), jobs)
        }
        return [adapted_by_path.get(file.path, file) for file in files]

    warning = f"the ids are row numbers that other stars also have, so they were moved to {parts.RENAMED_ID_COLUMN}"
    colliding_files = schema_reconciliation.find_id_collisions(files, directory.parent)
    files = adapt_files(
        [
            (replace(file, notices=[*file.notices, warning]), schema_reconciliation.get_id_rename_targets(file))
            for file in colliding_files
        ]
    )
    columns = Manifest(files).columns
    return adapt_files(
        [
            (file, target_columns)
            for file in files
            if (target_columns := schema_reconciliation.get_target_columns(file, columns))
        ]
    )
