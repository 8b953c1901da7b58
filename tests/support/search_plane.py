"""A real field in the Galactic plane, in Auriga, and its scores against published member lists."""

from pathlib import Path

import pandas as pd

from starhouse_udfs.search.output_rows import select_members
from starhouse_udfs.thresholds import MIN_RECOVERY_F1
from tests.support.search_skies import score_listed_clusters
from tests.support.search_tools import to_search_input

MIN_LISTED_MEMBERS = 10  # of a cluster that is scored
MIN_LISTED_FRACTION = 0.2  # a group is unmatched if less than this fraction of its members is in a published list


def read_plane_stars(shared: Path) -> pd.DataFrame:
    return to_search_input(pd.read_parquet(shared / "data/plane/auriga_dr3.parquet"))


def read_plane_clusters(shared: Path) -> pd.DataFrame:
    """Return the scored clusters by name, with `GLON`, `reliable`, and the `f1` of the independent HDBSCAN run."""
    clusters = pd.read_csv(shared / "data/plane/auriga_hdbscan_scores.csv", index_col="Name").query("recoverable")
    recall, precision = clusters["recovery_10"], clusters["purity_10"]
    return clusters[["GLON", "reliable"]].assign(f1=(2 * recall * precision / (recall + precision)).fillna(0))


def score_plane_detections(shared: Path, stars: pd.DataFrame, detections: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Return the rows of `read_plane_clusters` with the `f1` of `detections`, and the number of unmatched groups.

    F1 is against Hunt & Reffert (2023). A group is matched by that list or by the Unified Cluster Catalogue's.
    """
    published, unified = (pd.read_csv(shared / f"data/plane/auriga_members_{name}.csv") for name in ("hunt2023", "ucc"))
    f1 = score_listed_clusters(stars, detections, published, MIN_LISTED_MEMBERS)["f1"]
    is_listed = stars["source_id"].isin([*published["source_id"], *unified["source_id"]]).to_numpy()
    members = select_members(detections)
    listed_fraction = members.assign(is_listed=is_listed[members["row"]]).groupby("candidate")["is_listed"].mean()
    return read_plane_clusters(shared).assign(f1=f1), int((listed_fraction < MIN_LISTED_FRACTION).sum())


def count_recovered(clusters: pd.DataFrame) -> int:
    return int((clusters["f1"] >= MIN_RECOVERY_F1).sum())
