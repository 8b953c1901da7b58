import numpy as np
import pytest

from starhouse_udfs.steps.gap_reference import compute_reference_variances


def test_reference_variances_of_a_uniform_interval_match_the_closed_form():
    # k-means divides a uniform interval of length L into k equal parts, each with variance (L / k)^2 / 12.
    variances = compute_reference_variances(np.array([6.0, 0.0]), 50_000, [1, 2, 3, 6], seed=[0])
    assert variances == pytest.approx([3, 3 / 4, 3 / 9, 3 / 36], rel=0.04)
