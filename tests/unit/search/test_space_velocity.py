"""Tails, moving groups and associations, which are found in space velocity."""

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import CartesianDifferential, CartesianRepresentation, SkyCoord

from starhouse_udfs.search.associations import separate_association
from starhouse_udfs.search.deblending import ReportedCluster
from starhouse_udfs.search.space_velocity import search_in_space_velocity
from starhouse_udfs.search.stars import PARALLAX, build_star_matrix
from starhouse_udfs.search.tile import RADIAL_COLUMNS, search_tile
from tests.support.search_nearby import score_nearby_groups
from tests.support.search_skies import read_sky_region
from tests.support.search_tools import to_search_input

MIN_EVIDENCE = 21.0
VELOCITY_KM_S = np.array([-5.0, 20.0, -10.0])
FIELD_STAR_COUNT = 30_000


def observe_stars(position_pc, velocity_km_s):
    """Return the star matrix and the radial velocities, of which every other one is missing."""
    motion = CartesianDifferential(velocity_km_s.T * u.km / u.s)
    sky = SkyCoord(CartesianRepresentation(position_pc.T * u.pc, differentials=motion))
    columns = {"ra": sky.ra.deg, "dec": sky.dec.deg, "parallax": 1000 / sky.distance.pc, "phot_g_mean_mag": 12.0}
    columns |= {"pmra": sky.pm_ra_cosdec.value, "pmdec": sky.pm_dec.value, "radial_velocity": sky.radial_velocity.value}
    table = to_search_input(pd.DataFrame(columns))
    table.loc[::2, "radial_velocity_km_s"] = np.nan
    return build_star_matrix(table, "DR3"), table[RADIAL_COLUMNS].to_numpy(float)


def simulate_volume(*groups):
    """Return observed stars and labels: a field with a broad stream at VELOCITY_KM_S (label -1), and `groups`.

    Each group is its star count, its centre and its standard deviations in pc, and its velocity.
    """
    rng = np.random.default_rng(0)
    dispersion = np.where(np.arange(FIELD_STAR_COUNT) % 10 == 1, 4.0, 20.0)[:, None]
    positions = [rng.uniform(-100, 100, (FIELD_STAR_COUNT, 3))]
    velocities = [rng.normal(VELOCITY_KM_S, dispersion, (FIELD_STAR_COUNT, 3))]
    for count, centre, size, velocity in groups:
        positions.append(rng.normal(centre, size, (count, 3)))
        velocities.append(rng.normal(velocity, 0.5, (count, 3)))
    labels = np.repeat(np.arange(-1, len(groups)), [len(part) for part in positions])
    return *observe_stars(np.vstack(positions), np.vstack(velocities)), labels


def build_detection(stars, is_member, evidence=100.0):
    rows = np.flatnonzero(is_member)
    parallax = float(np.median(stars[rows, PARALLAX]))
    return ReportedCluster(rows, np.ones(len(rows)), np.zeros(len(rows), bool), evidence, 1.0, parallax)


def compute_f1(cluster, is_member):
    rows = cluster.rows[cluster.probability >= 0.5]
    return 2 * is_member[rows].sum() / (len(rows) + is_member.sum())


def test_field_with_broad_stream_has_no_moving_group():
    stars, radial, _ = simulate_volume()
    assert search_in_space_velocity(stars, radial, [], MIN_EVIDENCE, 6) == []


def test_moving_group_around_the_sun_is_found_without_a_detection_on_the_sky():
    stars, radial, labels = simulate_volume((150, (5, 0, 5), (30, 20, 10), VELOCITY_KM_S + 15))
    (group,) = search_in_space_velocity(stars, radial, [], MIN_EVIDENCE, 6)
    assert compute_f1(group, labels == 0) > 0.85
    assert not group.is_tail.any()


def test_tail_fragment_is_merged_and_compact_comoving_cluster_is_kept():
    stars, radial, labels = simulate_volume(
        (200, (60, 0, 0), 2, VELOCITY_KM_S),
        (250, (60, 0, 0), (6, 35, 6), VELOCITY_KM_S),
        (40, (60, -40, 0), 1, VELOCITY_KM_S),
    )
    y_pc = stars[:, 1] * 1000 / stars[:, PARALLAX]
    is_in_fragment = (labels == 1) & (y_pc > 25) & (y_pc < 45)
    detections = [build_detection(stars, labels == 0, 500), build_detection(stars, is_in_fragment)]
    cluster, neighbour = search_in_space_velocity(
        stars, radial, [*detections, build_detection(stars, labels == 2)], MIN_EVIDENCE, 6
    )
    assert cluster.members.tolist() == np.flatnonzero(labels == 0).tolist()
    assert compute_f1(cluster, np.isin(labels, [0, 1])) > 0.85
    assert neighbour.members.tolist() == np.flatnonzero(labels == 2).tolist()


@pytest.mark.parametrize(
    ("body_size_pc", "outskirt_count", "expected_member_counts"),
    [(0.5, 100, [8, 100]), (15, 100, [108]), (0.5, 20, [8])],
)
def test_outskirts_that_far_outnumber_the_body_become_an_association(
    body_size_pc, outskirt_count, expected_member_counts
):
    is_tail = np.arange(8 + outskirt_count) >= 8
    position = np.random.default_rng(0).normal(
        (2500, 0, 0), np.where(is_tail, 40, body_size_pc)[:, None], (len(is_tail), 3)
    )
    stars, _ = observe_stars(position, np.zeros_like(position))
    cluster = build_detection(stars, np.ones(len(is_tail)), 300)
    cluster.is_tail = is_tail
    assert [len(part.members) for part in separate_association(stars, cluster, MIN_EVIDENCE)] == expected_member_counts


def test_real_groups_within_100_pc_are_recovered_with_their_tails(shared):
    stars = read_sky_region(shared, "nearby_100pc_dr3")
    scores = score_nearby_groups(shared, stars, search_tile(stars, "DR3"))
    assert scores.f1["Hyades"] > 0.83
    assert scores.f1["Coma"] >= 0.85
    assert scores.recall["Group X"] >= 0.7
