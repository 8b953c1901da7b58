"""The accuracy of the SIMD elementary functions."""

import numpy as np
from numba import njit

from starhouse_udfs.kernels.simd import LANE_COUNT, exp, load_lanes, log, store_lanes


def test_exp_and_log_are_as_precise_as_float32():
    @njit
    def apply_exp_and_log(values):
        for b in range(values.shape[1]):
            store_lanes(values, (0, b), exp(load_lanes(values, (0, b))))
            store_lanes(values, (1, b), log(load_lanes(values, (1, b))))

    x = np.array([np.linspace(-29, 0, 50 * LANE_COUNT), np.geomspace(1, 1e4, 50 * LANE_COUNT)], np.float32)
    results = x.reshape(2, -1, LANE_COUNT).copy()
    apply_exp_and_log(results)
    np.testing.assert_allclose(results[0].ravel(), np.exp(x[0].astype(float)), rtol=2e-6)
    np.testing.assert_allclose(results[1].ravel(), np.log(x[1].astype(float)), atol=1e-6)
