"""Find tidal tails: stars far from a nearby cluster that share its space velocity."""

import numpy as np

from starhouse_udfs.search import fragments as merging
from starhouse_udfs.search.associations import convert_to_loose_group
from starhouse_udfs.search.comoving import ComovingGroup
from starhouse_udfs.search.deblending import ReportedCluster
from starhouse_udfs.search.fragments import NearbyCluster
from starhouse_udfs.search.phase_space import PhaseSpace
from starhouse_udfs.thresholds import MIN_LISTED_PROBABILITY

MIN_PRECISE_MEMBERS = 10  # members with precise distances that are required to fit the cluster's velocity
MIN_TAIL_EVIDENCE = 12.0  # log likelihood ratio; low, because the position and velocity are already known


def add_tidal_tails(
    stars: np.ndarray, space: PhaseSpace, clusters: list[ReportedCluster], min_evidence: float
) -> list[ReportedCluster]:
    """Extend the nearby `clusters` in place, in order of decreasing evidence.

    A cluster that is no denser than its own tails is a part of a moving group, whose stars all become members.

    Args:
        stars: The star matrix (n, 13).
        space: Its precise stars.
        clusters: The detections on the sky.
        min_evidence: The log likelihood ratio that a cluster requires to be separate from another's tails.

    Returns:
        The `clusters` that were not merged into the tails of another.
    """
    pending = merging.locate_nearby_clusters(stars, space, clusters)
    while pending:
        nearby = pending.pop(0)
        if len(nearby.body.rows) < MIN_PRECISE_MEMBERS:
            continue
        free_probability = merging.release_stars(merging.compute_free_probability(len(stars), clusters), [nearby])
        free_probability[nearby.cluster.members] = 0
        group, fragments = merging.fit_group_with_fragments(space, nearby.body, free_probability, pending, min_evidence)
        is_attached = group.contains_position(nearby.body.centre) and group.shares_velocity(nearby.body)
        if group.evidence < MIN_TAIL_EVIDENCE or not is_attached:
            continue
        is_moving_group = nearby.cluster.parallax > merging.MIN_FRAGMENT_PARALLAX_MAS and merging.is_fragment(
            nearby, group, min_evidence
        )
        _append_tail_stars(nearby, group, merging.release_stars(free_probability, fragments))
        if is_moving_group:
            convert_to_loose_group(stars, nearby.cluster)
        clusters = merging.remove_fragments(clusters, fragments)
        pending = [other for other in pending if other not in fragments]
    return clusters


def _append_tail_stars(nearby: NearbyCluster, group: ComovingGroup, free_probability: np.ndarray) -> None:
    """Add the stars of `group` to the cluster's tails. A star that is already listed keeps the larger probability."""
    cluster, probability = nearby.cluster, np.zeros(len(free_probability))
    probability[group.rows] = group.probability * np.minimum(free_probability[group.rows], 1)
    is_tail = probability >= MIN_LISTED_PROBABILITY
    is_tail[cluster.rows] = cluster.is_tail | (probability[cluster.rows] > cluster.probability)
    probability[cluster.rows] = np.maximum(probability[cluster.rows], cluster.probability)
    cluster.rows = np.flatnonzero(probability >= MIN_LISTED_PROBABILITY)
    cluster.probability, cluster.is_tail = probability[cluster.rows], is_tail[cluster.rows]
    cluster.evidence += group.evidence
