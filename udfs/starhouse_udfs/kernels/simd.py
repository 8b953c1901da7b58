"""A numba SIMD type that holds one float32 for each of 64 rows, and arithmetic on it.

A kernel on `Lanes` is written like the formula for one row, but keeps its accumulators in vector registers, which
numba's loop vectoriser does not achieve across nested loops. LLVM maps the 64 lanes to the processor's registers
(AVX-512, AVX2, NEON), so the code is portable. Scalar operands are broadcast to all lanes.

Functions that take or return lanes can be called only from compiled code.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import lower_builtin, models, register_jitable, register_model, type_callable

from starhouse_udfs.kernels.jit import compile_kernel, inline_kernel

# The number of rows in a block, which a kernel processes together.
LANE_COUNT = 64
# Accumulators are folded into this many lanes, so that more of them fit in the processor's cache.
ACCUMULATOR_LANE_COUNT = 16

_FLOAT_VECTOR = ir.VectorType(ir.FloatType(), LANE_COUNT)
_INT_VECTOR = ir.VectorType(ir.IntType(32), LANE_COUNT)
# The only fast-math flag allows LLVM to fuse a multiplication and an addition.
_FMA_FLAGS = ("contract",)

Lanes = Any


@register_jitable
def allocate_aligned_zeros(size: int) -> np.ndarray:
    """Return `size` float32 zeros aligned to a cache line. A vector load across two lines runs at half speed.

    Allocate large arrays outside kernels, where NumPy requests huge pages.
    """
    padded = np.zeros(size + 16, np.float32)
    start = (16 - np.int64(padded.ctypes.data) // 4 % 16) % 16
    return padded[start : start + size]


@register_jitable
def allocate_blocks(n_rows: int, n_columns: int) -> np.ndarray:
    """Return zeros of shape (blocks, n_columns, LANE_COUNT). Row i is `[i // LANE_COUNT, :, i % LANE_COUNT]`."""
    n_blocks = (n_rows + LANE_COUNT - 1) // LANE_COUNT
    return allocate_aligned_zeros(n_blocks * n_columns * LANE_COUNT).reshape(n_blocks, n_columns, LANE_COUNT)


@register_jitable
def to_blocks(rows: np.ndarray) -> np.ndarray:
    """Convert (n, p) `rows` to (blocks, p, LANE_COUNT), padding the last block with copies of the last row."""
    blocks = allocate_blocks(*rows.shape)
    _transpose_rows(np.ascontiguousarray(rows).ravel(), blocks)
    return blocks


def to_weight_blocks(weights: np.ndarray) -> np.ndarray:
    """Convert (n,) `weights` to (blocks, LANE_COUNT), padding the last block with zeros."""
    blocks = allocate_blocks(len(weights), 1).reshape(-1, LANE_COUNT)
    flatten_blocks(blocks, len(weights))[:] = weights
    return blocks


def flatten_blocks(column: np.ndarray, n_rows: int) -> np.ndarray:
    """Return a (blocks, LANE_COUNT) `column` as (n_rows,) values, without the padding."""
    return column.ravel()[:n_rows]


@compile_kernel
def _transpose_rows(values: np.ndarray, blocks: np.ndarray) -> None:
    p = blocks.shape[1]
    for block in range(len(blocks)):
        rows = values[block * LANE_COUNT * p : (block + 1) * LANE_COUNT * p]
        for j in range(p):
            for lane in range(LANE_COUNT):
                blocks[block, j, lane] = rows[np.uint64(min(lane * p, len(rows) - p) + j)]


@register_jitable
def sum_accumulators(partial: np.ndarray) -> np.ndarray:
    """Return the (n,) float64 totals of the (n, ACCUMULATOR_LANE_COUNT) `partial` sums of `add_products`."""
    totals = np.zeros(len(partial))
    for i in range(len(partial)):
        for lane in range(ACCUMULATOR_LANE_COUNT):
            totals[i] += partial[i, lane]
    return totals


class _LanesType(types.Type):
    pass


_lanes_type = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: types.Type) -> None:
        super().__init__(manager, numba_type, _FLOAT_VECTOR)


def _select_lanes(builder: ir.IRBuilder, vector: ir.Value, lanes: list[int]) -> ir.Value:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def _lower_operands(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> list[ir.Value]:
    """Lower the arguments: broadcast a scalar to all lanes, and convert an array and its indices to an address."""
    arguments = list(zip(signature.args, values, strict=True))
    operands = []
    if isinstance(signature.args[0], types.Array):
        (array_type, array), (index_type, index), *arguments = arguments
        leading = zip(cgutils.unpack_tuple(builder, index), index_type, strict=True)
        indices = [context.cast(builder, value, value_type, types.intp) for value, value_type in leading]
        array = context.make_array(array_type)(context, builder, array)
        operands.append(cgutils.get_item_pointer(context, builder, array_type, array, [*indices, cgutils.intp_t(0)]))
    for value_type, value in arguments:
        if value_type != _lanes_type:
            number = context.cast(builder, value, value_type, types.float32)
            value = _select_lanes(
                builder, builder.insert_element(_FLOAT_VECTOR(None), number, cgutils.int32_t(0)), [0] * LANE_COUNT
            )
        operands.append(value)
    return operands


def _define_primitive(return_type: types.Type) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Return a decorator that makes an LLVM emitter callable from kernels, which omit its `builder` argument."""

    def register_primitive(emit: Callable[..., Any]) -> Callable[..., Any]:
        @type_callable(emit)
        def _infer_type(_: Any) -> Callable[..., types.Type]:
            return lambda a, b=None, c=None, d=None: return_type

        @lower_builtin(emit, types.VarArg(types.Any))
        def _lower_call(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
            result = emit(builder, *_lower_operands(context, builder, signature, values))
            return context.get_dummy_value() if return_type == types.none else result

        return emit

    return register_primitive


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    @type_callable(function)
    def _infer_type(_: Any) -> Callable[..., types.Type | None]:
        return lambda a, b: _lanes_type if _lanes_type in (a, b) else None

    @lower_builtin(function, _LanesType, _LanesType)
    @lower_builtin(function, _LanesType, types.Number)
    @lower_builtin(function, types.Number, _LanesType)
    def _lower_call(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
        return getattr(builder, instruction)(*_lower_operands(context, builder, signature, values), flags=_FMA_FLAGS)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)


def _reduce_lanes(
    builder: ir.IRBuilder, vector: ir.Value, combine: Callable[[ir.Value, ir.Value], ir.Value]
) -> ir.Value:
    """Combine the upper half of the lanes with the lower half until one lane remains."""
    while half := vector.type.count // 2:
        vector = combine(*(_select_lanes(builder, vector, list(range(start, start + half))) for start in (0, half)))
    return builder.extract_element(vector, cgutils.int32_t(0))


@_define_primitive(_lanes_type)
def broadcast_scalar(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    """`broadcast_scalar(number)`: return `number` in every lane."""
    return number


@_define_primitive(_lanes_type)
def load_lanes(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    """`load_lanes(array, (i, j))`: load `array[i, j, :]` of a contiguous (m, n, LANE_COUNT) float32 array."""
    return builder.load(builder.bitcast(address, _FLOAT_VECTOR.as_pointer()), align=4, typ=_FLOAT_VECTOR)


@_define_primitive(types.none)
def store_lanes(builder: ir.IRBuilder, address: ir.Value, value: ir.Value) -> None:
    """`store_lanes(array, (i, j), lanes)`: store `lanes` in `array[i, j, :]`."""
    builder.store(value, builder.bitcast(address, _FLOAT_VECTOR.as_pointer()), align=4)


@_define_primitive(types.none)
def prefetch_lanes(builder: ir.IRBuilder, address: ir.Value) -> None:
    """`prefetch_lanes(array, (i, j))`: prefetch `array[i, j, :]` into the cache. The indices may be out of bounds."""
    signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    hint = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    for line in range(0, LANE_COUNT, 16):
        start = builder.bitcast(builder.gep(address, [cgutils.int32_t(line)]), cgutils.voidptr_t)
        # The constants request a read (0) with maximum temporal locality (3) into the data cache (1).
        builder.call(hint, [start, *map(cgutils.int32_t, (0, 3, 1))])


@_define_primitive(types.none)
def add_products(builder: ir.IRBuilder, address: ir.Value, a: ir.Value, b: ir.Value) -> None:
    """`add_products(array, (i, j), a, b)`: add a * b to the ACCUMULATOR_LANE_COUNT partial sums in `array[i, j, :]`."""
    folded = ir.VectorType(ir.FloatType(), ACCUMULATOR_LANE_COUNT)
    address = builder.bitcast(address, folded.as_pointer())
    sums = builder.load(address, align=4, typ=folded)
    for start in range(0, LANE_COUNT, ACCUMULATOR_LANE_COUNT):
        parts = (
            _select_lanes(builder, factor, list(range(start, start + ACCUMULATOR_LANE_COUNT))) for factor in (a, b)
        )
        sums = builder.fadd(sums, builder.fmul(*parts, flags=_FMA_FLAGS), flags=_FMA_FLAGS)
    builder.store(sums, address, align=4)


@_define_primitive(types.float32)
def sum_lanes(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`sum_lanes(lanes)`: return the sum of the lanes."""
    return _reduce_lanes(builder, value, builder.fadd)


@_define_primitive(types.float32)
def min_lanes(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`min_lanes(lanes)`: return the minimum of the lanes."""
    return _reduce_lanes(builder, value, lambda a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@_define_primitive(_lanes_type)
def select_if_less(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, then: ir.Value, otherwise: ir.Value) -> ir.Value:
    """`select_if_less(a, b, then, otherwise)`: return `then if a < b else otherwise` in each lane."""
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@_define_primitive(_lanes_type)
def sqrt(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`sqrt(lanes)`: return the square root of each lane."""
    signature = ir.FunctionType(_FLOAT_VECTOR, [_FLOAT_VECTOR])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.sqrt.v{LANE_COUNT}f32"), [value]
    )


@_define_primitive(types.uint64)
def compute_less_mask(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """`compute_less_mask(a, b)`: return a 64-bit mask with a bit set for each lane in which a < b."""
    return builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(LANE_COUNT))


@inline_kernel
def pop_lane(bits: np.uint64) -> tuple[int, np.uint64]:
    """Return the index of the lowest set bit of the lane mask `bits`, and the mask without that bit."""
    # mypy sees the intrinsic's definition, which also takes numba's typing context.
    return np.int64(trailing_zeros(bits)), bits & (bits - np.uint64(1))  # type: ignore[call-arg, return-value]


@_define_primitive(_lanes_type)
def _compute_power_of_two(builder: ir.IRBuilder, exponent: ir.Value) -> ir.Value:
    biased = builder.add(builder.fptosi(exponent, _INT_VECTOR), _INT_VECTOR([127] * LANE_COUNT))
    return builder.bitcast(builder.shl(biased, _INT_VECTOR([23] * LANE_COUNT)), _FLOAT_VECTOR)


@_define_primitive(_lanes_type)
def _extract_exponent(builder: ir.IRBuilder, positive: ir.Value) -> ir.Value:
    biased = builder.lshr(builder.bitcast(positive, _INT_VECTOR), _INT_VECTOR([23] * LANE_COUNT))
    return builder.sitofp(builder.sub(biased, _INT_VECTOR([127] * LANE_COUNT)), _FLOAT_VECTOR)


@inline_kernel
def exp(x: Lanes) -> Lanes:
    """Return e^x for x < 88, to 3e-7. Below e^-30 return 0, which keeps slow subnormals out of later products."""
    # Adding and subtracting 1.5 * 2^23 rounds a float32 to an integer n. Then e^x = 2^n e^r with |r| < 0.35.
    n = (x * (1 / math.log(2)) + 12582912.0) - 12582912.0
    r = x - n * math.log(2)
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return select_if_less(-30.0, x, series * _compute_power_of_two(n), 0.0)


@inline_kernel
def log(x: Lanes) -> Lanes:
    """Return the logarithm of x = 2^n m, as n log 2 + 2 atanh((m - 1) / (m + 1)) with 1/sqrt(2) <= m < sqrt(2)."""
    n = _extract_exponent(x * math.sqrt(2))
    m = x * _compute_power_of_two(0 - n)
    z = (m - 1) / (m + 1)
    z_squared = z * z
    return n * math.log(2) + z * (2 + z_squared * (2 / 3 + z_squared * (2 / 5 + z_squared * (2 / 7))))
