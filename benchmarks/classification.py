"""Train on the astrometry of half of the Blanco 1 field's stars with G < 18, with published and shuffled labels."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

from benchmarks.search_tools import add_shared_argument
from benchmarks.whole_runs import time_study_run
from starhouse.storage.warehouse import Warehouse
from tests.support.search_tools import read_table

# Only stars brighter than this are labelled.
G_LIMIT_MAG = 18
METRICS = ["precision", "recall", "f1"]


def measure_run(warehouse: Warehouse, field: Path, members: pd.Series, seed: int) -> dict[str, object]:
    """Run one study with the source ids `members` as the positive class, and return its test metrics."""
    evidence = warehouse.root.parent / "members.csv"
    pd.DataFrame({"group": "member", "id": members}).to_csv(evidence, index=False)
    settings = {"evidence": evidence, "unlisted_label": "field", "label_g_limit": G_LIMIT_MAG, "test_share": 0.5}
    seconds = time_study_run(warehouse, "blanco1", field, steps="[classify]", seed=seed, **settings)

    selected = read_table(warehouse, "blanco1", "classifier_metrics").query("is_chosen")
    reported = selected.query("label == 'member'").iloc[0]
    rows = read_table(warehouse, "blanco1", "test_predictions")
    rows = rows[rows["algorithm"] == reported["algorithm"]]
    expected = precision_recall_fscore_support(
        rows["label"], rows["predicted_label"], pos_label="member", average="binary", zero_division=0
    )
    return {
        "seed": seed,
        "selected": reported["algorithm"],
        **{f"members' {name}": f"{reported[name]:.3f}" for name in METRICS},
        "mean recall": f"{selected.set_index('average')['recall']['macro']:.3f}",
        "difference from scikit-learn": f"{np.abs(reported[METRICS].to_numpy(float) - expected[:3]).max():.0e}",
        "seconds": round(seconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="the number of splits of the published labels")
    add_shared_argument(parser)
    args = parser.parse_args()
    field = args.shared / "data/fields/blanco1_dr2.parquet"
    stars = pd.read_parquet(field).query(f"phot_g_mean_mag < {G_LIMIT_MAG}")["source_id"]
    published = pd.read_csv(args.shared / "data/published_members.csv").query("field == 'blanco1_dr2'")["source_id"]
    members = stars[stars.isin(published)]
    trials = [("published", members, seed) for seed in range(args.seeds)]
    trials.append(("shuffled", stars.sample(len(members), random_state=0), 0))
    with tempfile.TemporaryDirectory() as directory:
        warehouse = Warehouse.from_location(Path(directory, "warehouse"))
        rows = [{"labels": name, **measure_run(warehouse, field, ids, seed)} for name, ids, seed in trials]
    print(pd.DataFrame(rows).to_markdown(index=False, disable_numparse=True))


if __name__ == "__main__":
    main()
