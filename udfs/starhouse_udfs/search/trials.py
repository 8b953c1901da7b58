"""Shuffling and matching for the search trials, which `starhouse.simulation.injection` runs."""

import numpy as np
import pandas as pd

from starhouse_udfs.kernels import kd_tree
from starhouse_udfs.search.output_rows import select_members
from starhouse_udfs.search.stars import impute_errors, to_unit_vectors

# Positions are permuted within patches of up to this many stars: far more than a poor cluster has, but a small part of
# a tile.
SHUFFLE_PATCH_STARS = 2000
# Shuffled fields are searched down to this significance, which also gives the false-alarm rates of lower thresholds.
MIN_TRIAL_SIGNIFICANCE = 5.0
MAX_TEMPLATE_ERROR_MAS = 0.1  # parallax error of a template star
MIN_TEMPLATE_FRACTION = 0.2  # in a faint field, that limit is raised to include this fraction of the stars


def shuffle_positions(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Return `table` with positions permuted within patches, which removes clusters and keeps large-scale gradients."""
    positions = table[["ra_deg", "dec_deg"]].to_numpy(float)
    tree = kd_tree.build_tree(to_unit_vectors(*positions.T), np.ones(3), SHUFFLE_PATCH_STARS)
    permutation = np.arange(len(table))
    for start, stop, _ in tree.nodes[kd_tree.select_partition_nodes(tree, SHUFFLE_PATCH_STARS)]:
        permutation[tree.order[start:stop]] = rng.permutation(tree.order[start:stop])
    return table.assign(ra_deg=positions[permutation, 0], dec_deg=positions[permutation, 1])


def find_best_matches(truth: np.ndarray, detections: pd.DataFrame) -> pd.DataFrame:
    """Return the best `candidate` and its `f1` for each true cluster that has a detected member, indexed by label.

    `truth` (n_stars,) holds each star's cluster label, or -1 for a field star. `detections` is from `search_tile`.
    """
    members = select_members(detections).assign(truth=lambda rows: truth[rows["row"]])
    members["size"] = members.groupby("candidate")["row"].transform("size")
    pairs = members[members["truth"] >= 0].value_counts(["truth", "candidate", "size", "significance"]).reset_index()
    pairs["f1"] = 2 * pairs["count"] / (pairs["size"] + np.bincount(truth[truth >= 0])[pairs["truth"]])
    return pairs.sort_values("f1").drop_duplicates("truth", keep="last").set_index("truth")


def select_template_stars(table: pd.DataFrame, release: str | None) -> pd.DataFrame:
    """Return the stars whose parallax and proper motion are precise enough to be copied to a planted cluster."""
    error = impute_errors(table, release)[0]
    return table[error <= max(MAX_TEMPLATE_ERROR_MAS, np.quantile(error, MIN_TEMPLATE_FRACTION))]
