"""Set the quality flags that mark a cluster, or the values measured from its members, as unreliable."""

import math

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from starhouse_udfs.search.deblending import ReportedCluster
from starhouse_udfs.search.fit import CROWDING_DENSITY_PER_SR
from starhouse_udfs.search.stars import ERROR_CURVE_G, compute_tangent_frame, impute_errors

# A cluster is cut by the edge if part of a ring around it is outside the footprint.
MIN_CUT_RING_FRACTION = 0.2
RING_HALF_RADII = 3.0  # the ring's radius in half radii, which contains 90% of the stars
RING_ANGLES_RAD = np.linspace(0, 2 * math.pi, 24, endpoint=False)  # position angles of the points that are tested
# A point is outside the footprint if the distance to its nearest star exceeds this multiple of the local spacing.
MAX_GAP_RATIO = 1.5
SPACING_NEIGHBOUR_COUNT = 8  # the spacing is the distance from that star to this neighbour

# Spurious astrometric solutions concentrate in a spot that, at their false parallax, is smaller than any cluster. They
# also fit poorly.
MIN_HALF_RADIUS_PC = 0.1
# Both tests apply only above this parallax, because the crowded stars of a real, distant cluster also fit poorly.
MIN_SPURIOUS_PARALLAX_MAS = 1.0

# A star's fit is poor if it exceeds any of these limits.
MAX_RUWE = 1.4
MAX_EXCESS_NOISE_MAS = 1.5
MAX_ERROR_RATIO = 2.0  # parallax error over the typical one at its G, for files without the other two columns

# In crowded regions, spurious solutions also produce weak detections.
DENSITY_NEIGHBOUR_COUNT = 100  # stars from which the sky density is measured
MAX_SPURIOUS_EVIDENCE = 50.0  # log likelihood ratio


def set_quality_flags(
    stars: np.ndarray, table: pd.DataFrame, clusters: list[ReportedCluster], release: str | None
) -> None:
    """Set `is_cut_by_edge` and `has_suspect_astrometry` in each cluster's flags.

    `table` has the same rows as the star matrix `stars`, and all the required and optional columns of a tile.
    """
    tree = KDTree(stars[:, :3], leafsize=64, balanced_tree=False, compact_nodes=False)
    for cluster in clusters:
        directions = stars[cluster.members, :3].astype(float)
        frame = compute_tangent_frame(np.median(directions, axis=0))
        radius = float(np.median(np.linalg.norm(directions - frame[2], axis=1)))
        is_spurious = cluster.parallax > MIN_SPURIOUS_PARALLAX_MAS and (
            1000 * radius / cluster.parallax < MIN_HALF_RADIUS_PC
            or _has_poor_fit(table.iloc[cluster.members], release).mean() > 0.5
        )
        is_crowded = (
            math.pi * tree.query(frame[2], [DENSITY_NEIGHBOUR_COUNT])[0][0] ** 2
            < DENSITY_NEIGHBOUR_COUNT / CROWDING_DENSITY_PER_SR
        )
        cluster.flags["is_cut_by_edge"] = _is_cut_by_edge(tree, frame, radius)
        cluster.flags["has_suspect_astrometry"] = bool(
            is_spurious or (is_crowded and cluster.evidence < MAX_SPURIOUS_EVIDENCE)
        )


def _has_poor_fit(stars: pd.DataFrame, release: str | None) -> pd.Series:
    typical_error = impute_errors(stars.assign(parallax_error_mas=np.nan), release)[0]
    is_noisy = (stars["parallax_error_mas"] > MAX_ERROR_RATIO * typical_error) & (stars["g_mag"] > ERROR_CURVE_G[0])
    return is_noisy | (stars["ruwe"] > MAX_RUWE) | (stars["excess_noise_mas"] > MAX_EXCESS_NOISE_MAS)


def _is_cut_by_edge(tree: KDTree, frame: np.ndarray, radius: float) -> bool:
    """Return whether the cluster at the origin of `frame`, with half radius `radius` in radians, crosses the edge."""
    angle = RING_HALF_RADII * radius
    ring = (
        math.cos(angle) * frame[2]
        + math.sin(angle) * np.column_stack([np.cos(RING_ANGLES_RAD), np.sin(RING_ANGLES_RAD)]) @ frame[:2]
    )
    gap, nearest = tree.query(ring)
    spacing = tree.query(tree.data[nearest], [SPACING_NEIGHBOUR_COUNT + 1])[0][:, 0]
    return bool(np.mean(gap > MAX_GAP_RATIO * spacing) >= MIN_CUT_RING_FRACTION)
