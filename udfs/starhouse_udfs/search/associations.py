"""Report an association as a group of its own, and not as the outskirts of the few stars at its densest point."""

from dataclasses import replace

import numpy as np

from starhouse_udfs.search.deblending import ReportedCluster
from starhouse_udfs.search.fit import MIN_PARALLAX_MAS
from starhouse_udfs.search.fragments import compute_contrast_evidence
from starhouse_udfs.search.sphere import compute_half_radius_pc
from starhouse_udfs.search.stars import PARALLAX
from starhouse_udfs.thresholds import MEMBER_PROBABILITY

MAX_TAIL_RATIO = 4.0  # tail stars for each member, above which the tails are an association
MAX_EMBEDDED_RADIUS_PC = 4.0  # the half radius of a separate cluster within an association


def separate_association(stars: np.ndarray, cluster: ReportedCluster, min_evidence: float) -> list[ReportedCluster]:
    """Return `cluster` as it is, unless its tails exceed MAX_TAIL_RATIO and so form an association.

    The body then remains a separate cluster if it is compact, and denser on the sky than the association with a log
    likelihood ratio of `min_evidence`. Otherwise it joins the association. `stars` is the star matrix (n, 13).
    """
    members, tail_rows = cluster.members, cluster.rows[cluster.is_tail & (cluster.probability >= MEMBER_PROBABILITY)]
    if len(tail_rows) <= MAX_TAIL_RATIO * len(members):
        return [cluster]
    body_radius_pc, tail_radius_pc = (
        compute_half_radius_pc(stars[rows], cluster.parallax) for rows in (members, tail_rows)
    )
    contrast = len(members) / len(tail_rows) * (tail_radius_pc / max(body_radius_pc, np.finfo(float).eps)) ** 2
    body_evidence = compute_contrast_evidence(len(members), contrast)
    if body_evidence < min_evidence or body_radius_pc > MAX_EMBEDDED_RADIUS_PC:
        convert_to_loose_group(stars, cluster)
        return [cluster]
    tail_evidence = max(cluster.evidence * len(tail_rows) / (len(tail_rows) + len(members)), min_evidence)
    body = _select_stars(cluster, ~cluster.is_tail, body_evidence)
    association = _select_stars(cluster, cluster.is_tail, tail_evidence)
    convert_to_loose_group(stars, association)
    return [body, association]


def convert_to_loose_group(stars: np.ndarray, cluster: ReportedCluster) -> None:
    """Make the tail stars of `cluster` members, and update its parallax and its dispersion in mas/yr to match."""
    cluster.is_tail = np.zeros(len(cluster.rows), bool)
    parallax = max(float(np.median(stars[cluster.members, PARALLAX])), MIN_PARALLAX_MAS)
    cluster.dispersion, cluster.parallax = cluster.dispersion * parallax / cluster.parallax, parallax


def _select_stars(cluster: ReportedCluster, is_selected: np.ndarray, evidence: float) -> ReportedCluster:
    return replace(
        cluster,
        rows=cluster.rows[is_selected],
        probability=cluster.probability[is_selected],
        is_tail=cluster.is_tail[is_selected],
        evidence=evidence,
        flags=cluster.flags | {"is_blended": True},
    )
