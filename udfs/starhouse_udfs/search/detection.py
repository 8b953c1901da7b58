"""Detect the clusters of one connected region: fit the field, find seeds, and fit them in order of strength.

Evidence is a log likelihood ratio against the field. `field_density` (n_stars,) is the field's probability density of
parallax and proper motion at each star.
"""

import math
from concurrent.futures import Executor

import numpy as np

from starhouse_udfs.astrometry import KM_S_PER_AU_YR
from starhouse_udfs.kernels import kd_tree
from starhouse_udfs.search import fit
from starhouse_udfs.search.false_alarms import MAX_CHANCE_SEED_EVIDENCE
from starhouse_udfs.search.field import fit_field_density
from starhouse_udfs.search.fit import Candidate
from starhouse_udfs.search.overdensities import estimate_sky_density, find_overdensity_seeds
from starhouse_udfs.search.seeds import Seed, find_seeds
from starhouse_udfs.search.stars import compute_tangent_frame
from starhouse_udfs.search.window import Sky
from starhouse_udfs.thresholds import MEMBER_PROBABILITY

MAX_FIELD_PATCH_STARS = 24_000  # the field is fitted separately in each patch of up to this many stars
MAX_FIELD_REFITS = 3  # rounds in which the field and then the candidates are refitted
REFIT_WEIGHT_FRACTION = 0.005  # a patch is refitted if this fraction of its weight has changed
REFIT_WEIGHT_STARS = 100  # a patch is also refitted if the change exceeds the weight of this many stars

# Seeds are fitted in stages, so that little time is spent on the many that fail.
SCREENING_ITERATIONS = 3  # EM iterations in the first stage
SCREENING_WINDOW_CORES = 4.0  # window radius in the first stage, in core radii
RETAINED_EVIDENCE_FRACTION = 0.7  # a candidate with this fraction of min_evidence is kept for the refits
LATER_STAGES = ((0.5, 8), (RETAINED_EVIDENCE_FRACTION, 15))  # (required fraction of min_evidence, EM iterations)
FINAL_ITERATIONS = 25  # EM iterations against the refitted field
# A star with a higher probability in an earlier candidate would converge to it again, so it is skipped as a seed.
EXPLAINED_PROBABILITY = 0.3

# A weak candidate in the core of a rich cluster is an artefact if the mean sky density at its members exceeds this
# (30,000 per square degree). The limit is below that of crowding, because a file may list only the brighter stars.
MIN_CROWDED_CORE_DENSITY_PER_SR = 0.2 * fit.CROWDING_DENSITY_PER_SR

# Overlapping candidates are refitted in turn, each against all the others.
MIN_OVERLAP_RATIO = 1.03  # a candidate's expected members without the others, over those with them
JOINT_ROUNDS = 3  # passes over the overlapping candidates
JOINT_ITERATIONS = 8  # EM iterations per candidate and pass

# A weaker candidate is a tail or halo of a stronger one if they agree in position, motion and parallax. The tolerance
# in position is the larger of these two.
TAIL_RADIUS_PC = 60.0
TAIL_RADIUS_CORES = 4  # in core radii of the stronger candidate

# The tolerance in motion is the sum in quadrature of these terms.
TAIL_TOLERANCE_KM_S = 2.0
TAIL_TOLERANCE_MAS_YR = 0.15
TAIL_TOLERANCE_DISPERSIONS = 2  # multiplies the dispersion of each candidate

# The tolerance in parallax is the sum of these terms.
TAIL_TOLERANCE_MAS = 0.08
TAIL_PARALLAX_FRACTION = 0.05  # of the stronger candidate's parallax
TAIL_DEPTH_PC = 25.0  # along the line of sight
PRECISE_PARALLAX_MAS = 2  # above this parallax, velocities are compared instead of proper motions

# A weaker candidate remains a separate cluster if it is a second peak, either strong or compact.
MIN_PEAK_EVIDENCE = 40.0  # required of both types
STRONG_PEAK_EVIDENCE_FRACTION = 0.2  # of the stronger candidate's evidence
STRONG_PEAK_CORES = 3  # minimum separation of a strong peak, in units of the smaller core radius
COMPACT_PEAK_CORES = 5  # minimum separation of a peak with the smaller core, in units of the larger core radius

# An accepted candidate, followed by the candidates that are its tails or halo.
Detection = list[Candidate]


def _refit_field(
    sky: Sky, field_density: np.ndarray, fitted_weight: np.ndarray, weight: np.ndarray, executor: Executor
) -> bool:
    """Refit the field in the patches where `weight` (n_stars,) differs enough from `fitted_weight`.

    Updates `field_density` and `fitted_weight` in place, and returns whether any patch was refitted.
    """

    def refit_patch(node: int) -> bool:
        rows = slice(*sky.tree.nodes[node, :2])
        if np.abs(weight[rows] - fitted_weight[rows]).sum() <= min(
            REFIT_WEIGHT_FRACTION * (rows.stop - rows.start), REFIT_WEIGHT_STARS
        ):
            return False
        east = compute_tangent_frame(sky.tree.mean[node].astype(float))[0]
        field_density[rows], fitted_weight[rows] = fit_field_density(sky.stars[rows], east, weight[rows]), weight[rows]
        return True

    return sum(executor.map(refit_patch, kd_tree.select_partition_nodes(sky.tree, MAX_FIELD_PATCH_STARS))) > 0


def detect_clusters(sky: Sky, min_evidence: float, min_members: int, executor: Executor) -> tuple[list[Detection], int]:
    """Find the detections with at least `min_evidence` and `min_members`, and add them to `sky.background`.

    Returns the detections, and the number of chance seeds, which false_alarms.py describes.
    """
    field_density, fitted_weight = np.empty(len(sky.stars)), np.full(len(sky.stars), -1.0)
    sky_density = estimate_sky_density(sky.tree)
    overdensity_seeds, weight = find_overdensity_seeds(sky.stars, sky.tree)
    _refit_field(sky, field_density, fitted_weight, weight, executor)
    sky.background[:] = field_density
    rich_candidates, _ = _fit_seeds(sky, field_density, overdensity_seeds, sky_density, min_evidence)
    seeds = find_seeds(sky.stars, sky.background / sky.total_odds, sky_density, executor)
    candidates, chance_seed_count = _fit_seeds(sky, field_density, seeds, sky_density, min_evidence)
    candidates = rich_candidates + candidates
    # The first field fit included the clusters' stars. Each round weights every star by its probability of being a
    # field star, field_density / background, refits the field, and refits the candidates against it.
    accepted: list[Candidate] = []
    for round_index in range(MAX_FIELD_REFITS):
        previous_density = field_density.copy()
        if (
            not _refit_field(sky, field_density, fitted_weight, field_density / sky.background, executor)
            and round_index
        ):
            break
        sky.background[:], sky.total_odds[:] = field_density, 1.0
        accepted = []
        for candidate in sorted(candidates, key=lambda c: -c.evidence):
            is_crowded = candidate.probability @ (sky_density[candidate.rows] - MIN_CROWDED_CORE_DENSITY_PER_SR) > 0
            if is_crowded and any(_is_in_core_of(candidate, other) for other in accepted if other.is_rich):
                continue
            if not round_index or (field_density[candidate.rows] != previous_density[candidate.rows]).any():
                fit.fit_candidate(sky, candidate, FINAL_ITERATIONS)
            if (
                candidate.evidence >= min_evidence
                and (candidate.probability >= MEMBER_PROBABILITY).sum() >= min_members
            ):
                fit.add_to_background(sky, candidate)
                accepted.append(candidate)
        candidates = [
            candidate for candidate in candidates if candidate.evidence >= RETAINED_EVIDENCE_FRACTION * min_evidence
        ]
    detections = _merge_tail_candidates(accepted)
    _refit_overlapping_candidates(sky, accepted)
    return detections, chance_seed_count


def _fit_seeds(
    sky: Sky, field_density: np.ndarray, seeds: list[Seed], sky_density: np.ndarray, min_evidence: float
) -> tuple[list[Candidate], int]:
    """Fit each seed in stages. Return the candidates near or above `min_evidence`, and the chance seed count."""
    is_explained = sky.background * (1 - EXPLAINED_PROBABILITY) > field_density
    candidates: list[Candidate] = []
    chance_seed_count = 0
    for seed in seeds:
        if is_explained[seed.star]:
            continue
        candidate = fit.initialise_candidate(sky, seed, sky_density[seed.star])
        candidate.is_compact = True
        fit.fit_candidate(
            sky,
            candidate,
            *((FINAL_ITERATIONS,) if candidate.is_overdensity else (SCREENING_ITERATIONS, SCREENING_WINDOW_CORES)),
        )
        chance_seed_count += int(candidate.evidence < MAX_CHANCE_SEED_EVIDENCE)
        for evidence_fraction, iterations in LATER_STAGES:
            if candidate.evidence >= evidence_fraction * min_evidence:
                fit.fit_candidate(sky, candidate, iterations)
        is_explained[candidate.rows[candidate.probability > EXPLAINED_PROBABILITY]] = True
        if candidate.evidence >= RETAINED_EVIDENCE_FRACTION * min_evidence:
            candidates.append(candidate)
            if candidate.evidence >= min_evidence:
                fit.add_to_background(sky, candidate)
    return candidates, chance_seed_count


def _is_in_core_of(candidate: Candidate, rich_cluster: Candidate) -> bool:
    """Return whether a much weaker candidate lies in the core of `rich_cluster`, where crowding biases astrometry."""
    is_inside = (
        np.linalg.norm(candidate.centre - rich_cluster.centre) < rich_cluster.core
        and candidate.core < 2 * rich_cluster.core
    )
    return bool(is_inside and candidate.evidence < STRONG_PEAK_EVIDENCE_FRACTION * rich_cluster.evidence)


def _merge_tail_candidates(accepted: list[Candidate]) -> list[Detection]:
    """Group the `accepted` candidates, which are ordered strongest first, with their tails and halos."""
    detections: list[Detection] = []
    centres, radii = np.empty((len(accepted), 3)), np.empty(len(accepted))
    for candidate in accepted:
        detection_count = len(detections)
        nearby = np.flatnonzero(
            np.linalg.norm(centres[:detection_count] - candidate.centre, axis=1) < radii[:detection_count]
        )
        if parent := next((detections[k] for k in nearby if _is_part_of(candidate, detections[k][0])), None):
            parent.append(candidate)
        else:
            centres[detection_count] = candidate.centre
            radii[detection_count] = max(TAIL_RADIUS_PC * candidate.parallax / 1000, TAIL_RADIUS_CORES * candidate.core)
            detections.append([candidate])
    return detections


def _refit_overlapping_candidates(sky: Sky, accepted: list[Candidate]) -> None:
    """Refit each overlapping candidate against all the others. Until now it was fitted only against stronger ones."""
    overlapping = [
        c for c in accepted if c.probability.sum() > MIN_OVERLAP_RATIO * (c.signal / sky.background[c.rows]).sum()
    ]
    for candidate in overlapping * JOINT_ROUNDS:
        evidence = candidate.evidence
        fit.add_to_background(sky, candidate, -1.0)
        fit.fit_candidate(sky, candidate, JOINT_ITERATIONS)
        fit.add_to_background(sky, candidate)
        candidate.evidence = evidence


def _is_part_of(part: Candidate, primary: Candidate) -> bool:
    """Return whether `part` has the distance and velocity of the stronger `primary`, and is not a second peak."""
    outward = part.centre
    separation = float(np.linalg.norm(outward - primary.centre))
    is_strong = (
        part.evidence > STRONG_PEAK_EVIDENCE_FRACTION * primary.evidence
        and separation > STRONG_PEAK_CORES * min(part.core, primary.core)
    )
    is_compact = part.core < primary.core and separation > COMPACT_PEAK_CORES * primary.core
    if part.evidence > MIN_PEAK_EVIDENCE and (is_strong or is_compact):
        return False
    motion_offset = (
        part.motion * (primary.parallax / part.parallax if primary.parallax > PRECISE_PARALLAX_MAS else 1.0)
        - primary.motion
    )
    motion_offset -= outward * (motion_offset @ outward)
    dispersion_terms = TAIL_TOLERANCE_DISPERSIONS * primary.dispersion, TAIL_TOLERANCE_DISPERSIONS * part.dispersion
    motion_tolerance = math.hypot(
        TAIL_TOLERANCE_KM_S * primary.parallax / KM_S_PER_AU_YR, TAIL_TOLERANCE_MAS_YR, *dispersion_terms
    )
    parallax_tolerance = TAIL_TOLERANCE_MAS + primary.parallax * (
        TAIL_PARALLAX_FRACTION + TAIL_DEPTH_PC * primary.parallax / 1000
    )
    return bool(
        np.linalg.norm(motion_offset) < motion_tolerance and abs(part.parallax - primary.parallax) < parallax_tolerance
    )


def compute_memberships(sky: Sky, detections: list[Detection]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the star rows and membership probabilities of each detection. A star's probabilities sum to at most 1.

    A probability is the detection's leave-one-out signal over the total density of the field and all detections.
    """
    total_density = sky.background.copy()
    leave_one_out_signals = [
        [fit.compute_leave_one_out_signal(sky, part) for part in detection] for detection in detections
    ]
    for detection, signals in zip(detections, leave_one_out_signals, strict=True):
        total_density[detection[0].rows] += detection[0].excess_density
        for part, signal in zip(detection, signals, strict=True):
            total_density[part.rows] += signal - part.signal
    memberships = []
    for detection, signals in zip(detections, leave_one_out_signals, strict=True):
        rows, inverse_index = np.unique(np.concatenate([part.rows for part in detection]), return_inverse=True)
        signal = np.bincount(inverse_index, np.concatenate(signals))
        memberships.append((rows, signal / total_density[rows]))
    return memberships
