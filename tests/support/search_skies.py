"""Datasets and scores for rich, blended and sparse clusters: globular clusters, the bright sky and simulations."""

from pathlib import Path

import numpy as np
import pandas as pd

from starhouse.simulation import Cluster, catalogue
from starhouse_udfs.astrometry import KM_S_PER_AU_YR, compute_normal_triad
from starhouse_udfs.search.output_rows import select_members
from starhouse_udfs.search.trials import find_best_matches
from starhouse_udfs.thresholds import MEMBER_PROBABILITY
from tests.support.search_tools import to_search_input

# For each cone: its star count to G = 20, its radius in degrees, and the cluster at its centre.
RICH_CLUSTERS = {
    "M4": (130_000, 1.0, Cluster(50_000, 245.9, -26.5, 1850, -12.5, -19, 71, 3, 5, age_myr=12_000)),
    "47 Tuc": (48_000, 0.2, Cluster(46_500, 6, -72, 4500, 5.25, -2.55, -17, 5, 10, age_myr=12_000)),
}
DISTANT_CLUSTER = Cluster(400, 120, -30, 3000, -5, 1, age_myr=400, extinction_mag=0.6)


def simulate_dr4_field(seed: int, clusters: int | tuple[Cluster, ...] = (DISTANT_CLUSTER,)) -> pd.DataFrame:
    """Simulate a small cone with DR4's errors and parallax bias, under the archive's column names."""
    return catalogue(2500, seed, cone=(120, -30, 0.4), clusters=clusters, release="dr4")


def simulate_rich_cone(name: str, seed: int) -> pd.DataFrame:
    n_stars, radius, cluster = RICH_CLUSTERS[name]
    cone = (cluster.ra_deg, cluster.dec_deg, radius)
    return to_search_input(catalogue(n_stars, seed, cone=cone, g_limit=20, clusters=(cluster,)))


def read_sky_region(shared: Path, name: str) -> pd.DataFrame:
    return to_search_input(pd.read_parquet(shared / f"data/sky/{name}.parquet"))


def score_listed_clusters(
    stars: pd.DataFrame, detections: pd.DataFrame, published: pd.DataFrame, min_members: int
) -> pd.DataFrame:
    """Return the best `candidate` and its `f1` for each published cluster with at least `min_members` members.

    A published star below MEMBER_PROBABILITY counts as a non-member.
    """
    probable = published[published["probability"] >= MEMBER_PROBABILITY] if "probability" in published else published
    scores = {}
    for name, members in probable.groupby("cluster"):
        if len(members) >= min_members:
            truth = np.where(stars["source_id"].isin(members["source_id"]), 0, -1)
            scores[name] = find_best_matches(truth, detections).reindex([0]).iloc[0]
    return pd.DataFrame(scores).T[["candidate", "f1"]].fillna({"f1": 0})


def get_hyades_tail_probabilities(stars: pd.DataFrame, detections: pd.DataFrame) -> np.ndarray:
    """Return the probabilities of the stars 30 to 60 pc from the Hyades and within 2 km/s of its space velocity."""
    outward, east, north = compute_normal_triad(*np.radians(stars[["ra", "dec"]].to_numpy(float).T))
    parallax, pmra, pmdec, radial = stars[["parallax", "pmra", "pmdec", "radial_velocity"]].to_numpy(float).T
    parallax = np.maximum(parallax, 0.01)
    position = (outward * 1000 / parallax).T
    velocity = ((east * pmra + north * pmdec) * KM_S_PER_AU_YR / parallax + outward * radial).T
    members = select_members(detections)
    is_in_hyades_region = stars.eval("60 < ra < 72 and 12 < dec < 20 and parallax > 18").to_numpy()
    hyades = members["candidate"][is_in_hyades_region[members["row"]]].mode()[0]
    rows = members["row"][members["candidate"] == hyades]
    separation_pc = np.linalg.norm(position - np.median(position[rows], axis=0), axis=1)
    velocity_offset_km_s = np.linalg.norm(velocity - np.nanmedian(velocity[rows], axis=0), axis=1)
    probability = detections[detections["candidate"] == hyades].set_index("row")["probability"]
    return probability.reindex(
        np.flatnonzero((separation_pc > 30) & (separation_pc < 60) & (velocity_offset_km_s < 2)), fill_value=0
    ).to_numpy()
