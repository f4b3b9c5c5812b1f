"""The arithmetic on one output element and its golden. Nothing here branches, so that loops over it vectorise.

A value is two floats: a real and 0, the parts of a complex number, or a 64-bit integer rounded and what that lost.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types

from opfarm_kernels._loops.compiler import jitable, primitive
from opfarm_kernels._loops.memory import load, record_reader, reinterpret
from opfarm_kernels._survey_records import Setup

setup_at = record_reader(Setup)


class Pairs(NamedTuple):
    real: Any  # the NumPy type of the arithmetic
    whole: Any  # the signed integer of that width
    limits: Callable[..., Any]  # (setup) -> what `judge` needs of it, read once
    values: Callable[..., Any]  # (a, g, i) -> a0, a1, g0, g1, whether all are finite
    measure: Callable[..., Any]  # (a, g, i, trusting) -> |a - g|, |g|, finite; unless trusting, zeros if not finite
    ratio: Callable[..., Any]  # (|a - g|, |g|) -> the term of MERE and MARE
    exceeds: Callable[..., Any]  # (limits, |a - g|, |g|) -> whether a finite pair is a mismatch
    clashes: Callable[..., Any]  # (limits, a, g, i) -> whether this is a mismatch with a NaN or an infinity


def pairs(a_dtype: str, g_dtype: str) -> Pairs:
    """Both dtypes are one float or complex dtype, or else each is int64, uint64 or float64."""
    real, whole = (np.float32, np.int32) if a_dtype in ("float32", "complex64") else (np.float64, np.int64)
    read_a, read_g = _reader(a_dtype, real), _reader(g_dtype, real)
    is_complex, is_split = "complex" in a_dtype, "int" in a_dtype + g_dtype
    largest, zero, tiny = np.finfo(real).max, real(0), real(1e-7)

    @jitable
    def limits(setup: Any) -> Any:
        by_ratio = setup.ratio_limit > 0
        # What is below the ratio's limit is at most the number before it.
        slack = (
            reinterpret(real, whole(reinterpret(whole, real(setup.ratio_limit)) - 1)) if by_ratio else real(setup.atol)
        )
        return real(setup.rtol), slack, by_ratio, setup.overflow, setup.equal_nan != 0

    @jitable
    def values(a: int, g: int, i: int) -> Any:
        (a0, a1), (g0, g1) = read_a(a, i), read_g(g, i)
        return a0, a1, g0, g1, (abs(a0) <= largest) & (abs(a1) <= largest) & (abs(g0) <= largest) & (abs(g1) <= largest)

    @jitable
    def measure(a: int, g: int, i: int, trusting: bool) -> Any:
        a0, a1, g0, g1, finite = values(a, g, i)
        finite |= trusting
        if is_complex:
            error, size = abs(real(_modulus(a0 - g0, a1 - g1))), min(real(_modulus(g0, g1)), largest)
        elif is_split:
            error, size = abs((a0 - g0) + (a1 - g1)), abs(g0)
        else:
            error, size = abs(a0 - g0), abs(g0)
        return (error if finite else zero), (size if finite else zero), finite

    @jitable
    def ratio(error: Any, size: Any) -> Any:
        return error / (size + tiny)

    @jitable
    def exceeds(limits: Any, error: Any, size: Any) -> Any:
        rtol, slack, by_ratio, _, _ = limits
        term = ratio(error, size)
        # A difference that overflows is never within a bound that does so too.
        return (term if by_ratio else error) > lesser(slack + rtol * size, largest)

    @jitable
    def clashes(limits: Any, a: int, g: int, i: int) -> Any:
        _, _, _, overflow, equal_nan = limits
        a0, a1, g0, g1, finite = values(a, g, i)
        same = (a0 == g0) & (a1 == g1)
        both_nan = ((a0 != a0) | (a1 != a1)) & ((g0 != g0) | (g1 != g1))
        rounds_to_it = (overflow > 0) & (((a0 > largest) & (g0 >= overflow)) | ((a0 < -largest) & (g0 <= -overflow)))
        return not (finite | same | (equal_nan & both_nan) | rounds_to_it)

    return Pairs(real, whole, limits, values, measure, ratio, exceeds, clashes)


@jitable
def lesser(x: Any, y: Any) -> Any:
    """`y` if `x` is NaN. It is one instruction, which Python's `min` of floats is not."""
    return x if x < y else y


def _reader(dtype: str, real: Any) -> Callable[[int, int], Any]:
    if "complex" in dtype:
        return jitable(lambda line, i: (load(real, line, 2 * i), load(real, line, 2 * i + 1)))
    if "float" in dtype:
        return jitable(lambda line, i: (load(real, line, i), real(0)))
    integer = np.dtype(dtype).type
    low_bits = integer(0x7FF)

    @jitable
    def split(line: int, i: int) -> Any:
        value = load(integer, line, i)
        # Without its low bits the value fits a float64, so each step of the remainder is exact.
        rounded, low = np.float64(value), value & low_bits
        return rounded, (np.float64(value - low) - rounded) + np.float64(low)

    return split


@primitive
def _root(_: Any, value: Any) -> Any:
    """Older releases of Numba leave `math.sqrt` to the C library."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.call(builder.module.declare_intrinsic("llvm.sqrt", [values[0].type]), values)

    return types.float64(types.float64), emit


@jitable
def _modulus(x: Any, y: Any) -> Any:
    """A loop cannot call the C library's hypot. Scaling by a power of two keeps the squares in range."""
    larger = max(abs(np.float64(x)), abs(np.float64(y)))
    scale = 2.0**-600 if larger > 2.0**500 else 2.0**600 if larger < 2.0**-500 else 1.0
    return _root((x * scale) * (x * scale) + (y * scale) * (y * scale)) / scale
