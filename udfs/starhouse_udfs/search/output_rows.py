"""The search's output: one row per cluster and star, which repeats the values fitted to the cluster."""

import numpy as np
import pandas as pd

from starhouse_udfs.search.stars import C00, C11, C22
from starhouse_udfs.thresholds import MEMBER_PROBABILITY

FLAGS = ("is_blended", "is_cut_by_edge", "has_suspect_astrometry", "has_suspect_field")
OUTPUT_DTYPE = np.dtype(
    [(name, np.int64) for name in ("row", "candidate", "n_members")]
    + [(name, np.float64) for name in ("probability", "significance", "dispersion_mas_yr", "model_parallax_mas")]
    + [(name, np.float64) for name in ("false_alarm_probability", "parallax_variance", "motion_variance")]
    + [(name, np.bool_) for name in ("is_tail", *FLAGS)]
)


def build_records(stars: np.ndarray, rows: np.ndarray, **columns: np.ndarray | float) -> np.ndarray:
    """Return OUTPUT_DTYPE records for `rows` of the star matrix. A field that is not in `columns` is 0 or false."""
    records = np.zeros(len(rows), OUTPUT_DTYPE)
    for name, values in columns.items():
        records[name] = values
    records["row"], records["parallax_variance"] = rows, stars[rows, C00]
    records["motion_variance"] = 0.5 * (stars[rows, C11] + stars[rows, C22])
    records["n_members"] = np.sum((records["probability"] >= MEMBER_PROBABILITY) & ~records["is_tail"])
    return records


def select_members(detections: pd.DataFrame) -> pd.DataFrame:
    """Return the output rows that count as members: those of at least MEMBER_PROBABILITY that are not in a tail."""
    return detections[(detections["probability"] >= MEMBER_PROBABILITY) & ~detections["is_tail"]]
