"""Parse the value of a setting, and coerce it to the type that its JSON Schema requires."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

import jinja2
import jsonschema
import yaml

from starhouse_udfs.errors import ConfigurationError

# YAML 1.1 reads numbers such as 1e-3 and -2.1e8 as strings.
SCIENTIFIC_NOTATION = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+")
# The number of characters of an invalid value that an error message shows.
MAX_VALUE_LENGTH = 80
# A message of jsonschema with this many characters repeats a long value, so only the violated keyword is shown.
MAX_REASON_LENGTH = 300


def parse_yaml(document: str | bytes, origin: str) -> Any:
    """Return the value of a YAML `document`. The ConfigurationError for invalid YAML starts with `origin`."""
    try:
        return yaml.safe_load(document)
    except yaml.YAMLError as error:
        cause = " ".join(str(error).split())
        raise ConfigurationError(f"{origin} is not valid YAML ({cause}); put strings in double quotes.") from error


def render_template(key: str, value: Any) -> Any:
    """Return the `value` of the setting `key`. A Jinja template, which may call `env_var`, is rendered and parsed."""

    def get_environment_variable(name: str, default: str | None = None) -> str:
        if (variable := os.environ.get(name, default)) is None:
            raise ConfigurationError(f"The setting {key} needs the environment variable {name}, which is not set.")
        return variable

    if not (isinstance(value, str) and "{{" in value):
        return value
    return parse_yaml(jinja2.Template(value).render(env_var=get_environment_variable), f"The setting {key}")


def convert_to_yaml_types(value: Any) -> Any:
    """Return `value` with paths as strings, tuples, ranges and arrays as lists, and numpy's scalars as Python's."""
    if isinstance(value, Mapping):
        return {key: convert_to_yaml_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return list(map(convert_to_yaml_types, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value.tolist() if hasattr(value, "tolist") else value


def coerce_value(key: str, value: Any, schema: Mapping[str, Any]) -> Any:
    """Return the `value` of the setting `key` in a form that satisfies `schema`, or raise ConfigurationError.

    One item can become a list, "1e-3" a float, and an integer, such as the column name 2020, a string.
    """
    validator = jsonschema.Draft202012Validator(schema)
    items = value if isinstance(value, list) else [value]
    candidates = [value, _parse_scientific_notation(value)]
    if value is not None:
        candidates += [items, _parse_scientific_notation(items), *([str(value)] if type(value) is int else [])]
        candidates += [[str(item) if type(item) is int else item for item in items]]
    for candidate in candidates:
        if validator.is_valid(candidate):
            return candidate
    expects_list = "array" in schema.get("type", ()) and value is not None
    error = jsonschema.exceptions.best_match(validator.iter_errors(items if expects_list else value))
    formatted_value = json.dumps(value, default=str, ensure_ascii=False)[:MAX_VALUE_LENGTH]
    is_short = len(error.message) < MAX_REASON_LENGTH
    reason = error.message if is_short else f"its {error.validator} is {error.validator_value}"
    raise ConfigurationError(f"The setting {key} cannot be {formatted_value}: {reason}.")


def _parse_scientific_notation(value: Any) -> Any:
    if isinstance(value, list):
        return [_parse_scientific_notation(item) for item in value]
    return float(value) if isinstance(value, str) and SCIENTIFIC_NOTATION.fullmatch(value) else value
