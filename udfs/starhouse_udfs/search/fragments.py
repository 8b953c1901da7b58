"""Decide which detections are only parts of a larger group.

The search on the sky follows a common proper motion, which holds over a few degrees. It therefore reports a nearby tail
or moving group as several fragments, which a common space velocity joins.
"""

import math
from dataclasses import dataclass

import numpy as np

from starhouse_udfs.search.comoving import ComovingGroup, fit_comoving_group
from starhouse_udfs.search.deblending import ReportedCluster
from starhouse_udfs.search.phase_space import MIN_PARALLAX_MAS, PhaseSpace
from starhouse_udfs.search.sphere import compute_half_radius_pc
from starhouse_udfs.thresholds import MEMBER_PROBABILITY

SEARCH_RADIUS_PC = 120.0  # around the centre of a group's seed
# Beyond 200 pc, a group covers so little of the sky that the search on the sky and its deblending treat it whole.
MIN_FRAGMENT_PARALLAX_MAS = 5.0
MIN_CONTRAST = 6.0  # a cluster's density over that of the group around it; tails are clumpy at lower contrasts
HALF_RADIUS_RATIO = 1.3  # a Plummer sphere's half-mass radius over its projected half radius


@dataclass(frozen=True, eq=False)
class NearbyCluster:
    """A detection that has members with precise distances."""

    cluster: ReportedCluster
    body: PhaseSpace  # those members
    half_radius_pc: float  # projected, since distance errors inflate the depth


def locate_nearby_clusters(
    stars: np.ndarray, space: PhaseSpace, clusters: list[ReportedCluster]
) -> list[NearbyCluster]:
    """Return those `clusters` of the star matrix `stars` that have members in `space`, by decreasing evidence."""
    return [
        NearbyCluster(cluster, body, compute_half_radius_pc(stars[cluster.members], cluster.parallax))
        for cluster in sorted(clusters, key=lambda cluster: -cluster.evidence)
        if cluster.parallax > MIN_PARALLAX_MAS and len((body := space.select_rows(cluster.members)).rows)
    ]


def compute_contrast_evidence(member_count: int, contrast: float) -> float:
    """Return the Poisson log likelihood ratio of `member_count` stars at `contrast` times the background density.

    It is 0 below MIN_CONTRAST.
    """
    return member_count * (math.log(contrast) - 1 + 1 / contrast) if contrast >= MIN_CONTRAST else 0.0


def is_fragment(nearby: NearbyCluster, group: ComovingGroup, min_evidence: float) -> bool:
    """Return whether the density of `nearby` exceeds that of `group` with less than `min_evidence`."""
    member_count = len(nearby.cluster.members)
    volume = 4 / 3 * math.pi * (HALF_RADIUS_RATIO * nearby.half_radius_pc) ** 3
    expected_count = max(group.compute_density(nearby.body.centre) * volume, np.finfo(float).eps)
    return compute_contrast_evidence(member_count, member_count / 2 / expected_count) < min_evidence


def fit_group_with_fragments(
    space: PhaseSpace,
    seed: PhaseSpace,
    free_probability: np.ndarray,
    candidates: list[NearbyCluster],
    min_evidence: float,
) -> tuple[ComovingGroup, list[NearbyCluster]]:
    """Return the group around `seed`, and the `candidates` that are fragments of it.

    The candidates' stars take part in the fit, as they must under the hypothesis that they are fragments. If one shares
    the group's velocity but proves to be a separate cluster, it has distorted the fit, which is repeated without it.
    `free_probability` (n_stars,) is each star's probability of belonging to no cluster.
    """
    space = space.select_sphere(seed.centre, SEARCH_RADIUS_PC)
    fragments = [
        nearby
        for nearby in candidates
        if nearby.cluster.parallax > MIN_FRAGMENT_PARALLAX_MAS
        and math.dist(nearby.body.centre, seed.centre) < SEARCH_RADIUS_PC
    ]
    while True:
        is_available = release_stars(free_probability, fragments) > MEMBER_PROBABILITY
        group = fit_comoving_group(space, seed, is_available)
        comoving = [nearby for nearby in fragments if group.shares_velocity(nearby.body)]
        fragments = [nearby for nearby in comoving if is_fragment(nearby, group, min_evidence)]
        if fragments == comoving:
            return group, fragments


def compute_free_probability(star_count: int, clusters: list[ReportedCluster]) -> np.ndarray:
    """Return the probability (star_count,) that each star belongs to none of `clusters`."""
    probability = np.ones(star_count)
    for cluster in clusters:
        probability[cluster.rows] -= cluster.probability
    return probability


def release_stars(free_probability: np.ndarray, fragments: list[NearbyCluster]) -> np.ndarray:
    """Return a copy of `free_probability` (n_stars,) in which `fragments` no longer hold their stars."""
    probability = free_probability.copy()
    for nearby in fragments:
        probability[nearby.cluster.rows] += nearby.cluster.probability
    return probability


def remove_fragments(clusters: list[ReportedCluster], fragments: list[NearbyCluster]) -> list[ReportedCluster]:
    """Return the `clusters` that are not among `fragments`."""
    return [cluster for cluster in clusters if not any(cluster is nearby.cluster for nearby in fragments)]
