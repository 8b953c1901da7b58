"""Normalize column names for comparison, and derive the names under which columns are stored."""

import functools
import re
import unicodedata
from collections.abc import Collection, Sequence

from starhouse.readers.gaia.units import split_name_and_unit

# The columns that a load adds to every row, with their type names.
METADATA_COLUMNS = {"_file": "string", "_row": "int", "_release": "string"}
# Delta's base protocol forbids the first ten characters. The others break Spark's or Python's quoting of a name.
_UNSAFE_CHARACTERS = re.compile(r"[ ,;{}()\n\t=`.\x00-\x1f]+")


@functools.lru_cache(maxsize=4096)
def normalize_column_name(name: str) -> str:
    """Return `name` without case, punctuation or unit.

    A leading underscore is kept, since it marks VizieR's computed columns.
    """
    name = split_name_and_unit(name)[0].casefold()
    return "_" * name.startswith("_") + re.sub(r"[\W_]+", "", name)


def make_stored_names(
    names: Sequence[str], gaia_positions: dict[str, int], reserved_names: Collection[str]
) -> list[str]:
    """Return a valid Delta column name for each of `names`, unique regardless of letter case.

    `gaia_positions` maps Gaia Archive names to column indices. Any other column whose name is in `reserved_names` gets
    the suffix `_in_file`.
    """
    archive_names = {i: name for name, i in gaia_positions.items()}
    used_names = {*METADATA_COLUMNS, *gaia_positions, *reserved_names}
    stored_names = []
    for i, name in enumerate(names):
        if i in archive_names:
            stored_names.append(archive_names[i])
            continue
        name = unicodedata.normalize("NFC", name)
        safe_name = name if not _UNSAFE_CHARACTERS.search(name) else _UNSAFE_CHARACTERS.sub("_", name).rstrip("_")
        base_name = safe_name or f"column_{i + 1}"
        if base_name.lower() in (*METADATA_COLUMNS, *gaia_positions, *reserved_names):
            base_name += "_in_file"
        unique_name, suffix_number = base_name, 1
        while unique_name.lower() in used_names:
            suffix_number += 1
            unique_name = f"{base_name}_{suffix_number}"
        used_names.add(unique_name.lower())
        stored_names.append(unique_name)
    return stored_names
