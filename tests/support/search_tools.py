"""Convert stars to the search's input, and score its output against the true labels."""

from pathlib import Path

import numpy as np
import pandas as pd
from deltalake import DeltaTable

from starhouse.ingestion import ingest_files
from starhouse.storage.warehouse import RAW_SCHEMA, Warehouse
from starhouse_udfs.search.output_rows import select_members
from starhouse_udfs.search.stars import INPUT_COLUMNS
from starhouse_udfs.search.trials import find_best_matches
from starhouse_udfs.thresholds import MIN_RECOVERY_F1

ARCHIVE_NAMES = {
    name: name.removesuffix("_mas_yr").removesuffix("_mas").removesuffix("_deg").replace("g_mag", "phot_g_mean_mag")
    for name in INPUT_COLUMNS
} | {
    "radial_velocity_km_s": "radial_velocity",
    "radial_velocity_error_km_s": "radial_velocity_error",
    "bp_rp_mag": "bp_rp",
}


def to_search_input(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that have astrometry, with the search's column names added to the archive's."""
    rows = rows.assign(**{name: rows.get(archive, np.nan) for name, archive in ARCHIVE_NAMES.items()})
    return rows.dropna(subset=list(INPUT_COLUMNS[:5])).reset_index(drop=True)


def ingest_file(warehouse: Warehouse, file: Path, dataset: str) -> pd.DataFrame:
    """Load a file as `starhouse load` does, and return its rows."""
    ingest_files(None, warehouse, [file], dataset)
    return read_table(warehouse, RAW_SCHEMA, dataset)


def read_table(warehouse: Warehouse, schema: str, name: str) -> pd.DataFrame:
    return DeltaTable(str(warehouse.get_table_path(schema, name))).to_pyarrow_table().to_pandas()


def score_detections(truth: np.ndarray, detections: pd.DataFrame) -> tuple[dict[str, float], pd.DataFrame]:
    """Return the counts of clusters, misses and false alarms, and each recovered cluster's stars with `is_member`.

    A detection that recovers no true cluster is a false alarm, even if it is a fragment of one.
    """
    matches = find_best_matches(truth, detections)
    recovered = matches[matches["f1"] >= MIN_RECOVERY_F1]
    true_count = len(np.unique(truth[truth >= 0]))
    members = select_members(detections)
    counts = {
        "clusters": true_count,
        "missed": true_count - len(recovered),
        "false alarms": members["candidate"].nunique() - recovered["candidate"].nunique(),
    }
    recovered_stars = detections.merge(recovered["candidate"].drop_duplicates().reset_index(), on="candidate")
    return dict(counts), recovered_stars.assign(is_member=truth[recovered_stars["row"]] == recovered_stars["truth"])
