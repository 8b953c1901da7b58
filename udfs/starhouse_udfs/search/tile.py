"""Search one tile: in each connected region, detect clusters, deblend them, add tidal tails and set flags."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd

from starhouse_udfs.kernels import kd_tree
from starhouse_udfs.search.connected_components import find_connected_components
from starhouse_udfs.search.deblending import ReportedCluster, deblend_detection
from starhouse_udfs.search.detection import Detection, compute_memberships, detect_clusters
from starhouse_udfs.search.false_alarms import compute_false_alarm_probabilities
from starhouse_udfs.search.flags import set_quality_flags
from starhouse_udfs.search.output_rows import OUTPUT_DTYPE, build_records, select_members
from starhouse_udfs.search.space_velocity import search_in_space_velocity
from starhouse_udfs.search.stars import INPUT_COLUMNS, build_star_matrix
from starhouse_udfs.search.window import Sky
from starhouse_udfs.thresholds import MIN_LISTED_PROBABILITY

MIN_SIGNIFICANCE = 6.5  # the default of the setting search_significance
MIN_MEMBERS = 6  # the default of the setting search_min_members
RADIAL_COLUMNS = ["radial_velocity_km_s", "radial_velocity_error_km_s"]
OPTIONAL_COLUMNS = [*RADIAL_COLUMNS, "ruwe", "excess_noise_mas"]
MIN_FIELD_STARS = 20  # a smaller region cannot constrain the field model


def search_tile(
    table: pd.DataFrame,
    release: str | None = None,
    min_significance: float = MIN_SIGNIFICANCE,
    min_members: int = MIN_MEMBERS,
    n_threads: int = 1,
) -> pd.DataFrame:
    """Find the star clusters in `table`. The result is independent of its row order and of `n_threads`.

    Args:
        table: Stars with `source_id` and stars.INPUT_COLUMNS. OPTIONAL_COLUMNS are used if present.
        release: The Gaia release, such as "DR3", whose typical errors replace missing ones.
        min_significance: The detection threshold on sqrt(2 * log likelihood ratio).
        min_members: The minimum member count of a cluster.
        n_threads: The number of threads for the field fit and the seed search.

    Returns:
        One row per cluster and star of at least MIN_LISTED_PROBABILITY, with the fields of OUTPUT_DTYPE. `row` is the
        star's positional index in `table`, and `candidate` numbers the clusters from 0.
    """
    stars, rows = build_star_matrix(table, release), _select_distinct_rows(table)
    table, min_evidence = table.reindex(columns=[*INPUT_COLUMNS, *OPTIONAL_COLUMNS]), 0.5 * min_significance**2
    record_arrays: list[np.ndarray] = []
    with ThreadPoolExecutor(n_threads) as executor:
        for region in (
            rows[region] for region in find_connected_components(stars[rows, :3]) if len(region) >= MIN_FIELD_STARS
        ):
            tree = kd_tree.build_tree(stars[region, :3], np.ones(3), 8)
            table_rows = region[tree.order]
            sky = Sky(stars[table_rows], tree)
            radial = table[RADIAL_COLUMNS].iloc[table_rows].to_numpy(float)
            detections, chance_seed_count = detect_clusters(sky, min_evidence, min_members, executor)
            clusters = _deblend_detections(sky, radial, detections, min_evidence, min_members)
            if clusters := search_in_space_velocity(sky.stars, radial, clusters, min_evidence, min_members):
                set_quality_flags(sky.stars, table.iloc[table_rows], clusters, release)
                evidence = np.array([cluster.evidence for cluster in clusters])
                probabilities = compute_false_alarm_probabilities(
                    evidence, min_evidence, chance_seed_count, len(region)
                )
                record_arrays += [
                    _build_cluster_records(stars, table_rows, cluster, probability)
                    for cluster, probability in zip(clusters, probabilities, strict=True)
                ]
    for candidate_index, records in enumerate(record_arrays):
        records["candidate"] = candidate_index
    return pd.DataFrame(np.concatenate([np.empty(0, OUTPUT_DTYPE), *record_arrays]))


def _select_distinct_rows(table: pd.DataFrame) -> np.ndarray:
    """Return row indices in order of `source_id`, omitting rows that duplicate the astrometry of a lower id."""
    id_order = np.argsort(table["source_id"].to_numpy(), kind="stable")
    same_ra_rows = id_order[table["ra_deg"].duplicated(keep=False).to_numpy()[id_order]]
    duplicate_rows = same_ra_rows[table[list(INPUT_COLUMNS[:5])].iloc[same_ra_rows].duplicated().to_numpy()]
    return id_order[~np.isin(id_order, duplicate_rows)]


def _deblend_detections(
    sky: Sky, radial: np.ndarray, detections: list[Detection], min_evidence: float, min_members: int
) -> list[ReportedCluster]:
    """Return the clusters in `detections`, with probabilities that include the radial velocities (n_stars, 2)."""
    clusters: list[ReportedCluster] = []
    # By Bayes' rule, radial velocities change the probability p of a detection to p L / (1 + sum(p (L - 1))), where
    # L is the likelihood ratio and the sum is over all detections.
    normalisation = np.ones(len(sky.stars))
    for parts, (rows, probability) in zip(detections, compute_memberships(sky, detections), strict=True):
        is_listed = probability >= MIN_LISTED_PROBABILITY
        rows, probability = rows[is_listed], probability[is_listed]
        blend, radial_ratio = deblend_detection(sky.stars, radial, rows, probability, parts, min_evidence, min_members)
        normalisation[rows] += probability * (radial_ratio - 1)
        clusters += [replace(cluster, probability=cluster.probability * radial_ratio) for cluster in blend]
    for cluster in clusters:
        cluster.probability /= normalisation[cluster.rows]
    return [cluster for cluster in clusters if len(cluster.members) >= min_members]


def _build_cluster_records(
    stars: np.ndarray, table_rows: np.ndarray, cluster: ReportedCluster, false_alarm_probability: float
) -> np.ndarray:
    is_listed = cluster.probability >= MIN_LISTED_PROBABILITY
    return build_records(
        stars,
        table_rows[cluster.rows[is_listed]],
        probability=cluster.probability[is_listed],
        is_tail=cluster.is_tail[is_listed],
        significance=math.sqrt(2 * cluster.evidence),
        false_alarm_probability=false_alarm_probability,
        dispersion_mas_yr=cluster.dispersion,
        model_parallax_mas=cluster.parallax,
        **cluster.flags,
    )


def compute_owned_fractions(tile: pd.DataFrame, detections: pd.DataFrame) -> pd.Series:
    """Return, for each candidate, the fraction of its members that are in the tile proper and not in its margin."""
    members = select_members(detections)
    return pd.Series(tile["is_own"].to_numpy(float)[members["row"]]).groupby(members["candidate"].to_numpy()).mean()
