"""Create a dbt project of your own, with starhouse's models as a package."""

import shutil
from pathlib import Path

import click

from starhouse.cli.parsing import define_command
from starhouse.config import project
from starhouse.pipeline.context import RunContext
from starhouse.storage.locations import require_local_path
from starhouse.storage.warehouse import sanitize_name
from starhouse_udfs.errors import NameCollisionError

PROJECT_TEMPLATE = """\
name: {name}
profile: starhouse

# starhouse's models are the package `starhouse`. The adapter adds the version that is installed, so packages.yml
# need not list it.

flags:
  send_anonymous_usage_stats: false
  skip_nodes_if_on_run_start_fails: true

models:
  {name}:
    +materialized: table

# Any of starhouse's settings, such as `study: pleiades` or `config: my-study.yml`, and your own vars.
vars:
  study: null
"""
GITIGNORE_ENTRIES = "dbt_packages/\nlogs/\ntarget/\nwarehouse/\n.user.yml\n"
SUBDIRECTORIES = ("models", "seeds", "snapshots", "macros", "tests")


@define_command(__doc__)
@click.argument(
    "directory", type=require_local_path, metavar="DIR", help="It may exist, but must not contain a dbt project."
)
def run_command(context: RunContext, directory: Path) -> None:
    """Write dbt_project.yml, profiles.yml and empty subdirectories to `directory`, and extend its .gitignore."""
    directory = directory.expanduser().resolve()
    for name in ("dbt_project.yml", "profiles.yml"):
        if (directory / name).exists():
            raise NameCollisionError(f"{directory} already has a {name}; pass another directory.")
    for name in SUBDIRECTORIES:
        (directory / name).mkdir(parents=True, exist_ok=True)
    # The suffix distinguishes the name from those of packages, and from words that YAML does not read as strings.
    project_name = f"{sanitize_name(directory.name)}_project"
    (directory / "dbt_project.yml").write_text(PROJECT_TEMPLATE.format(name=project_name))
    shutil.copyfile(project.get_project_directory() / "profiles/profiles.yml", directory / "profiles.yml")
    with (directory / ".gitignore").open("a") as gitignore:
        gitignore.write("\n" * bool(gitignore.tell()) + GITIGNORE_ENTRIES)
    print(f"Created a dbt project in {directory}. Add models to models/, and run `dbt build` or `starhouse run` there.")
