"""Find nearby moving groups that are too sparse on the sky to be detected in proper motion.

The seeds are overdensities in position and space velocity among the stars that have radial velocities. The fit then
also finds the members that have none.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree
from scipy.special import gammainc

from starhouse_udfs.astrometry import KM_S_PER_AU_YR
from starhouse_udfs.search import fragments as merging
from starhouse_udfs.search.deblending import ReportedCluster
from starhouse_udfs.search.phase_space import PhaseSpace
from starhouse_udfs.search.stars import PARALLAX
from starhouse_udfs.thresholds import MEMBER_PROBABILITY, MIN_LISTED_PROBABILITY

# A seed is a star and its neighbours within the six-dimensional ellipsoid with these semi-axes.
SEED_RADIUS_PC = 25.0
SEED_RADIUS_KM_S = 1.5
MAX_SEED_RADIAL_ERROR_KM_S = 3.0
MIN_SEED_STARS = 6
BACKGROUND_VELOCITY_RATIO = 3.0  # the background is counted in an ellipsoid that is this much wider in velocity
MAX_SEED_P_VALUE = 1e-4  # of the Poisson test against that background
MAX_TESTED_FRACTION = 0.25  # of a seed's stars that an earlier fit has listed, above which the seed is skipped
PARAMETER_PENALTY = 20.0  # log likelihood; Akaike's penalty for the group's position, shape and velocity field


def add_moving_groups(
    stars: np.ndarray, space: PhaseSpace, clusters: list[ReportedCluster], min_evidence: float, min_members: int
) -> list[ReportedCluster]:
    """Return `clusters` and the moving groups among the other stars, less the clusters that are fragments of a group.

    Args:
        stars: The star matrix (n, 13).
        space: Its precise stars.
        clusters: The detections so far.
        min_evidence: The log likelihood ratio that a group requires, after PARAMETER_PENALTY.
        min_members: The member count that a group requires.
    """
    space = space.select_stars(stars[space.rows, PARALLAX] > merging.MIN_FRAGMENT_PARALLAX_MAS)
    free_probability = merging.compute_free_probability(len(stars), clusters)
    candidates = [
        nearby for nearby in merging.locate_nearby_clusters(stars, space, clusters) if not nearby.cluster.is_tail.any()
    ]
    is_tested = np.zeros(len(stars), bool)
    for seed in _find_seeds(space.select_stars(free_probability[space.rows] > MEMBER_PROBABILITY)):
        if is_tested[seed.rows].mean() > MAX_TESTED_FRACTION:
            continue
        group, fragments = merging.fit_group_with_fragments(space, seed, free_probability, candidates, min_evidence)
        is_tested[seed.rows] = is_tested[group.rows[group.probability >= MIN_LISTED_PROBABILITY]] = True
        probability = group.probability * merging.release_stars(free_probability, fragments)[group.rows]
        members, is_listed = group.rows[probability >= MEMBER_PROBABILITY], probability >= MIN_LISTED_PROBABILITY
        evidence = group.evidence - PARAMETER_PENALTY
        if evidence < min_evidence or len(members) < min_members:
            continue
        parallax = float(np.median(stars[members, PARALLAX]))
        dispersion = group.dispersion_km_s * parallax / KM_S_PER_AU_YR
        rows = group.rows[is_listed]
        moving_group = ReportedCluster(
            rows, probability[is_listed], np.zeros(len(rows), bool), evidence, dispersion, parallax
        )
        clusters = [*merging.remove_fragments(clusters, fragments), moving_group]
        candidates = [nearby for nearby in candidates if nearby not in fragments]
        free_probability = merging.compute_free_probability(len(stars), clusters)
    return clusters


def _find_seeds(space: PhaseSpace) -> Iterator[PhaseSpace]:
    """Yield the stars of each overdensity of `space`, in order of decreasing significance."""
    space = space.select_stars(space.radial_variance < MAX_SEED_RADIAL_ERROR_KM_S**2)
    if len(space.rows) < MIN_SEED_STARS:
        return
    velocity = space.tangential + space.radial[:, None] * space.direction
    points = np.hstack([space.position / SEED_RADIUS_PC, velocity / SEED_RADIUS_KM_S])
    tree = KDTree(points, balanced_tree=False)
    neighbour_count = np.bincount(tree.query_pairs(1.0, output_type="ndarray").ravel(), minlength=len(points))
    centres = np.flatnonzero(neighbour_count + 1 >= MIN_SEED_STARS)
    points = points / np.repeat([1.0, BACKGROUND_VELOCITY_RATIO], 3)
    background_count = KDTree(points, balanced_tree=False).query_ball_point(points[centres], 1.0, return_length=True)
    # gammainc(k, m) is the probability that a Poisson variable of mean m is at least k.
    p_value = gammainc(neighbour_count[centres], background_count / BACKGROUND_VELOCITY_RATIO**3)
    order = np.argsort(p_value, kind="stable")
    for centre in centres[order[p_value[order] < MAX_SEED_P_VALUE]]:
        yield space.select_stars(np.array(tree.query_ball_point(tree.data[centre], 1.0, return_sorted=True)))
