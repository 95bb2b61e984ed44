"""Vector values for Numba kernels.

Numba leaves short loops scalar and keeps their sums in memory. A vector is one LLVM value, which LLVM
splits over whatever registers the CPU has. Arithmetic mixes vectors with scalars, as in NumPy.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model
from numpy.typing import DTypeLike, NDArray

from mus4mc.runtime.jit import intrinsic

_CACHE_LINE = 64


def aligned(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    raw = np.zeros(size * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return raw[-raw.ctypes.data % _CACHE_LINE :][: len(raw) - _CACHE_LINE].view(dtype)


def aligned_copy(array: NDArray[Any]) -> NDArray[Any]:
    copy = aligned(array.size, array.dtype)
    copy[:] = array.ravel()
    return copy


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any, vector: Vector) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), context.get_value_type(vector).as_pointer())


def _as_vector(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    empty = context.get_value_type(vector)(ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, given, vector.dtype), cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(cgutils.int32_t, vector.lanes)(None))


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """`array[at : at + lanes]` of a contiguous array, as if flat. `lanes` is a constant."""
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], vector), align=1)

    return vector(array, types.int64, lanes), emit


@intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], vector), align=1)

    return types.void(array, types.int64, vector), emit


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """`value` as float32 in every lane."""
    vector = Vector(types.float32, lanes.literal_value)
    return vector(value, lanes), lambda context, builder, _, args: _as_vector(context, builder, args[0], value, vector)


@intrinsic
def to_floats(_: Any, whole: Any) -> Any:
    vector = Vector(types.float32, whole.lanes)
    return vector(whole), lambda context, builder, _, args: builder.sitofp(args[0], context.get_value_type(vector))


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, added in halves so that every CPU gets the same bits."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, half = args[0], vector.lanes // 2
        while half:
            indexes = ir.VectorType(cgutils.int32_t, half)
            sides = (builder.shuffle_vector(value, value, indexes(list(range(i, i + half)))) for i in (0, half))
            value, half = builder.fadd(*sides), half // 2
        return builder.extract_element(value, cgutils.int32_t(0))

    return vector.dtype(vector), emit


ROUNDER = float(3 << 22)  # adding it leaves a float32's nearest whole number in its low bits


@intrinsic
def pack_pairs(_: Any, first: Any, second: Any) -> Any:
    """Round two float32 vectors to int16, and put a pair in the 32 bits of each lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats, words = args[0].type, ir.VectorType(cgutils.int32_t, first.lanes)
        low, high = (builder.bitcast(builder.fadd(arg, floats(ROUNDER), flags=_FUSE), words) for arg in args)
        return builder.bitcast(builder.or_(builder.and_(low, words(0xFFFF)), builder.shl(high, words(16))), floats)

    return first(first, second), emit


@intrinsic
def unpack(_: Any, pairs: Any) -> Any:
    """The int16 that a vector's lanes hold in pairs, as twice as many lanes of int32."""
    vector = Vector(types.int32, 2 * pairs.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves = builder.bitcast(args[0], ir.VectorType(ir.IntType(16), vector.lanes))
        return builder.sext(halves, context.get_value_type(vector))

    return vector(pairs), emit


@intrinsic
def pair_products(_: Any, pairs: Any, weights: Any) -> Any:
    """Multiply each lane's pair of int16 by the pair of `weights` there, and add the two as int32.

    On x86 it is one instruction, which does twice the products of one for float32.
    """
    lanes = pairs.lanes

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves, wide = (ir.VectorType(ir.IntType(bits), 2 * lanes) for bits in (16, 32))
        products = builder.mul(*(builder.sext(builder.bitcast(arg, halves), wide) for arg in args))
        indexes = (ir.VectorType(cgutils.int32_t, lanes)(list(range(side, 2 * lanes, 2))) for side in (0, 1))
        return builder.add(*(builder.shuffle_vector(products, products, side) for side in indexes))

    return Vector(types.int32, lanes)(pairs, weights), emit


@intrinsic
def clamp(_: Any, vector: Any, limit: Any) -> Any:
    """Keep float32 lanes between -limit and limit. Comparing their bits as integers leaves the multipliers free."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = ir.VectorType(cgutils.int32_t, vector.lanes)
        highest = builder.bitcast(_as_vector(context, builder, args[1], limit, vector), words)
        lowest, bits = builder.or_(highest, words(1 << 31)), builder.bitcast(args[0], words)
        bits = builder.select(builder.icmp_signed("<", bits, highest), bits, highest)
        return builder.bitcast(builder.select(builder.icmp_unsigned("<", bits, lowest), bits, lowest), args[0].type)

    return vector(vector, limit), emit


def _lanewise(operation: Callable[[Any, Any, Any, bool], Any], *operators: Any) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        vector = left if isinstance(left, Vector) else right

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            a, b = (_as_vector(context, builder, args[i], t, vector) for i, t in enumerate((left, right)))
            return operation(builder, a, b, isinstance(vector.dtype, types.Float))

        return vector(left, right), emit

    def for_vectors(left, right):  # type: ignore[no-untyped-def]  # Numba wants the lambda's exact signature
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: apply(left, right)

    for symbol in operators:
        overload(symbol, jit_options={"forceinline": True})(for_vectors)
    return apply


def _unless(comparison: str) -> Callable[[Any, Any, Any, bool], Any]:
    """Keep the left value unless the comparison holds, so that a NaN there is kept."""

    def choose(builder: Any, a: Any, b: Any, floats: bool) -> Any:
        compare = builder.fcmp_ordered if floats else builder.icmp_signed
        return builder.select(compare(comparison, a, b), b, a)

    return choose


_FUSE = ["contract"]
_lanewise(lambda ir, a, b, floats: ir.fadd(a, b, flags=_FUSE) if floats else ir.add(a, b), operator.add, operator.iadd)
_lanewise(lambda ir, a, b, _: ir.fmul(a, b, flags=_FUSE), operator.mul)
_lanewise(lambda ir, a, b, _: ir.fdiv(a, b), operator.truediv)
at_least = _lanewise(_unless("<"))
