"""Score a search of the real stars within 100 pc against published members, tails included."""

from pathlib import Path

import pandas as pd

from starhouse_udfs.thresholds import MEMBER_PROBABILITY

# For each group: its name and its reference in the published lists.
PUBLISHED_LISTS = {
    "Hyades": ("Melotte_25", "Oh2020"),
    "Coma": ("Melotte_111", "Olivares2023"),
    "Group X": ("hsc759", "UCC"),
}


def score_nearby_groups(shared: Path, stars: pd.DataFrame, detections: pd.DataFrame) -> pd.DataFrame:
    """Return the precision, recall and F1 of the detection that best matches each of PUBLISHED_LISTS."""
    published = pd.read_csv(shared / "data/sky/nearby_100pc_dr3_members.csv").groupby(["cluster", "reference"])
    probable = detections[detections["probability"] >= MEMBER_PROBABILITY]
    scores = {}
    for name, key in PUBLISHED_LISTS.items():
        ids = published.get_group(key)["source_id"]
        is_listed = stars["source_id"].isin(ids).to_numpy()[probable["row"]]
        counts = probable.assign(is_listed=is_listed).groupby("candidate")["is_listed"].agg(["sum", "size"])
        f1 = 2 * counts["sum"] / (counts["size"] + len(ids))
        shared_count, size = counts.loc[f1.idxmax()]
        scores[name] = {"precision": shared_count / size, "recall": shared_count / len(ids), "f1": f1.max()}
    return pd.DataFrame(scores).T
