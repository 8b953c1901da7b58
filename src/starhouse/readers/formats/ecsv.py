"""Apply the YAML header of an ECSV file."""

import csv
import re

import pyarrow as pa

from starhouse.readers.formats import astropy_metadata
from starhouse.readers.source import Source
from starhouse_udfs.errors import InputError

_ECSV_TYPES = {"bool": pa.bool_(), "int": pa.int64(), "float": pa.float64(), "string": pa.string()}


def apply_header(lines: list[str], source: Source) -> tuple[str, int]:
    """Set the names, types and metadata of `source` from `lines`. Return the delimiter and the header's line count."""
    names_index = next((n for n, line in enumerate(lines) if line.strip() and not line.startswith("#")), None)
    if names_index is None:
        raise InputError("the file ends inside its ECSV header, so it is truncated; download it again")
    text = "\n".join(line[2:] for line in lines[1:names_index] if not line.startswith("##"))
    # The Gaia Archive's `meta` section is not always valid YAML, and only astropy's is required.
    if "__serialized_columns__" not in text:
        text = re.sub(r"^meta:.*\n?(?:(?:[ -].*)?\n?)*", "", text, flags=re.MULTILINE)
    header = astropy_metadata.parse_yaml_header(text)
    delimiter = header.get("delimiter", " ")
    source.names = next(csv.reader([lines[names_index].strip()], delimiter=delimiter, skipinitialspace=True))
    datatypes = {str(column["name"]): column.get("datatype", "").rstrip("0123456789") for column in header["datatype"]}
    source.types = {i: t for i, name in enumerate(source.names) if (t := _ECSV_TYPES.get(datatypes.get(name, "")))}
    astropy_metadata.apply_yaml_header(source, text)
    return delimiter, names_index + 1
