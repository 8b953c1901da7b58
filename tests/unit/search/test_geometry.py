"""The search's spatial structures and reference directions."""

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord

from starhouse_udfs.kernels import kd_tree
from starhouse_udfs.search.connected_components import find_connected_components
from starhouse_udfs.search.stars import to_unit_vectors
from starhouse_udfs.search.zero_point import ECLIPTIC_POLE


def test_cones_of_unequal_size_are_separate_connected_components():
    rng = np.random.default_rng(0)
    sizes = (50_000, 60, 3000)
    directions = [to_unit_vectors(10 * k + rng.random(n), rng.random(n)) for k, n in enumerate(sizes)]
    assert [len(rows) for rows in find_connected_components(np.concatenate(directions))] == list(sizes)


def test_ecliptic_pole_matches_astropy():
    pole = SkyCoord(0 * u.deg, 90 * u.deg, frame="barycentricmeanecliptic").icrs.cartesian.xyz.value
    assert np.allclose(ECLIPTIC_POLE, pole, atol=1e-5)


def test_kd_tree_nodes_partition_and_bound_their_rows():
    points = np.random.default_rng(0).normal(size=(3000, 4)).round(1).astype(np.float32)
    tree = kd_tree.build_tree(points, np.ones(4), 8)
    for (start, stop, _), low, high, mean in zip(*tree[1:], strict=True):
        rows = points[tree.order[start:stop]]
        assert (rows.min(axis=0) == low).all() and (rows.max(axis=0) == high).all()
        assert rows.mean(axis=0) == pytest.approx(mean, abs=1e-4)
    patches = tree.nodes[kd_tree.select_partition_nodes(tree, 100)]
    assert sorted(np.concatenate([tree.order[start:stop] for start, stop, _ in patches])) == list(range(3000))
