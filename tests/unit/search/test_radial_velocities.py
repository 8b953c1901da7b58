"""Radial velocities in membership and in deblending, on simulated fields."""

from dataclasses import replace

import numpy as np
import pytest

from starhouse.simulation import Cluster, catalogue
from starhouse_udfs.search.output_rows import select_members
from starhouse_udfs.search.tile import search_tile
from tests.support.search_tools import score_detections, to_search_input

CLUSTER = Cluster(120, 118, -30, 1000, -5, 4, radial_velocity_km_s=20)


def simulate_field(clusters, seed, star_count=3000):
    return to_search_input(catalogue(star_count, seed, cone=(118, -30, 1), g_limit=14, clusters=clusters))


def count_detections(stars):
    return score_detections(stars.true_cluster.fillna(-1).to_numpy(int), search_tile(stars))[0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("measured_fraction", [1.0, 0.3])
def test_overlapping_clusters_are_separated_only_by_radial_velocity(seed, measured_fraction):
    stars = simulate_field((CLUSTER, replace(CLUSTER, n_members=80, dec_deg=-30.15, radial_velocity_km_s=42)), seed)
    assert search_tile(stars.assign(radial_velocity_km_s=np.nan)).candidate.nunique() == 1
    stars.loc[np.random.default_rng(seed).random(len(stars)) > measured_fraction, "radial_velocity_km_s"] = np.nan
    assert count_detections(stars) == {"clusters": 2, "missed": 0, "false alarms": 0}


@pytest.mark.parametrize("seed", range(3))
def test_binaries_remain_members_of_one_cluster(seed):
    stars, rng = simulate_field((CLUSTER,), seed), np.random.default_rng(seed)
    is_binary = stars.true_cluster.notna().to_numpy() & (rng.random(len(stars)) < 0.3)
    stars["radial_velocity_km_s"] += is_binary * rng.normal(0, 25, len(stars))
    members = select_members(search_tile(stars))
    assert members.candidate.nunique() == 1
    assert is_binary[members.row].sum() >= 0.85 * is_binary.sum()


def test_radial_velocities_reduce_the_error_of_membership_probabilities():
    squared_errors = np.zeros(2)
    for seed in range(4):
        stars = simulate_field((replace(CLUSTER, radius_pc=4, dispersion_km_s=1.0),), seed, star_count=20_000)
        for index, table in enumerate((stars, stars.assign(radial_velocity_km_s=np.nan))):
            detections = search_tile(table)
            probability = np.bincount(detections.row, detections.probability, len(stars))
            squared_errors[index] += ((probability - stars.true_cluster.notna()) ** 2).sum()
    assert squared_errors[0] < 0.85 * squared_errors[1]


def test_single_radial_velocity_does_not_confirm_its_own_star():
    stars = simulate_field((CLUSTER,), 0).assign(radial_velocity_km_s=np.nan)
    expected = search_tile(stars)
    stars.loc[expected.row[(expected.probability - 0.6).abs().idxmin()], "radial_velocity_km_s"] = 75.0
    assert search_tile(stars).probability.to_numpy() == pytest.approx(expected.probability.to_numpy(), abs=0.1)
