"""Parsing and validation of the settings, and the defaults that depend on the dataset."""

import pytest

from starhouse import settings
from starhouse.config.project import get_project_directory
from starhouse_udfs.errors import ConfigurationError, StarhouseError


def parse_settings(*assignments, config=None):
    overrides = (settings.read_config(config) if config else {}) | settings.parse_assignments(assignments)
    return settings.validate_settings(settings.defaults() | overrides, get_project_directory())


def test_every_setting_has_one_default_and_a_description():
    schemas = settings.load_schemas()
    assert schemas.keys() == settings.defaults().keys()
    assert [key for key, schema in schemas.items() if not schema.get("description")] == []


@pytest.mark.parametrize("preset", [file.stem for file in get_project_directory().glob("studies/*.yml")])
def test_a_preset_is_valid_and_differs_from_the_defaults(preset):
    assert parse_settings(config=preset) != parse_settings()


@pytest.mark.parametrize(
    ("assignment", "value"),
    [
        ("steps=search", ["search"]),
        ("scaling=robust", ["robust"]),
        ("max_parallax_error=1e-1", 0.1),
        ("features=[2020, x]", ["2020", "x"]),
        ("label_column=7", "7"),
        ("where='a' = name and note != 'x #3: y'", "'a' = name and note != 'x #3: y'"),
        ('where="age > 3"', "age > 3"),
        ("where=null", None),
    ],
)
def test_an_assignment_is_coerced_to_the_type_of_its_setting(assignment, value):
    assert parse_settings(assignment)[assignment.partition("=")[0]] == value


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("kmax=4", "did you mean k_max"),
        ("k_max", "has no value"),
        ("k_min=500", "above k_max"),
        ("steps=[serch]", "'partition', 'search'"),
        ("seed=[", "not valid YAML"),
        ("feature_weights=[1]", "one weight for each"),
        (f"features={[f'x{i}' for i in range(2001)]}", "maxItems is 2000"),
    ],
)
def test_an_invalid_assignment_raises_an_error_with_its_cause(assignment, cause):
    with pytest.raises(ConfigurationError, match=cause):
        parse_settings(assignment)


@pytest.mark.parametrize("study", ["raw", "../x"])
def test_a_reserved_or_malformed_study_name_is_rejected(study):
    with pytest.raises(StarhouseError, match="cannot name a study"):
        parse_settings(f"study={study}")


def test_the_search_is_enabled_by_default_only_for_a_gaia_catalogue():
    values = parse_settings("features=[a]", "dataset=d")
    assert settings.resolve_defaults(values, lambda: ["a"])["steps"] == ["partition"]
    assert settings.resolve_defaults(values, lambda: ["a", *settings.ASTROMETRY_COLUMNS])["steps"] == [
        "partition",
        "search",
    ]


@pytest.mark.parametrize(
    ("assignments", "columns", "scaling"),
    [
        ([], ["a", "ra", "dec"], ["auto"]),
        ([], settings.ASTROMETRY_COLUMNS, ["standard"]),
        (["features=[ra]"], settings.ASTROMETRY_COLUMNS, ["auto"]),
        (["scaling=robust"], ["a"], ["robust"]),
    ],
)
def test_the_default_scaling_is_auto_except_for_the_gaia_feature_sets(assignments, columns, scaling):
    assert settings.resolve_defaults(parse_settings("dataset=d", *assignments), lambda: columns)["scaling"] == scaling


@pytest.mark.parametrize("assignments", [["scaling=[auto, none]"], ["scaling=none", "treatments={a: log}"]])
def test_preprocessing_settings_that_conflict_with_auto_scaling_are_rejected(assignments):
    with pytest.raises(ConfigurationError, match="scaling auto"):
        settings.resolve_defaults(parse_settings("dataset=d", *assignments), lambda: ["a"])


@pytest.mark.parametrize(
    ("file", "study"),
    [
        ("a/Ñandú's {{ M45 }}.csv.gz", "nandu_s_m45"),
        ("2020.vot", "study_2020"),
        ("raw.fits", "study_raw"),
        ("bulk/GaiaSource_*.csv.gz", "gaiasource"),
    ],
)
def test_a_study_is_named_after_its_file(file, study):
    assert settings.derive_study_name(file) == study
