"""Measure what each optimisation gains: time a whole command six times with it and six times without it.

An optimisation is disabled by replacing source text in a temporary copy of the project. The runs of a command follow a
Plackett-Burman design, in which every other optimisation is disabled equally often on both sides of each comparison, so
12 runs measure them all. An optimisation that gains under 5% is to be deleted.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
from scipy.stats import gmean
from tabulate import tabulate

from benchmarks.processes import measure_command, measure_starhouse
from starhouse.config.project import get_project_directory
from starhouse.simulation import catalogue

SMALL_STAR_COUNT = 14_000
SMALL_CONE = (40, 55, 2)  # right ascension, declination and radius, in degrees
# These commands read a study that is already built. The others start from an empty warehouse.
COMMANDS_ON_BUILT_STUDY = ("query", "rerun", "report")
COMMAND_NAMES = (*COMMANDS_ON_BUILT_STUDY, "search", "run")
# Plackett and Burman (1946): the cyclic shifts of this row, and a row that disables everything. "+" is enabled.
DESIGN_GENERATOR = "++-+++---+-"


@dataclass(frozen=True)
class Optimisation:
    """`edits` disable it. Each is a path in the project, the text to replace, and the replacement."""

    name: str
    command: str
    edits: Sequence[tuple[str, str, str]]


JVM = "src/starhouse/spark/jvm.py"
CONF = "src/starhouse/spark/conf.py"
EMBEDDED = "src/starhouse/spark/backends/embedded.py"
OPTIMISATIONS = (
    Optimisation("class archive", "query", [(JVM, "options += class_archive.", "class_archive.")]),
    Optimisation("no optimising compiler on small inputs", "query", [(JVM, "Level=1", "Level=4")]),
    Optimisation(
        "tables registered as file lists",
        "query",
        [("src/starhouse/spark/catalog.py", "if as_files and not self.prefix and", "if False and")],
    ),
    Optimisation(
        "cache of passed tests",
        "rerun",
        [("src/dbt/adapters/starhouse/build_hooks.py", "NO_FAILURES if has_passed", "NO_FAILURES if False")],
    ),
    Optimisation(
        "no garbage collection at exit",
        "rerun",
        [("src/starhouse/cli/entry_point.py", "atexit.register(gc.freeze)", "pass")],
    ),
    Optimisation(
        "font subset",
        "report",
        [("src/starhouse/report/plotting.py", "fonts.register_font_families()", '["DejaVu Sans"]')],
    ),
    Optimisation("interpreted expressions", "search", [(CONF, '"NO_CODEGEN"', '"FALLBACK"')]),
    Optimisation(
        "no code generation or adaptive execution on small inputs",
        "search",
        [(CONF, "not is_small,", "True,"), (CONF, '"NO_CODEGEN"', '"FALLBACK"')],
    ),
    Optimisation(
        "warm-up query", "search", [("src/starhouse/spark/sessions.py", "self.backend.run_warm_up_query()", "pass")]
    ),
    Optimisation(
        "Spark starts in the background",
        "search",
        [("src/starhouse/pipeline/preparation.py", "sessions.start_in_background(context.start_options)", "sessions")],
    ),
    Optimisation(
        "early workers and imports",
        "search",
        [("src/dbt/adapters/starhouse/build_hooks.py", "if is_full_build and not", "if False and not")],
    ),
    Optimisation(
        "search beside its gate",
        "search",
        [("models/intermediate/search/int_search__stars.sql", "not var('starhouse_small_dataset')", "true")],
    ),
    Optimisation(
        "commits by deltalake",
        "run",
        [("src/starhouse/pipeline/table_writer.py", "if isinstance(directory, Path) and", "if False and")],
    ),
    Optimisation(
        "small buffers and huge pages",
        "run",
        [(EMBEDDED, '"4m"', '"64m"'), (EMBEDDED, '"256k"', '"4m"'), (JVM, "+UseTransparentHugePages", "-UsePerfData")],
    ),
    Optimisation("worker daemon", "run", [(EMBEDDED, '"starhouse.spark.daemon"', '"pyspark.daemon"')]),
    Optimisation("fewer garbage collections", "run", [("src/starhouse/process.py", "= 100_000", "= 2_000")]),
)


def copy_project(directory: Path, edits: Iterable[tuple[str, str, str]]) -> Path:
    """Copy the checkout to `directory`, apply `edits`, compile its Python, and return `directory`."""
    shutil.copytree(get_project_directory(), directory, ignore=shutil.ignore_patterns(".*", "warehouse", "target"))
    for path, old_text, new_text in edits:
        source = (directory / path).read_text()
        if old_text not in source:
            raise SystemExit(f"{path} does not contain {old_text!r}; update OPTIMISATIONS.")
        (directory / path).write_text(source.replace(old_text, new_text))
    subprocess.run([sys.executable, "-m", "compileall", "-q", directory / "src", directory / "udfs"], check=True)
    return directory


def prepare_arguments(command: str, directory: Path) -> list[object]:
    """Write the input of `command` to `directory`, and return the arguments of `starhouse` that run it."""
    stars = directory / "sky.parquet"
    catalogue(SMALL_STAR_COUNT, 7003, cone=SMALL_CONE).to_parquet(stars)
    if command in COMMANDS_ON_BUILT_STUDY:
        measure_starhouse("run", stars, "--warehouse", directory / "built")
    arguments: dict[str, list[object]] = {
        "query": ["sql", "select cluster_id, count(*) from sky.cluster_members group by 1"],
        "run": ["run", stars],
        "rerun": ["run", stars],
        "report": ["report", "sky"],
        "search": ["run", stars, "--set=steps=search"],
    }
    return arguments[command]


def time_command(command: str, arguments: Sequence[object], project: Path) -> float:
    """Return the seconds that one run of `command` takes with the code in `project`."""
    warehouse = project / "warehouse"
    if command not in COMMANDS_ON_BUILT_STUDY:
        shutil.rmtree(warehouse, ignore_errors=True)
    elif not warehouse.exists():
        shutil.copytree(project.parent / "built", warehouse)
    if command == "report":
        shutil.rmtree(warehouse / ".work/sky/report")  # the cached figures
    environment = os.environ | {"PYTHONPATH": f"{project / 'src'}{os.pathsep}{project / 'udfs'}"}
    words = [sys.executable, "-m", "starhouse", *arguments, "--warehouse", warehouse]
    return measure_command(words, env=environment, cwd=project.parent).seconds


def build_design(optimisation_count: int) -> np.ndarray:
    """Return whether each optimisation (a column) is enabled in each of the 12 runs (the rows)."""
    first_row = np.array([sign == "+" for sign in DESIGN_GENERATOR])
    rows = [np.zeros_like(first_row), *(np.roll(first_row, shift) for shift in range(len(first_row)))]
    return np.array(rows)[:, :optimisation_count]


def measure_gains(command: str, optimisations: Sequence[Optimisation]) -> list[list[object]]:
    """Return a table row for each of `optimisations`, which all apply to `command`."""
    design, seconds = build_design(len(optimisations)), []
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        arguments = prepare_arguments(command, directory)
        for run_index, enabled_flags in enumerate(design):
            edits = [edit for disabled in compress(optimisations, ~enabled_flags) for edit in disabled.edits]
            project = copy_project(directory / f"project_{run_index}", dict.fromkeys(edits))
            # An untimed run compiles the edited kernels, and parses the dbt project of a study that is already built.
            if run_index == 0 or command in COMMANDS_ON_BUILT_STUDY:
                time_command(command, arguments, project)
            seconds.append(time_command(command, arguments, project))
            print(f"{command}, run {run_index}: {seconds[-1]:.1f} s", flush=True)
            shutil.rmtree(project)
    rows: list[list[object]] = []
    for optimisation, is_enabled in zip(optimisations, design.T, strict=True):
        enabled, disabled = gmean(np.array(seconds)[is_enabled]), gmean(np.array(seconds)[~is_enabled])
        rows.append([optimisation.name, command, enabled, disabled, f"{1 - enabled / disabled:.0%}"])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", nargs="+", choices=COMMAND_NAMES, default=COMMAND_NAMES)
    headers = ["optimisation", "command", "seconds with", "seconds without", "gain"]
    for command in parser.parse_args().commands:
        optimisations = [optimisation for optimisation in OPTIMISATIONS if optimisation.command == command]
        print(tabulate(measure_gains(command, optimisations), headers, "github", floatfmt=".1f"), flush=True)


if __name__ == "__main__":
    main()
