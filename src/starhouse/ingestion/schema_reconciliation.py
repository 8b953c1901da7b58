"""Check that the files of a dataset are compatible, and compute the changes that give them one schema."""

from collections.abc import Sequence
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from starhouse.ingestion.manifest import Manifest
from starhouse.ingestion.parts import RENAMED_ID_COLUMN, LoadedFile
from starhouse.readers import limits, type_conversion
from starhouse.readers.gaia.definitions import ASTROMETRY_COLUMNS
from starhouse.storage.locations import Location
from starhouse_udfs.errors import InputError

# The width of the range of ids that is checked for collisions.
_COMPARED_ID_RANGE = 100_000
# Two rows with the same id are the same star if their coordinates differ by at most this angle (1 arcsec).
_MAX_SAME_STAR_SEPARATION_DEG = 1 / 3600


def check_compatibility(files: Sequence[LoadedFile], dataset: str) -> None:
    """Raise InputError if the releases or columns of `files` cannot be combined in `dataset`."""
    _check_release(files, dataset)
    gaia_file = next((file for file in files if file.is_gaia and file.kinds.keys() >= set(ASTROMETRY_COLUMNS)), None)
    first_names = {name.lower() for name in files[0].kinds}
    for file in files:
        if gaia_file and (missing_names := [name for name in ASTROMETRY_COLUMNS if name not in file.kinds]):
            raise InputError(
                f"{file.path} has no column {', '.join(missing_names)}, which the stars of {gaia_file.path} have; "
                "export it with them, or load it into a dataset of its own."
            )
        if first_names.isdisjoint(name.lower() for name in file.kinds):
            raise InputError(f"{file.path} shares no column with {files[0].path}; load it into a dataset of its own.")
    if (column_count := len(Manifest(list(files)).columns)) > limits.MAX_COLUMNS:
        raise InputError(
            f"These files have {column_count:,} columns in all and the limit is {limits.MAX_COLUMNS:,}; remove some."
        )


def _check_release(files: Sequence[LoadedFile], dataset: str) -> None:
    possible_releases: set[str] = set()
    for file in (file for file in files if file.releases):
        common_releases = possible_releases.intersection(file.releases) if possible_releases else set(file.releases)
        if not common_releases:
            raise InputError(
                f"{file.path} is {' or '.join(file.releases)} but the rest of dataset {dataset} is "
                f"{' or '.join(sorted(possible_releases))}, and releases differ in ids and epoch; "
                "give each its own dataset."
            )
        possible_releases = common_releases


def get_target_columns(file: LoadedFile, columns: dict[str, str]) -> dict[str, tuple[str, str]] | None:
    """Return the (name, type name) of each column of `file` in the schema `columns`, or None if it is unchanged."""
    spellings = {name.lower(): name for name in columns}
    target_columns = {name: (spellings[name.lower()], columns[spellings[name.lower()]]) for name in file.kinds}
    is_unchanged = all(
        type_name == "null"
        or (name, type_conversion.get_arrow_type(type_name))
        == (target_columns[name][0], type_conversion.get_arrow_type(target_columns[name][1]))
        for name, type_name in file.kinds.items()
    )
    return None if is_unchanged else target_columns


def is_append_only(loaded_files: list[LoadedFile], new_files: list[LoadedFile]) -> bool:
    """Return whether `new_files` can be added without reading or rewriting the parts of `loaded_files`."""
    has_same_schema = (
        Manifest(loaded_files).make_spark_schema() == Manifest(loaded_files + new_files).make_spark_schema()
    )
    return has_same_schema and not any(file.small_ids for file in loaded_files)


def get_id_rename_targets(file: LoadedFile) -> dict[str, tuple[str, str]]:
    """Return the target columns that rename the `source_id` of `file` to RENAMED_ID_COLUMN."""
    return {
        name: (RENAMED_ID_COLUMN if name == "source_id" else name, type_name) for name, type_name in file.kinds.items()
    }


def find_id_collisions(files: Sequence[LoadedFile], table_directory: Location) -> list[LoadedFile]:
    """Return the files whose small ids are row numbers, which is the case if one id has two sky positions.

    Small ids alone are not evidence, since overlapping subsets of one renumbered catalogue correctly share ids.
    """
    small_id_files = [file for file in files if file.small_ids and file.kinds.keys() >= {"ra", "dec"}]
    files_with_ids = [file for file in small_id_files if "source_id" in file.kinds]
    if len(small_id_files) > len(files_with_ids):
        return files_with_ids
    if not files_with_ids:
        return []
    # Row numbers collide where two files' ranges first overlap, or from the first id in a concatenated file.
    ranges = sorted(file.small_ids for file in files_with_ids if file.small_ids)
    running_maxima = accumulate((max_id for _, max_id in ranges), max)
    start_id = next(
        (min_id for (min_id, _), running_max in zip(ranges[1:], running_maxima, strict=False) if min_id <= running_max),
        ranges[0][0],
    )
    id_filter = (pc.field("source_id") >= start_id) & (pc.field("source_id") < start_id + _COMPARED_ID_RANGE)
    schema = pa.schema({"source_id": pa.int64(), "ra": pa.float64(), "dec": pa.float64()})

    def read_part(part: str) -> pa.Table:
        with (table_directory / part).open("rb") as content:
            return pq.read_table(content, schema=schema, filters=id_filter)

    stars = pa.concat_tables(
        [schema.empty_table(), *(read_part(part) for file in files_with_ids for part in file.parts)]
    )
    bounds = stars.group_by("source_id").aggregate(
        [(axis, aggregation) for axis in ("ra", "dec") for aggregation in ("min", "max")]
    )
    spreads = (pc.max(pc.subtract(bounds[f"{axis}_max"], bounds[f"{axis}_min"])).as_py() for axis in ("ra", "dec"))
    return files_with_ids if any((spread or 0) > _MAX_SAME_STAR_SEPARATION_DEG for spread in spreads) else []
