"""Locate and read starhouse's dbt project, and a user's project that has it as a package."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import yaml

# The name of starhouse's dbt package and of its profile.
PACKAGE_NAME = "starhouse"
# The suffixes of the files in which dbt renders Jinja.
CODE_SUFFIXES = (".sql", ".py", ".yml", ".yaml", ".md")
# The keys of dbt_project.yml that list directories of code, with dbt's defaults.
CODE_PATHS = {
    "model-paths": "models",
    "macro-paths": "macros",
    "test-paths": "tests",
    "analysis-paths": "analyses",
    "snapshot-paths": "snapshots",
    "seed-paths": "seeds",
}


@cache
def get_project_directory() -> Path:
    """Return the bundled dbt project: in the package if installed from a wheel, else the checkout's root."""
    package = Path(__file__).parent.parent
    return package / "dbt_project" if (package / "dbt_project").exists() else package.parent.parent


def read_yaml(path: Path) -> Any:
    """Return the parsed content of the YAML file at `path`."""
    return yaml.load(path.read_bytes(), Loader=yaml.CSafeLoader)


def find_active_project() -> Path:
    """Return the working directory if it is a dbt project with starhouse's profile, else the bundled project."""
    project_file = Path("dbt_project.yml")
    is_user_project = project_file.is_file() and read_yaml(project_file).get("profile") == PACKAGE_NAME
    return Path.cwd() if is_user_project else get_project_directory()


def find_var_names(project_directory: Path) -> set[str]:
    """Return the vars that a project and its packages read, and the packages' names, under which vars may be scoped."""
    config = read_yaml(project_directory / "dbt_project.yml")
    directories = [
        project_directory / path for key, default in CODE_PATHS.items() for path in config.get(key, [default])
    ]
    files = [file for directory in directories for file in directory.rglob("*") if file.suffix in CODE_SUFFIXES]
    names = {config["name"], PACKAGE_NAME}
    for file in (project_directory / "dbt_project.yml", *files):
        code = file.read_text(errors="replace")
        # If a file passes a variable to var(), any quoted word in it may be the name of a var. The bundled macros are
        # exempt, since they pass only the names of settings.
        is_bundled_macro = config["name"] == PACKAGE_NAME and project_directory / "macros" in file.parents
        is_indirect = re.search(r"\bvar\(\s*\w", code) and not is_bundled_macro
        names.update(re.findall(("" if is_indirect else r"\b(?:has_)?var\(\s*") + r"""['"]([^'"\s]+)['"]""", code))
    packages_directory = config.get("packages-install-path", "dbt_packages")
    for package_file in project_directory.glob(f"{packages_directory}/*/dbt_project.yml"):
        names |= find_var_names(package_file.parent)
    return names


def read_column_descriptions() -> dict[str, dict[str, str]]:
    """Return the description of each column by model and column name, from the models' YAML files and doc blocks."""
    models_directory = get_project_directory() / "models"
    pattern = re.compile(r"{% docs (\w+) %}(.*?){% enddocs %}", re.DOTALL)
    doc_blocks = dict(block for file in models_directory.rglob("*.md") for block in pattern.findall(file.read_text()))

    def render_description(column: dict[str, Any]) -> str:
        template = column.get("description", "")
        return " ".join(
            (jinja2.Template(template).render(doc=doc_blocks.get) if "{{" in template else template).split()
        )

    return {
        model["name"]: {column["name"]: render_description(column) for column in model.get("columns", [])}
        for file in models_directory.rglob("*.yml")
        for model in read_yaml(file).get("models", [])
    }
