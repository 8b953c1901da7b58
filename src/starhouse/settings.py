"""Merge and validate the settings, which are dbt vars.

Their defaults are in dbt_project.yml, and their valid values in settings/*.yml, as JSON Schema.
"""

import difflib
import hashlib
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from starhouse.config.project import PACKAGE_NAME, find_var_names, get_project_directory, read_yaml
from starhouse.config.values import coerce_value, parse_yaml, render_template
from starhouse.spark import machine
from starhouse.storage.locations import parse_location
from starhouse.storage.warehouse import NAME_PATTERN, Warehouse, sanitize_name, validate_name
from starhouse_udfs.errors import ConfigurationError, NotFoundError
from starhouse_udfs.thresholds import MAX_K_COUNT

# The name of the simulated dataset, and of the default study.
SAMPLE_NAME = "sample"
# The columns that make a dataset a Gaia catalogue.
ASTROMETRY_COLUMNS = ("ra", "dec", "parallax", "pmra", "pmdec")
# The vars that the adapter sets, and that a user may not.
INTERNAL_VARS = frozenset({"has_stars", "starhouse_small_dataset"})
# A double-quoted YAML string, null, or nothing.
YAML_STRING_OR_NULL = re.compile(r'"([^"\\]|\\.)*"|null|')
# The settings whose files are read without being loaded, each with the glob that selects them in a directory.
HASHED_SETTINGS = {"expectations": "*.yml", "isochrones": "**/*"}
# The key under which a run's recorded settings hold the hashes of those files.
FILE_HASHES_KEY = "file_hashes"
# The number of characters of a study's name in the name of a dataset of its own. It leaves room for the suffix.
MAX_DATASET_PREFIX_LENGTH = 80


def defaults() -> dict[str, Any]:
    """Return a new dictionary with the default value of every setting."""
    return read_yaml(get_project_directory() / "dbt_project.yml")["vars"]


@cache
def load_schemas() -> dict[str, Any]:
    """Return the JSON Schema of each setting, by name."""
    files = sorted(get_project_directory().glob("settings/*.yml"))
    return {key: schema for file in files for key, schema in read_yaml(file).items()}


def read_project_vars(project: Path) -> dict[str, Any]:
    """Return the vars in the dbt_project.yml of `project`, including those scoped to the package starhouse.

    The value of a setting is rendered, so it may call `env_var`.
    """
    values = read_yaml(project / "dbt_project.yml").get("vars") or {}
    values |= values.pop(PACKAGE_NAME, None) or {}
    return values | {key: render_template(key, value) for key, value in values.items() if key in load_schemas()}


def parse_assignments(assignments: Sequence[str]) -> dict[str, Any]:
    """Return the settings in `assignments`, the KEY=VALUE arguments of `--set`. Each VALUE is YAML."""
    overrides = {}
    for assignment in assignments:
        key, separator, value = assignment.partition("=")
        if not separator:
            raise ConfigurationError(f"--set {assignment} has no value; write KEY=VALUE, such as k_max=12.")
        key, value = key.strip(), value.strip()
        # YAML would misread the quotes, colons and # in SQL, so SQL is parsed only if it is one YAML string or null.
        is_sql = load_schemas().get(key, {}).get("format") == "sql" and not YAML_STRING_OR_NULL.fullmatch(value)
        overrides[key] = value if is_sql else parse_yaml(value, f"--set {key}")
    return overrides


def read_config(config: str, project: Path = Path()) -> dict[str, Any]:
    """Return the settings in `config`: a YAML file, relative to the working directory or `project`, or a preset."""
    presets = {file.stem: file for file in sorted(get_project_directory().glob("studies/*.yml"))}
    file = next((file for file in (Path(config), project / config) if file.is_file()), presets.get(config))
    if file is None:
        raise NotFoundError(
            f"The config {config} is neither a file nor a preset; the presets are {', '.join(presets)}."
        )
    values = parse_yaml(file.read_bytes(), str(file)) or {}
    if not isinstance(values, dict):
        raise ConfigurationError(f"The config {file} is not a YAML mapping; write lines of the form `key: value`.")
    return values


def merge_config(
    project_vars: Mapping[str, Any],
    overrides: Mapping[str, Any],
    warehouse: Warehouse,
    project: Path,
    has_files: bool = False,
) -> dict[str, Any]:
    """Return `overrides` on top of the settings of the `config` that they, or `project_vars`, name.

    Unless `has_files`, the study is named after the config by default, and may use the sample as its dataset.
    """
    if not (config := {**project_vars, **overrides}.get("config")):
        return dict(overrides)
    values = read_config(str(config), project) | dict(overrides)
    if not has_files:
        study, dataset = ({**project_vars, **values}.get(key) for key in ("study", "dataset"))
        values["study"] = study or derive_study_name(str(config))
        may_use_sample = not study or values.get("steps") == ["bandwidth"]
        if may_use_sample and not dataset and not warehouse.has_dataset(str(values["study"])):
            values["dataset"] = SAMPLE_NAME
    return values


def derive_study_name(file: str) -> str:
    """Return a valid study name from the stem of `file`. A glob is first truncated at its first wildcard."""
    path = parse_location(file if parse_location(file).exists() else re.split(r"[*?\[]", file)[0]).resolve()
    return sanitize_name(path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem)


def validate_settings(values: Mapping[str, Any], project: Path) -> dict[str, Any]:
    """Return `values` in canonical form, with `study` and `dataset` filled in.

    Raise ConfigurationError for the first invalid value, or for a key that is neither a setting nor a var that the dbt
    `project` reads.
    """
    schemas = load_schemas()
    _validate_var_names([key for key in values if key not in schemas], project)
    settings = {
        key: coerce_value(key, value, schemas[key]) if key in schemas else value for key, value in values.items()
    }
    if has_sql_input(settings):
        if settings["input_query"] and settings["input_model"]:
            raise ConfigurationError("input_query and input_model are both set; omit one.")
        if not settings["study"]:
            raise ConfigurationError("input_query and input_model require a study name; pass --study, or set `study`.")
        # The rows get a separate dataset, so that they never replace one that the query reads.
        settings["dataset"] = get_auxiliary_dataset_name(validate_name(settings["study"], "study"), "input")
    settings["study"] = validate_name(settings["study"] or settings["dataset"] or SAMPLE_NAME, "study")
    settings["dataset"] = validate_name(settings["dataset"] or settings["study"], "dataset")
    if settings.get("k_min", 0) > settings.get("k_max", 0):
        raise ConfigurationError(f"k_min ({settings['k_min']}) is above k_max ({settings['k_max']}); increase k_max.")
    weights, features = settings["feature_weights"], settings["features"] or ASTROMETRY_COLUMNS
    if weights and len(weights) != len(features):
        raise ConfigurationError(
            f"feature_weights has length {len(weights)}, and the feature count is {len(features)}; "
            "pass one weight for each feature, in the same order."
        )
    return settings


def _validate_var_names(names: Sequence[str], project: Path) -> None:
    """Raise ConfigurationError if one of `names`, which are not settings, is not a var that `project` reads."""
    var_names = find_var_names(project) - INTERNAL_VARS if names else set()
    for name in names:
        if name not in var_names:
            close_matches = difflib.get_close_matches(str(name), [*load_schemas(), *var_names], n=1)
            remedy = f"did you mean {close_matches[0]}?" if close_matches else "docs/settings.md lists them."
            raise ConfigurationError(f"There is no setting {name!r}; {remedy}")


def select_result_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that can change the rows of a study's tables, with FILE_HASHES_KEY if there are any."""
    values = {
        key: settings[key]
        for key in load_schemas()
        if key not in (*machine.RESOURCE_SETTINGS, "config", "catalog_schema")
    }
    hashes = {key: _hash_files(values[key], pattern) for key, pattern in HASHED_SETTINGS.items() if values[key]}
    return values | ({FILE_HASHES_KEY: hashes} if hashes else {})


def _hash_files(location: str, pattern: str) -> dict[str, str]:
    """Return the SHA-256, by name, of the file at `location` or of each file in that directory matching `pattern`."""
    path, hashes = Path(location).expanduser(), {}
    for file in path.glob(pattern) if path.is_dir() else [path]:
        with suppress(OSError), file.open("rb") as content:  # the model that reads the file reports the error
            hashes[file.name] = hashlib.file_digest(content, "sha256").hexdigest()
    return dict(sorted(hashes.items()))


def get_dataset_keys() -> list[str]:
    """Return the names of the settings that take either a dataset or a file."""
    return [key for key, schema in load_schemas().items() if schema.get("format") == "dataset"]


def get_path_keys() -> list[str]:
    """Return the names of the settings whose value may be a path."""
    return [*get_dataset_keys(), *HASHED_SETTINGS, "config", "scratch", "jars"]


def get_auxiliary_dataset_name(study: str, key: str) -> str:
    """Return the name of the dataset of `study` for the file of the setting `key`, or for its SQL "input"."""
    return f"{study[:MAX_DATASET_PREFIX_LENGTH]}__{key}"


def get_auxiliary_files(settings: Mapping[str, Any]) -> dict[str, str]:
    """Return the path of each setting, such as `evidence`, that takes a dataset or a file and is set to a file."""
    files = {
        key: settings[key] for key in get_dataset_keys() if settings[key] and not NAME_PATTERN.fullmatch(settings[key])
    }
    for key, file in files.items():
        if not parse_location(file).exists():
            raise NotFoundError(f"The setting {key} is {file}, which is neither a file nor a dataset; check the path.")
    return files


def has_sql_input(settings: Mapping[str, Any]) -> bool:
    """Return whether the dataset is loaded from `input_query` or `input_model`."""
    return bool(settings["input_query"] or settings["input_model"])


def is_gaia_catalogue_required(settings: Mapping[str, Any]) -> bool:
    """Return whether the selected `steps` can run only on a dataset with ASTROMETRY_COLUMNS."""
    steps = set(settings["steps"] or ["partition"])
    # The columns of `input_model` are not known in time to select them as a classifier's features.
    return "search" in steps or bool(settings["input_model"] and not settings["features"] and "classify" in steps)


def resolve_defaults(settings: Mapping[str, Any], dataset_columns: Callable[[], Collection[str]]) -> dict[str, Any]:
    """Return `settings` with the defaults that depend on the dataset, and with `has_stars`.

    `dataset_columns` returns the dataset's column names, and is called only if they are needed.
    """
    has_stars = is_gaia_catalogue_required(settings)
    may_have_stars = settings["features"] or {"partition", "classify"} & set(settings["steps"] or ["partition"])
    # The columns of `input_model` are known only after the project is parsed, so there `steps` alone decides.
    if not has_stars and may_have_stars and not settings["input_model"]:
        columns = set(ASTROMETRY_COLUMNS if settings["dataset"] == SAMPLE_NAME else dataset_columns())
        # A dataset that is not yet loaded is assumed to be a catalogue, unless `features` is set.
        has_stars = set(ASTROMETRY_COLUMNS) <= columns or not (columns or settings["features"])
    uses_feature_sets = has_stars and not settings["features"]
    scaling = settings["scaling"] or ["standard" if uses_feature_sets else "auto"]
    _validate_preprocessing(settings, scaling, uses_feature_sets)
    subsamples_k = settings["vote"] == "separation" and settings["k_max"] - settings["k_min"] >= MAX_K_COUNT
    return {
        **settings,
        "has_stars": has_stars,
        "steps": settings["steps"] or (["partition", "search"] if has_stars else ["partition"]),
        "scaling": scaling,
        "k_step": settings["k_step"] or (None if subsamples_k else 1),
        # The Gaia feature sets have heavy tails. In a user's own features, an outlier may be the result of interest.
        "outliers": settings["outliers"] or ("zscore" if uses_feature_sets else "none"),
    }


def _validate_preprocessing(settings: Mapping[str, Any], scaling: list[str], uses_feature_sets: bool) -> None:
    """Raise ConfigurationError if `scaling`, `treatments` and `feature_weights` are inconsistent."""
    if "auto" in scaling and (len(scaling) > 1 or uses_feature_sets):
        raise ConfigurationError(
            f"scaling is [{', '.join(scaling)}], but the scaling auto cannot be combined with another, and on a Gaia "
            "catalogue it requires `features`."
        )
    if settings["treatments"] and "auto" not in scaling:
        raise ConfigurationError(
            f"treatments requires the scaling auto, not [{', '.join(scaling)}]; "
            "omit `scaling` and, for a Gaia catalogue, set `features`."
        )
    if settings["feature_weights"] and not (settings["features"] or uses_feature_sets):
        raise ConfigurationError("feature_weights needs one weight for each feature; set `features` too.")
