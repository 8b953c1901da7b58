"""The user's overrides for properties that a file does not declare."""

import codecs
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from starhouse.readers.gaia import definitions
from starhouse_udfs.errors import ConfigurationError

_DELIMITERS_BY_NAME = {"tab": "\t", "\\t": "\t", "space": " "}
# The pattern of each option's valid values, and their description.
_VALID_VALUES = {
    "delimiter": (r"[\x01-\t\x0e-!#-~]", "one ASCII character, tab or space"),
    "header_row": (r"\d+", "a line number, or 0 for no header"),
    "decimal_mark": (r"[.,]", "'.' or ','"),
    "date_format": (r".*%[Yy].*", "a strptime format with a year, such as %d/%m/%Y"),
}
_COLUMN_TYPE = re.compile(r"string|bigint|double|boolean|date|timestamp(_ntz)?|decimal\(([12]?\d|3[0-8]),\d+\)")


@dataclass(frozen=True)
class ReadOptions:
    """The options that apply to every file of a load. A property whose option is None is detected."""

    # The encoding of text files. None means UTF-8.
    encoding: str | None = None
    # Maps a Gaia Archive column name to the file's column name or 1-based number. An empty string means that the file
    # has no such column.
    columns: dict[str, str] = field(default_factory=dict)
    delimiter: str | None = None
    # The 1-based number of the line or sheet row that holds the column names. 0 means that there is none.
    header_row: int | None = None
    decimal_mark: str | None = None
    # A format for `datetime.strptime`.
    date_format: str | None = None
    # The name or 1-based number of a workbook's sheet.
    sheet: str | int | None = None
    # Maps a lower-case column name to a type name of `type_conversion`.
    column_types: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_arguments(
        cls,
        encoding: str | None = None,
        columns: Mapping[str, str | int | None] | None = None,
        column_types: Mapping[str, str] | None = None,
        **options: Any,
    ) -> ReadOptions:
        """Validate and normalize the values of the fields. Raise ConfigurationError if one is invalid."""
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise ConfigurationError(
                f"encoding={encoding!r} is not a text encoding; use one such as cp1252 or utf-16."
            ) from None
        overrides = {name.lower(): str(original_name or "") for name, original_name in sorted((columns or {}).items())}
        if unknown_names := sorted(overrides.keys() - definitions.INPUT_COLUMNS.keys()):
            raise ConfigurationError(
                f"--column: {unknown_names[0]} is not one of Gaia's columns; "
                "put the Gaia Archive name first, as in --column parallax=Plx_2."
            )
        options["delimiter"] = _DELIMITERS_BY_NAME.get(options.get("delimiter", ""), options.get("delimiter"))
        for name, (pattern, description) in _VALID_VALUES.items():
            if options.get(name) is not None and not re.fullmatch(pattern, str(options[name])):
                raise ConfigurationError(f"{name}={options[name]!r} is invalid; use {description}.")
        types = {
            name.lower(): str(text).lower().replace(" ", "") for name, text in sorted((column_types or {}).items())
        }
        for name, type_name in types.items():
            if not _COLUMN_TYPE.fullmatch(type_name):
                raise ConfigurationError(
                    f"--column-type: {type_name!r}, for {name}, is not a type; "
                    "use string, bigint, double, decimal(P,S), boolean, date, timestamp or timestamp_ntz."
                )
        types = {name: type_name.replace("bigint", "int") for name, type_name in types.items()}
        encoding = codecs.lookup(encoding or "utf-8").name
        return cls(None if encoding == "utf-8" else encoding, overrides, column_types=types, **options)


DEFAULT_OPTIONS = ReadOptions()
