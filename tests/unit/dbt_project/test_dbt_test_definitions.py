"""Static checks of the definitions of dbt's primary key tests and unit tests."""

import itertools
import json
import re

import jinja2
import pytest
from dbt.adapters.factory import get_adapter_by_type
from dbt.cli.main import dbtRunner
from dbt.compilation import Compiler
from dbt.context.providers import RuntimeDatabaseWrapper, UnitTestVar
from dbt.parser.unit_tests import UnitTestManifestLoader

from starhouse.config.project import get_project_directory, read_yaml

MARTS_DIRECTORY = get_project_directory() / "models/marts"
STEPS = ("partition", "search", "classify", "bandwidth")
# The results of these adapter methods depend only on their arguments.
PURE_ADAPTER_METHODS = {"quote", "sql_string", "get_threshold"}
# These vars enable a unit test, its model or its inputs. Their values cover every condition on them.
ENABLING_VARS = {
    "steps": [list(steps) for count in range(1, 5) for steps in itertools.combinations(STEPS, count)],
    "has_stars": [False, True],
    "dataset": ["sample", "other"],
    "label_column": [None, "label"],
    "evidence": [None, "evidence"],
    "member_list": [None, "members"],
    "search_trials": [0, 1],
}


def read_mart_entries(section):
    """Return the entries under the top-level key `section` of every YAML file of the marts."""
    return [entry for file in MARTS_DIRECTORY.rglob("*.yml") for entry in read_yaml(file).get(section, [])]


def test_every_mart_has_a_primary_key_test():
    marts_with_key_test = {
        mart["name"] for mart in read_mart_entries("models") if "primary_key" in mart.get("data_tests", [{}])[0]
    }
    assert marts_with_key_test == {file.stem for file in MARTS_DIRECTORY.rglob("*") if file.suffix in (".sql", ".py")}


def test_every_unit_test_has_only_the_starhouse_check_tag():
    assert {tag for test in read_mart_entries("unit_tests") for tag in test["config"].get("tags", [None])} == {
        "starhouse_check"
    }


@pytest.fixture(scope="module")
def full_manifest(tmp_path_factory):
    """The manifest and runtime config of the project, parsed without Spark with every unit test enabled."""
    directory = tmp_path_factory.mktemp("parsed")
    overrides = {"steps": STEPS, "label_column": "label", "member_list": "members", "search_trials": 1}
    options = {
        "--project-dir": get_project_directory(),
        "--profiles-dir": get_project_directory() / "profiles",
        "--target-path": directory / "target",
        "--log-path": directory / "logs",
        "--vars": json.dumps(overrides),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STARHOUSE_WAREHOUSE", str(directory / "warehouse"))
        result = dbtRunner().invoke(["parse", "--quiet", *(f"{name}={value}" for name, value in options.items())])
    assert result.success, result.exception
    return result.result, get_adapter_by_type("starhouse").config


def test_unit_tests_read_only_overridden_vars_and_no_dataset(full_manifest, monkeypatch):
    """If every value read while compiling is fixed by the test, no setting or dataset can change its SQL."""
    manifest, config = full_manifest
    assert {test.name for test in manifest.unit_tests.values()} == {
        test["name"] for test in read_mart_entries("unit_tests")
    }
    var_reads, adapter_reads = set(), set()

    def record_calls(owner, method_name, names):
        method = getattr(owner, method_name)
        monkeypatch.setattr(owner, method_name, lambda self, name, *args: names.add(name) or method(self, name, *args))

    record_calls(UnitTestVar, "has_var", var_reads)
    record_calls(RuntimeDatabaseWrapper, "__getattr__", adapter_reads)
    unmocked_reads_by_test, reads_by_test = {}, {}
    for unique_id, test in manifest.unit_tests.items():
        test_manifest = UnitTestManifestLoader(manifest, config, {unique_id}).load()
        Compiler(config).compile_node(test_manifest.nodes[unique_id], test_manifest, {}, write=False)
        reads_by_test[test.name] = var_reads | adapter_reads
        overridden_vars = set(test.overrides.vars) if test.overrides else set()
        if unmocked_reads := (var_reads - overridden_vars) | (adapter_reads - PURE_ADAPTER_METHODS):
            unmocked_reads_by_test[test.name] = unmocked_reads
        var_reads.clear()
        adapter_reads.clear()
    assert not unmocked_reads_by_test, f"Add these to the overrides of each unit test: {unmocked_reads_by_test}"
    assert {"k", "get_threshold"} <= reads_by_test["each_verdict_follows_from_the_scores"]


@pytest.mark.parametrize("unit_test", read_mart_entries("unit_tests"), ids=lambda unit_test: unit_test["name"])
def test_an_enabled_unit_test_has_enabled_inputs_under_all_settings(unit_test):
    files = (get_project_directory() / "models").rglob("*.yml")
    configs = {model["name"]: model.get("config", {}) for file in files for model in read_yaml(file).get("models", [])}
    input_names = re.findall(r"ref\('(\w+)'\)", " ".join(given["input"] for given in unit_test["given"]))

    def compile_conjunction(*node_configs):
        return jinja2.Template(" ".join(config.get("enabled", "True") for config in node_configs))

    test_condition = compile_conjunction(unit_test["config"], configs[unit_test["model"]])
    input_condition = compile_conjunction(*(configs[name] for name in input_names))
    for combination in itertools.product(*ENABLING_VARS.values()):
        values = dict(zip(ENABLING_VARS, combination, strict=True))
        is_valid = values["has_stars"] or "search" not in values["steps"]
        if is_valid and "False" not in test_condition.render(var=values.__getitem__):
            assert "False" not in input_condition.render(var=values.__getitem__), values
