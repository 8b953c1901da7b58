"""Rules on the dependencies between the layers of models."""

import re

from starhouse.config.project import get_project_directory, read_yaml


def list_models(layer):
    files = (get_project_directory() / "models" / layer).rglob("*")
    return [file for file in files if file.suffix in (".sql", ".py")]


def test_no_intermediate_model_reads_a_mart_other_than_stars():
    marts = {file.stem for file in list_models("marts")}
    referenced_marts = {
        (file.stem, name)
        for file in list_models("intermediate")
        for call in re.findall(r"\bref\((.*)\)", file.read_text())
        for name in marts.intersection(re.findall(r"""['"](\w+)['"]""", call))
    }
    assert {name for _, name in referenced_marts} == {"stars"}, referenced_marts


def test_every_model_directory_has_the_tag_that_lets_a_run_skip_unchanged_tables():
    configs = read_yaml(get_project_directory() / "dbt_project.yml")["models"]["starhouse"]
    for layer in ("intermediate", "marts"):
        tagged_directories = {name for name, config in configs[layer].items() if config["+tags"] == "starhouse"}
        assert {file.parent.name for file in list_models(layer)} == tagged_directories
