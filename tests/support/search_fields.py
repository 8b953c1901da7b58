"""Run a search on real Gaia fields, and score it against published members."""

import contextlib
import importlib.util
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.search.output_rows import select_members
from starhouse_udfs.search.tile import search_tile
from tests.support.search_tools import ingest_file, to_search_input

Search = Callable[[Warehouse, str, pd.DataFrame], pd.DataFrame]
NEARBY_FIELD_FILES = {"hyades": "hyades_shell_dr2.csv", "rho_oph": "rho_oph_dr2_binary2.vot"}


def search_without_spark(warehouse: Warehouse, study: str, stars: pd.DataFrame) -> pd.DataFrame:
    return search_tile(stars, stars["_release"].iloc[0])


def _import_scorer(shared: Path) -> Any:
    spec = importlib.util.spec_from_file_location("score_members", shared / "tools/score_members.py")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def find_field_members(
    search: Search, warehouse: Warehouse, files: dict[str, Path]
) -> tuple[pd.DataFrame, dict[str, set[int]]]:
    """Return the members detected in each file, in the scorer's format, and the source ids in each file."""
    detections, ids_by_field = [], {}
    for index, (name, file) in enumerate(files.items()):
        rows = ingest_file(warehouse, file, f"field_{index}")
        stars, ids_by_field[name] = to_search_input(rows), set(rows["source_id"])
        members = search(warehouse, f"field_{index}", stars)
        members = select_members(members)
        ids = stars["source_id"].to_numpy()[members["row"]]
        detections.append(
            pd.DataFrame({"field": name, "cluster_id": members["candidate"].to_numpy(), "source_id": ids})
        )
    return pd.concat(detections), ids_by_field


def evaluate_search(
    search: Search, warehouse: Warehouse, shared: Path, data_directory: Path
) -> tuple[dict[str, float], str]:
    """Return the summary scores, and the scorer's report with one line per field."""
    files = {file.stem: file for file in sorted(data_directory.glob("fields/*.parquet"))}
    files |= {name: shared / "data/formats" / file for name, file in NEARBY_FIELD_FILES.items()}
    detections, ids_by_field = find_field_members(search, warehouse, files)
    scorer, catalogues = _import_scorer(shared), shared / "data/catalogues"
    with contextlib.redirect_stdout(io.StringIO()) as lines:
        scores = scorer.score(detections, data_directory)

    groups = {
        name: detections[detections["field"] == name].groupby("cluster_id")["source_id"].agg(set)
        for name in NEARBY_FIELD_FILES
    }
    nearby = ingest_file(warehouse, catalogues / "babusiaux2018_tableA1a_nearby.tsv", "nearby")
    hyades = set(nearby.loc[nearby["Cluster"] == "Hyades", "source_id"]) & ids_by_field["hyades"]
    control = set(ingest_file(warehouse, catalogues / "canovas2019_rho_oph_control.vot", "control")["source_id"])
    in_rho_oph = set().union(*(group for group in groups["rho_oph"] if group & control))
    return scores | {
        "in controls": len(detections[detections["field"].str.startswith("control")].groupby(["field", "cluster_id"])),
        "Hyades F1": max((scorer.f1(group, hyades) for group in groups["hyades"]), default=0.0),
        "rho Oph controls found": len(in_rho_oph & control) / len(control),
        "rho Oph fraction of file": len(in_rho_oph) / len(ids_by_field["rho_oph"]),
    }, lines.getvalue()
