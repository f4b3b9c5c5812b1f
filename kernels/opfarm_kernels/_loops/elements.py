"""How each dtype is read and written. Numba has no 16-bit floats, so those are computed as float32."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from opfarm_kernels._loops.compiler import jitable, primitive
from opfarm_kernels._loops.memory import reinterpret
from opfarm_kernels._target import target


class Element(NamedTuple):
    stored: Any  # the NumPy type that a loop loads and stores
    decode: Callable[[Any], Any]  # from that to a number
    encode: Callable[[Any], Any]  # from any number to that

    @property
    def itemsize(self) -> int:
        return int(np.dtype(self.stored).itemsize)


def element(dtype: str) -> Element:
    if dtype == "bool":
        return Element(np.uint8, _is_true, _from_truth)
    if dtype == "bfloat16":
        return Element(np.uint16, _from_bfloat16, _to_bfloat16)
    if dtype == "float16":
        return Element(np.uint16, _extend_float16 if target().converts_float16 else _from_float16, _to_float16)
    scalar = np.dtype(dtype).type
    return Element(scalar, _unchanged, scalar)


@jitable
def _unchanged(value: Any) -> Any:
    return value


@jitable
def _is_true(byte: Any) -> Any:
    return byte != 0


@jitable
def _from_truth(value: Any) -> Any:
    return np.uint8(value != 0)


@jitable
def _from_bfloat16(bits: Any) -> Any:
    return reinterpret(np.float32, np.uint32(np.uint32(bits) << 16))


@jitable
def _to_bfloat16(value: Any) -> Any:
    single = np.float32(value)
    bits = reinterpret(np.int32, single)
    rounded = np.uint16(np.int32(bits + 0x7FFF + (bits >> 16 & 1)) >> 16)
    return rounded if single == single else np.uint16(0x7FC0)


@primitive
def _extend_float16(_: Any, bits: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.fpext(builder.bitcast(values[0], ir.HalfType()), ir.FloatType())

    return types.float32(types.uint16), emit


_REBIAS = (127 - 15) << 23  # between the two formats' exponents, in float32's bits


@jitable
def _from_float16(bits: Any) -> Any:
    magnitude = np.int32(bits & 0x7FFF)
    exponent_shift = np.int32(2 * _REBIAS if magnitude >= 0x7C00 else _REBIAS)
    normal = reinterpret(np.float32, np.int32((magnitude << 13) + exponent_shift))
    value = np.float32(magnitude) * np.float32(2.0**-24) if magnitude < 0x400 else normal
    return -value if bits & 0x8000 else value


@jitable
def _to_float16(value: Any) -> Any:
    single = _round_to_odd(value)
    size = abs(single)
    bits = reinterpret(np.int32, size)
    normal = np.int32(bits - _REBIAS + 0xFFF + (bits >> 13 & 1)) >> 13
    # The last place of 0.5 in float32 is float16's smallest subnormal, so the addition does the rounding.
    subnormal = reinterpret(np.int32, size + np.float32(0.5)) - 0x3F000000
    finite = np.uint16(subnormal) if size < np.float32(2.0**-14) else np.uint16(normal)
    beyond = np.uint16(0x7C00) if size == size else np.uint16(0x7E00)
    sign = np.uint16(reinterpret(np.int32, single) >> 16 & 0x8000)
    return np.uint16(sign | (finite if size < np.float32(65520) else beyond))


@primitive
def _round_to_odd(_: Any, value: Any) -> Any:
    """`value` as a float32 that rounds to the same float16 as `value` itself would."""

    def narrow(double: Any) -> Any:
        # Bits that float32 drops leave a mark in its last place, so that a near tie does not become a tie.
        bits = reinterpret(np.int64, double)
        mark = 0x20000000 if bits & 0x1FFFFFFF else 0
        return np.float32(reinterpret(np.float64, bits & ~0x1FFFFFFF | mark))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if value == types.float64:
            return context.compile_internal(builder, narrow, signature, values)
        # An integer that float32 cannot hold is infinite in float16 either way.
        return context.cast(builder, values[0], value, types.float32)

    return types.float32(value), emit
