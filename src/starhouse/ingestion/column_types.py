"""Decide the types of text columns for a whole dataset, and read again the files that were parsed in another way.

A file is first parsed by the traits of its own rows. A cast could not restore the spelling `1.50` or the label `NA`
when another file shows that the column holds strings, so the file is read again.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from starhouse.ingestion import parts, workers
from starhouse.ingestion.fingerprints import Fingerprint, compute_fingerprint, get_version_token
from starhouse.ingestion.parts import LoadedFile
from starhouse.ingestion.raw_table import RawTable
from starhouse.readers import type_inference
from starhouse.readers.options import ReadOptions
from starhouse.storage.locations import Location, parse_location
from starhouse_udfs.errors import ConfigurationError, InputError, RetryableError, StarhouseError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# The traits of each column, by lower-case name.
type DatasetTraits = dict[str, set[str]]


def check_typed_names(typed_names: Sequence[str], files: Sequence[LoadedFile]) -> None:
    """Raise ConfigurationError unless each of the lower-case `typed_names` is a non-Gaia column of one of `files`."""
    known_names = {text.lower() for file in files for name in file.traits for text in (name, file.headings[name])}
    if unknown_names := [name for name in typed_names if name not in known_names]:
        raise ConfigurationError(
            f"--column-type: the files have no column {unknown_names[0]}, or it is a Gaia column, whose type is fixed; "
            "check the name."
        )


def reconcile_types(
    spark: SparkSession | None, table: RawTable, files: list[LoadedFile], directory: Location
) -> list[LoadedFile]:
    """Return `files`, each parsed as the traits of all of them require. New parts are written to `directory`.

    Raise InputError if the order of day and month in a column is ambiguous.
    """
    traits, checked_paths = _merge_traits(files), set[str]()
    # Freezing a file can change the type of a column, and so make other files stale.
    while unchecked_files := [f for f in files if f.path not in checked_paths and _find_stale_columns(f, traits)]:
        checked_paths |= {file.path for file in unchecked_files}
        changed_files = table.extract_parts([file for file in unchecked_files if _has_changed(file)], directory)
        frozen_files = {file.path: _freeze_columns(file, traits, directory) for file in changed_files}
        files = [frozen_files.get(file.path, file) for file in files]
        traits = _merge_traits(files)
    for file in files:
        for name in (name for name in file.traits if type_inference.has_ambiguous_dates(traits[name.lower()])):
            raise InputError(
                f"{file.path}: no date in column {file.headings[name]} has a day over 12, so the order of day and "
                f"month is ambiguous; pass --date-format %d/%m/%Y or %m/%d/%Y, or --column-type {name}=string."
            )

    has_several_files = len(files) > 1

    def read_again(file: LoadedFile) -> LoadedFile:
        for path in filter(None, [*file.parts, file.malformed_part]):
            if path.startswith(f"{directory.name}/"):
                (directory.parent / path).unlink()
        fingerprint = Fingerprint(file.path, file.sha256, get_version_token(file.path))
        new_file = parts.convert_file(
            fingerprint, directory, options=ReadOptions(**file.options), dataset_traits=traits
        )
        return replace(new_file, is_adapted=has_several_files)

    stale_files = [file for file in files if _find_stale_columns(file, traits)]
    new_files = {file.path: file for file in workers.run_jobs(spark, read_again, stale_files)}
    return [new_files.get(file.path, file) for file in files]


def _merge_traits(files: Sequence[LoadedFile]) -> DatasetTraits:
    """Return the union of the traits of `files`. The only trait of a column that was not parsed is its type."""
    traits: DatasetTraits = defaultdict(set)
    spellings: dict[str, set[str]] = defaultdict(set)
    for file in files:
        for name, type_name in file.kinds.items():
            traits[name.lower()].update(file.traits.get(name, [type_name]))
            spellings[name.lower()].update(file.spellings.get(name, ()))
    for name, texts in spellings.items():
        if texts and type_inference.find_code_spellings(pa.array(list(texts))):
            traits[name].add("string")
    return dict(traits)


def _find_stale_columns(file: LoadedFile, traits: DatasetTraits) -> list[str]:
    """Return the columns of `file` that have values from another parser than the one for `traits`."""

    def is_stale(name: str) -> bool:
        expected_parser = type_inference.get_parser_name(traits[name.lower()])
        # Every parser but that of strings gives null for a null token.
        return not set(file.parsers[name]) <= {expected_parser, "string" if expected_parser == "string" else "null"}

    return [*filter(is_stale, file.parsers)]


def _has_changed(file: LoadedFile) -> bool:
    """Return whether the content that was loaded is no longer at the path of `file`."""
    try:
        if not parse_location(file.path).exists():
            return True
        return get_version_token(file.path) != file.stamp and compute_fingerprint(file.path).sha256 != file.sha256
    except RetryableError:
        raise
    except StarhouseError:
        return True


def _freeze_columns(file: LoadedFile, traits: DatasetTraits, directory: Location) -> LoadedFile:
    """Return `file`, which cannot be read again, with its parsed columns treated like those of a typed source."""
    stale_names = _find_stale_columns(file, traits)
    # Such a column holds only null tokens, which were kept as strings while no file had another value.
    null_names = [name for name in stale_names if all(trait.startswith("has ") for trait in file.traits[name])]
    warning = (
        f"the file has changed or is missing, so the stored values of {', '.join(stale_names)} were converted to the "
        "dataset's type without their original spelling"
    )
    kinds = file.kinds | dict.fromkeys(null_names, "null")
    file = replace(file, kinds=kinds, traits={}, parsers={}, notices=[*file.notices, warning])
    return parts.adapt_file(file, directory, {name: (name, type_name) for name, type_name in kinds.items()})
