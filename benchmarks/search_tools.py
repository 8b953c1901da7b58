"""Helpers shared by the benchmarks of the star-cluster search."""

import argparse
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from starhouse import settings
from starhouse.config.project import get_project_directory
from starhouse.pipeline import dbt_runner
from starhouse.pipeline.context import RunContext
from starhouse.storage.warehouse import Warehouse
from tests.support.search_tools import read_table


def add_shared_argument(parser: argparse.ArgumentParser) -> None:
    default = Path(__file__).resolve().parents[2] / "shared"
    parser.add_argument("--shared", type=Path, default=default, help="the directory with the real data and its scorer")


def time_search(search: Callable[[pd.DataFrame], pd.DataFrame], stars: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """Return the result of `search` and its duration in seconds, after a warm-up on 10% of `stars`."""
    search(stars.sample(frac=0.1, random_state=0))
    start_time = time.perf_counter()
    return search(stars), time.perf_counter() - start_time


def build_models(warehouse: Warehouse, study: str, models: Sequence[str], **overrides: object) -> float:
    """Build `models` with the default settings and `overrides`, and return the duration in seconds.

    The duration is from the start of the first model to the end of the last. The quality gate changes no row, so it is
    excluded.
    """
    values = settings.validate_settings(
        settings.defaults() | {"study": study, "steps": ["search"]} | overrides, get_project_directory()
    )
    selection = ("-s", *models, "--exclude", "int_quality__stars_gate")
    results = dbt_runner.invoke_dbt(RunContext(warehouse), values, get_project_directory(), "run", *selection)
    timings = [timing for result in results if result.node.resource_type == "model" for timing in result.timing]
    return (
        max(timing.completed_at for timing in timings) - min(timing.started_at for timing in timings)
    ).total_seconds()


def read_study_members(warehouse: Warehouse, study: str, stars: pd.DataFrame) -> pd.DataFrame:
    """Return a study's members in the format that `search_tile` returns for `stars`."""
    members = read_table(warehouse, study, "int_search__members").rename(columns={"cluster_id": "candidate"})
    return members.assign(row=pd.Index(stars["source_id"]).get_indexer(members["source_id"]))


def format_calibration_table(recovered_stars: pd.DataFrame) -> str:
    """Return a Markdown table of the fraction of true members in each probability bin."""
    decile = np.minimum((recovered_stars["probability"] * 10).astype(int), 9)
    table = recovered_stars.groupby(decile)["is_member"].agg(stars="size", members="mean")
    table.index = pd.Index([f"{k / 10:.1f} to {(k + 1) / 10:.1f}" for k in table.index], name="probability")
    return table.rename(columns={"members": "fraction of true members"}).to_markdown(floatfmt=("", ".0f", ".2f"))
