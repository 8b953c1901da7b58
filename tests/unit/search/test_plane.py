"""The tile search on a real field in the Galactic plane, which has neither errors nor photometry."""

import numpy as np
import pytest

from starhouse_udfs.search.tile import search_tile
from starhouse_udfs.search.trials import MIN_TRIAL_SIGNIFICANCE, shuffle_positions
from tests.support.search_plane import count_recovered, read_plane_stars, score_plane_detections


@pytest.fixture(scope="module")
def plane(shared):
    stars = read_plane_stars(shared)
    return stars, search_tile(stars, "DR3")


def test_auriga_clusters_are_recovered_with_few_unmatched_groups(shared, plane):
    clusters, unmatched_count = score_plane_detections(shared, *plane)
    assert len(clusters) == 104 and count_recovered(clusters) >= 90
    assert count_recovered(clusters[clusters.reliable]) >= 67
    assert unmatched_count <= 50
    # UBC 198 is behind the core of M38, and HSC 1350 is in an association with several other clusters.
    assert clusters.f1[["UBC_198", "HSC_1350"]].min() >= 0.5


def test_false_alarm_probability_is_high_only_for_shuffled_stars(plane):
    stars, detections = plane
    assert detections.groupby("candidate").false_alarm_probability.max().mean() < 0.03
    field = shuffle_positions(stars.drop(index=detections.row), np.random.default_rng(0))
    false_alarms = search_tile(field, "DR3", MIN_TRIAL_SIGNIFICANCE).groupby("candidate").max()
    assert len(false_alarms) > 20
    assert false_alarms.false_alarm_probability.mean() > 0.6
    # Separating several weak candidates from each other must not add to their evidence against the field.
    assert false_alarms.query("is_blended").significance.max() < 8
