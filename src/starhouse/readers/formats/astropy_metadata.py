"""Apply the column metadata of astropy's YAML header (in ECSV, FITS, HDF5 and Parquet) and of VOTable fields."""

import functools
import re
from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

from starhouse.readers.gaia import coordinates
from starhouse.readers.lazy_import import import_module
from starhouse.readers.source import Source

_COMPONENT = re.compile(r"(pm_)?(ra|dec|l|b|lon|lat)(_cos[a-z]+)?")


@functools.lru_cache(maxsize=4)
def parse_yaml_header(text: str) -> dict[str, Any]:
    """Parse a header. The result is cached, since all files of Gaia's bulk download have the same 1,000 lines."""
    return import_module("astropy.table.meta").get_header_from_yaml(text.split("\n")) or {}


def apply_yaml_header(source: Source, text: str) -> None:
    """Set the units, descriptions and frames of `source` that the YAML header `text` declares."""
    header = parse_yaml_header(text)
    columns = {str(column["name"]): column for column in header.get("datatype", [])}
    meta = dict(header.get("meta", {}))
    for i, name in enumerate(source.names):
        for key, values in (("unit", source.units), ("description", source.descriptions)):
            values[i] = str(columns.get(name, {}).get(key) or values.get(i, ""))
        # A SkyCoord column `coord` is stored as `coord.ra` and so on. SkyCoord.to_table puts the frame in `meta`.
        prefix, _, component = name.rpartition(".")
        attributes = meta.get("__serialized_columns__", {}).get(prefix, {}) if prefix else meta
        if attributes.keys() >= {"frame", "representation_type"} and (prefix or _COMPONENT.fullmatch(name)):
            source.frames[i] = {key: attributes[key] for key in attributes.keys() & {"frame", "equinox", "obstime"}}
            if component in ("pm_ra", "pm_l", "pm_lon"):
                source.descriptions[i] = "Proper motion in longitude, without cos(latitude)"


def apply_votable_fields(source: Source, root: ElementTree.Element, fields: list[ElementTree.Element]) -> None:
    """Set the units, descriptions and frames of `source` from its FIELD elements in the document `root`."""
    systems = {system.get("ID"): system for system in root.iterfind(".//{*}COOSYS")}
    for i, field in enumerate(fields):
        # The raw attribute is used, since astropy parses a non-standard unit as a different unit.
        source.units[i] = field.get("unit", "")
        source.descriptions[i] = field.findtext("{*}DESCRIPTION", "")
        if (system := systems.get(field.get("ref", ""))) is not None:
            source.frames[i] = coordinates.make_frame(system.get("system", ""), system.get("equinox", ""))
    if len(systems) == 1 and not source.frames:
        # No field refers to the only COOSYS, so it is the file's default, like these FITS keywords.
        (system,) = systems.values()
        source.comments += f"\nRADESYS = {system.get('system')}\nEQUINOX = {system.get('equinox')}"


def apply_parquet_metadata(source: Source, metadata: Mapping[bytes, bytes]) -> None:
    """Apply VOParquet's embedded VOTable and astropy's header, from a Parquet file's key-value `metadata`."""
    if document := metadata.get(b"IVOA.VOTable-Parquet.content"):
        root = ElementTree.fromstring(document)
        fields = {field.get("name"): field for field in reversed(root.findall(".//{*}FIELD"))}
        apply_votable_fields(source, root, [fields.get(name, ElementTree.Element("FIELD")) for name in source.names])
    if header := metadata.get(b"table_meta_yaml"):
        apply_yaml_header(source, header.decode())
