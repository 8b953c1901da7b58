"""The descriptions of models and analyses that `dbt docs` shows."""

from starhouse.config.project import get_project_directory, read_yaml

MODELS = get_project_directory() / "models"
ANALYSES = get_project_directory() / "analyses"


def find_described_names(directory, resource_type):
    entries = [entry for file in directory.rglob("*.yml") for entry in read_yaml(file).get(resource_type, [])]
    return {entry["name"] for entry in entries if entry.get("description")}


def test_every_model_and_analysis_has_a_description():
    assert {file.stem for file in MODELS.rglob("*") if file.suffix in (".sql", ".py")} == find_described_names(
        MODELS, "models"
    )
    assert {file.stem for file in ANALYSES.glob("*.sql")} == find_described_names(ANALYSES, "analyses")
