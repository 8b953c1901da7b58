"""Shuffling and planting, on which the search trials are based."""

import numpy as np
import pytest

from starhouse.simulation import sample
from starhouse.simulation.injection import plant_clusters
from starhouse_udfs.search.trials import select_template_stars, shuffle_positions
from tests.support.search_tools import to_search_input


@pytest.fixture(scope="module")
def stars():
    return to_search_input(sample())


def test_shuffle_permutes_positions_and_keeps_measurements(stars):
    shuffled = shuffle_positions(stars, np.random.default_rng(0))
    assert sorted(shuffled.ra_deg) == sorted(stars.ra_deg)
    assert shuffled.pmra_mas_yr.equals(stars.pmra_mas_yr)
    assert (shuffled.ra_deg != stars.ra_deg).mean() > 0.99


def test_planted_members_stay_within_footprint_and_parallax_range(stars):
    field = stars[(stars.dec_deg > stars.dec_deg.median()) & (stars.parallax_mas > 0.8)]
    planted, clusters = plant_clusters(field, select_template_stars(field, None), None, np.random.default_rng(0), 30)
    members = planted[planted.planted >= 0]
    assert list(members.groupby("planted").size()) == list(clusters.n_members)
    assert members.parallax_mas.min() > 0.8
    assert members.dec_deg.min() > field.dec_deg.min() - 0.15
    assert set(members.parallax_error_mas) <= set(field.parallax_error_mas)
