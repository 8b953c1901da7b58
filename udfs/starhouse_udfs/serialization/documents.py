"""Conversion between the dataclasses of `schema.RECORD_TYPES` and JSON documents."""

import json
from typing import Any

import numpy as np

from starhouse_udfs.errors import StorageError
from starhouse_udfs.migrations.documents import upgrade_record
from starhouse_udfs.migrations.pickles import convert_pickle
from starhouse_udfs.serialization.arrays import ARRAY_TYPE, decode_array, encode_array, encode_float
from starhouse_udfs.serialization.schema import DOCUMENT_VERSION, RECORD_TYPES

_TYPES_BY_NAME = {record_type.name: record_type for record_type in RECORD_TYPES}
_TYPES_BY_CLASS_PATH = {record_type.class_path: record_type for record_type in RECORD_TYPES}


def serialize(record: object) -> str:
    """Return the JSON document for `record`, an instance of a class in RECORD_TYPES. Equal records give equal JSON."""
    return json.dumps({"version": DOCUMENT_VERSION} | _encode_value(record), separators=(",", ":"), allow_nan=False)


def deserialize(stored: str | bytes) -> Any:
    """Return the record for a value of a table's column.

    Args:
        stored: A JSON document, or the binary value of a table that was written in warehouse format 1 or 2.

    Raises:
        StorageError: The value is corrupt, or its version or type is unknown.
    """
    try:
        document = json.loads(stored) if isinstance(stored, str) else convert_pickle(stored)
        if document["version"] > DOCUMENT_VERSION:
            raise StorageError(
                f"A stored model has version {document['version']}, and this release reads up to version "
                f"{DOCUMENT_VERSION}; upgrade starhouse."
            )
        return _decode_value(document, document["version"])
    except (KeyError, TypeError, ValueError) as error:
        raise StorageError(
            f"A stored model is corrupt ({type(error).__name__}: {error}); restore the study from a backup, or drop "
            "it with `starhouse clean --drop-study` and run it again."
        ) from error


def _encode_value(value: Any) -> Any:
    match value:
        case np.generic():
            return _encode_value(value.item())
        case None | int() | str():
            return value
        case float():
            return encode_float(value)
        case list():
            return [_encode_value(item) for item in value]
        case np.ndarray():
            return encode_array(value)
    class_path = f"{type(value).__module__}:{type(value).__qualname__}"
    if not (record_type := _TYPES_BY_CLASS_PATH.get(class_path)):
        raise TypeError(f"Cannot serialize {class_path}: it has no entry in RECORD_TYPES.")
    fields = {field: _encode_value(getattr(value, attribute)) for field, attribute in record_type.attributes.items()}
    return {"type": record_type.name} | fields


def _decode_value(value: Any, version: int) -> Any:
    if isinstance(value, list):
        return [_decode_value(item, version) for item in value]
    if not isinstance(value, dict):
        return value
    if value["type"] == ARRAY_TYPE:
        return decode_array(value)
    if not (record_type := _TYPES_BY_NAME.get(value["type"])):
        raise StorageError(f"A stored model has the unknown type {value['type']!r}; upgrade starhouse.")
    record = upgrade_record(value, version)
    arguments = {
        attribute: _decode_value(record[field], version) for field, attribute in record_type.attributes.items()
    }
    floats = {name: float(arguments[name]) for name in record_type.float_attributes if arguments[name] is not None}
    return record_type.python_class(**arguments | floats)
