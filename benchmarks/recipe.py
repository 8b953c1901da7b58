"""The cluster search of Hunt & Reffert (2021, 2023), implemented with `hdbscan` or `fast_hdbscan`.

The published method searches each HEALPix pixel together with its eight neighbours, so it processes each star nine
times. This implementation searches a whole field at once unless `tiled` is set, and builds one spanning tree for all
four cluster sizes. Both changes make it faster than the original.
"""

from collections.abc import Iterator

import astropy.units as u
import fast_hdbscan.hdbscan
import hdbscan
import numpy as np
import pandas as pd
from astropy_healpix import HEALPix
from hdbscan.hdbscan_ import _tree_to_labels
from scipy.spatial import KDTree
from scipy.stats import mannwhitneyu, norm

from starhouse_udfs.search.stars import compute_tangent_frame, to_unit_vectors

PACKAGES = ("hdbscan", "fast_hdbscan")
CLUSTER_SIZES = (80, 40, 20, 10)  # values of HDBSCAN's min_cluster_size
MIN_SAMPLES = 10  # HDBSCAN's min_samples
MIN_SIGMA = 3.0  # threshold of the cluster significance test
# The minimum parallax in mas and the HEALPix level of the distant pass and of the nearby pass.
PASSES = ((-np.inf, 5), (1.0, 2))


def _build_features(stars: pd.DataFrame) -> np.ndarray:
    """Return tangent-plane position and motion, and parallax (n, 5), scaled by median and interquartile range."""
    direction = to_unit_vectors(stars["ra_deg"].to_numpy(), stars["dec_deg"].to_numpy())
    east = np.cross([0.0, 0.0, 1.0], direction)
    east /= np.linalg.norm(east, axis=1, keepdims=True)
    motion = stars[["pmra_mas_yr"]].to_numpy() * east + stars[["pmdec_mas_yr"]].to_numpy() * np.cross(direction, east)
    plane = compute_tangent_frame(direction.mean(axis=0))[:2].T
    features = np.hstack([direction @ plane, motion @ plane, stars[["parallax_mas"]].to_numpy()])
    low, median, high = np.quantile(features, [0.25, 0.5, 0.75], axis=0)
    return (features - median) / (high - low)


def _generate_labelings(features: np.ndarray, package: str) -> Iterator[np.ndarray]:
    if package == "hdbscan":
        clusterer = hdbscan.HDBSCAN(CLUSTER_SIZES[0], MIN_SAMPLES, cluster_selection_method="leaf", core_dist_n_jobs=-1)
        yield clusterer.fit_predict(features)
        for size in CLUSTER_SIZES[1:]:
            yield _tree_to_labels(features, clusterer.single_linkage_tree_.to_numpy(), size, "leaf")[0]
    else:
        edges = fast_hdbscan.hdbscan.compute_minimum_spanning_tree(features, min_samples=MIN_SAMPLES)[0]
        for size in CLUSTER_SIZES:
            yield fast_hdbscan.hdbscan.clusters_from_spanning_tree(
                edges, min_cluster_size=size, cluster_selection_method="leaf"
            )[0]


def _compute_significance(features: np.ndarray, tree: KDTree, members: np.ndarray) -> float:
    """Return the significance, in sigma, with which `members` are denser than the 100 to 500 surrounding stars.

    A Mann-Whitney U test compares the two groups' distances to the ninth nearest neighbour.
    """
    member_distances = KDTree(features[members]).query(features[members], k=[MIN_SAMPLES])[0][:, 0]
    for k in (MIN_SAMPLES, 40, 160, 640):
        field_rows = np.setdiff1d(tree.query(features[members], k=min(k, tree.n))[1], members)
        if len(field_rows) >= 100:
            break
    if not len(field_rows):
        return 0.0
    field_distances = tree.query(features[field_rows[:: 1 + len(field_rows) // 500]], k=[MIN_SAMPLES])[0][:, 0]
    return float(norm.isf(max(mannwhitneyu(member_distances, field_distances, alternative="less").pvalue, 1e-300)))


def _search_field(stars: pd.DataFrame, package: str) -> Iterator[tuple[np.ndarray, float]]:
    if len(stars) <= CLUSTER_SIZES[0]:
        return
    features = _build_features(stars)
    tree, tested = KDTree(features), set()
    for labels in _generate_labelings(features, package):
        for label, members in pd.Series(labels).groupby(labels).indices.items():
            if label >= 0 and (key := (members[0], len(members))) not in tested:
                tested.add(key)
                if (sigma := _compute_significance(features, tree, members)) > MIN_SIGMA:
                    yield stars.index.to_numpy()[members], sigma


def _search_tiles(stars: pd.DataFrame, level: int, package: str) -> Iterator[tuple[np.ndarray, float]]:
    grid = HEALPix(2**level, order="nested")
    angles = (stars[name].to_numpy() * u.deg for name in ("ra_deg", "dec_deg"))
    pixel = pd.Series(grid.lonlat_to_healpix(*angles), stars.index)
    for centre in pixel.unique():
        for rows, sigma in _search_field(stars[pixel.isin([centre, *grid.neighbours(centre)])], package):
            if pixel[rows].mode()[0] == centre:
                yield rows, sigma


def find_hdbscan_leaves(stars: pd.DataFrame, package: str) -> pd.DataFrame:
    """Return every leaf at the smallest cluster size, with no significance test, in the format of `search_tile`.

    The test also rejects many small real clusters, so this variant has the higher recall.
    """
    *_, labels = _generate_labelings(_build_features(stars), package)
    rows = np.flatnonzero(labels >= 0)
    return pd.DataFrame(
        {"row": rows, "candidate": labels[rows], "significance": 0.0, "probability": 1.0, "is_tail": False}
    )


def search_with_hdbscan(stars: pd.DataFrame, package: str, tiled: bool = False) -> pd.DataFrame:
    """Return rows in the format of `search_tile`. Of overlapping detections of one cluster, the largest is kept."""
    stars, versions = stars.reset_index(drop=True), list[tuple[np.ndarray, float]]()
    for min_parallax, level in PASSES:
        selected_stars = stars[stars["parallax_mas"] > min_parallax]
        versions += _search_tiles(selected_stars, level, package) if tiled else _search_field(selected_stars, package)
    candidate, significance = np.full(len(stars), -1), np.zeros(len(stars))
    for candidate_index, (rows, sigma) in enumerate(sorted(versions, key=lambda version: -len(version[0]))):
        if (candidate[rows] >= 0).mean() < 0.3:
            rows = rows[candidate[rows] < 0]
            candidate[rows], significance[rows] = candidate_index, sigma
    detections = pd.DataFrame(
        {"row": stars.index, "candidate": candidate, "significance": significance, "probability": 1.0}
    )
    detections["is_tail"] = False
    return detections[candidate >= 0]
