"""Small linear algebra routines that the kernels inline. They accept scalars or SIMD lanes.

A symmetric 3 x 3 matrix is a tuple of its upper triangle in row order: (m00, m01, m02, m11, m12, m22).
"""

import math

import numpy as np

from starhouse_udfs.kernels.jit import compile_fastmath_kernel, inline_kernel
from starhouse_udfs.kernels.simd import Lanes, broadcast_scalar, load_lanes, select_if_less

Vector = tuple[float, float, float]
Symmetric = tuple[float, float, float, float, float, float]

# Multiplying the variances by this factor keeps a nearly singular covariance positive definite in float32.
JITTER = 1.00001


@inline_kernel
def invert_symmetric(matrix: Symmetric) -> tuple[Symmetric, float]:
    """Return the inverse of `matrix` and the determinant of that inverse.

    This uses the factorisation L D L', which loses less precision in float32 than cofactors do. D holds the pivots, u,
    v and w are the entries of L below the diagonal, and z is the corner entry of the inverse of L.
    """
    a, b, c, d, e, f = matrix
    inverse_pivot0 = 1 / a
    u, v = b * inverse_pivot0, c * inverse_pivot0
    inverse_pivot1 = 1 / (d - u * b)
    w = (e - u * c) * inverse_pivot1
    inverse_pivot2 = 1 / (f - v * c - w * (e - u * c))
    z = u * w - v
    first_row = (
        inverse_pivot0 + u * u * inverse_pivot1 + z * z * inverse_pivot2,
        0 - u * inverse_pivot1 - z * w * inverse_pivot2,
        z * inverse_pivot2,
    )
    return (
        first_row[0],
        first_row[1],
        first_row[2],
        inverse_pivot1 + w * w * inverse_pivot2,
        0 - w * inverse_pivot2,
        inverse_pivot2,
    ), inverse_pivot0 * inverse_pivot1 * inverse_pivot2


@inline_kernel
def get_row_vector(matrix: np.ndarray, row: int) -> Vector:
    """Return the first three entries of `matrix[row]` as a tuple."""
    return matrix[row, 0], matrix[row, 1], matrix[row, 2]


@inline_kernel
def load_vector(blocks: np.ndarray, block: int, first_column: int) -> tuple[Lanes, Lanes, Lanes]:
    """Load three consecutive columns of one block of `blocks` (n_blocks, n_columns, LANE_COUNT)."""
    return (
        load_lanes(blocks, (block, first_column)),
        load_lanes(blocks, (block, first_column + 1)),
        load_lanes(blocks, (block, first_column + 2)),
    )


@inline_kernel
def look_up_values(values: np.ndarray, index: Lanes) -> Lanes:
    """Return `values[index]` in each lane. The cost is linear in the length of `values`, which should be short."""
    result = broadcast_scalar(values[0])
    for k in range(1, len(values)):
        result = select_if_less(k - 0.5, index, values[k], result)
    return result


@inline_kernel
def select_if_equal(index: Lanes, target: int, value: Lanes) -> Lanes:
    """Return `value` in the lanes where the integer-valued `index` equals `target`, and 0 in the others."""
    return select_if_less((index - target) * (index - target), 0.5, value, 0)


@inline_kernel
def multiply_matrix_vector(matrix: Symmetric, vector: Vector) -> Vector:
    """Return the product of a symmetric matrix and a vector."""
    return (
        matrix[0] * vector[0] + matrix[1] * vector[1] + matrix[2] * vector[2],
        matrix[1] * vector[0] + matrix[3] * vector[1] + matrix[4] * vector[2],
        matrix[2] * vector[0] + matrix[4] * vector[1] + matrix[5] * vector[2],
    )


@inline_kernel
def compute_dot_product(u: Vector, v: Vector) -> float:
    """Return the scalar product of `u` and `v`."""
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@compile_fastmath_kernel
def compute_east_north(x: float, y: float, z: float) -> tuple[Vector, Vector]:
    """Return the east and north unit vectors, the axes of pmra and pmdec, at the ICRS unit vector (x, y, z)."""
    cos_dec = math.sqrt(x * x + y * y)
    cos_ra, sin_ra = x / cos_dec, y / cos_dec
    return (-sin_ra, cos_ra, 0.0), (-z * cos_ra, -z * sin_ra, cos_dec)
