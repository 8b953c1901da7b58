"""The part of the search that works in space velocity: tidal tails, moving groups and associations."""

import numpy as np

from starhouse_udfs.search.associations import separate_association
from starhouse_udfs.search.deblending import ReportedCluster
from starhouse_udfs.search.moving_groups import add_moving_groups
from starhouse_udfs.search.phase_space import build_phase_space
from starhouse_udfs.search.tails import add_tidal_tails


def search_in_space_velocity(
    stars: np.ndarray, radial: np.ndarray, clusters: list[ReportedCluster], min_evidence: float, min_members: int
) -> list[ReportedCluster]:
    """Return the clusters of one region with their tails, and its moving groups and associations.

    Args:
        stars: The star matrix (n, 13).
        radial: The radial velocities and their errors (n, 2) in km/s, or NaN.
        clusters: The detections on the sky, which are modified.
        min_evidence: The log likelihood ratio that a separate cluster or group requires.
        min_members: The member count that a moving group requires.
    """
    space = build_phase_space(stars, radial)
    clusters = add_tidal_tails(stars, space, clusters, min_evidence)
    clusters = add_moving_groups(stars, space, clusters, min_evidence, min_members)
    return [part for cluster in clusters for part in separate_association(stars, cluster, min_evidence)]
