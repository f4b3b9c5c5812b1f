"""The values in the cases. Python's own generator draws them, so that a seed means the same with any NumPy."""

import itertools
from collections.abc import Sequence
from functools import cache
from random import Random
from typing import Any

import ml_dtypes
import numpy as np

from opfarm._conform import contract
from opfarm._conform.reference import Array, cast

# A prime, so that a pattern never lines up with a tile, a row or a core's share.
PERIOD = 61

# Neighbours that some dtype cannot tell apart, or that a narrower one wraps together.
_INTEGERS = (0, 1, -1, 127, -128, 255, 256, 257, 2048, 2049, 65535, 2**24, 2**24 + 1, 2**32, 2**53, 2**53 + 1)
_REALS = (-0.0, 0.1, 0.5, np.inf, -np.inf, np.nan)
_COMPLEX = (1j, 1 + 1j, 1 - 1j, complex(1, np.nan))


def array(values: Any, dtype: str) -> Array:
    if dtype in contract.FLOATING:
        return cast(np.array(values, np.float64), contract.dtype(dtype))
    return np.array(values, dtype)


def small(random: Random, dtype: str) -> Array:
    """A pattern on which every arithmetic agrees."""
    return array([random.randrange(2 if dtype == "bool" else 3) for _ in range(PERIOD)], dtype)


@cache
def edges(dtype: str) -> Array:
    """Callers share the array, and must not change it."""
    if dtype == "bool":
        return array([False, True], dtype)
    if dtype in contract.COMPLEX:
        return array([*_INTEGERS, *_REALS, *_COMPLEX], dtype)
    if dtype in contract.FLOATING:
        limits = ml_dtypes.finfo(contract.dtype(dtype))
        top, tiny, step = float(limits.max), float(limits.tiny), float(limits.eps)
        return array([*_INTEGERS, *_REALS, top, -top, tiny, tiny * step, 1 + step], dtype)
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    return array(sorted({low, high - 1, high, *(n for n in _INTEGERS if low <= n <= high)}), dtype)


def crossed(a: Array, b: Array) -> tuple[Array, Array]:
    """Every element of one beside every element of the other."""
    return np.repeat(a, b.size), np.tile(b, a.size)


def beyond_doubt_in_float64(a: Array, b: Array) -> Array:
    """The pairs that compare alike with a relative tolerance of 1e-9 and with none."""
    x, y = cast(a, np.float64), cast(b, np.float64)
    with np.errstate(all="ignore"):
        near = (x != y) & (np.abs(x - y) <= 1e-8 * np.maximum(np.abs(x), np.abs(y)))
        return np.asarray(~(near | np.isinf(x) | np.isinf(y)))


def around_the_bound(dtype: str) -> tuple[Array, Array]:
    """Pairs on and beside the bound of rtol 0.25 and atol 2, in small numbers that every dtype holds exactly."""
    signs: Sequence[int] = (1,) if dtype == "uint8" else (1, -1)
    pairs = [
        (sign * (other + side * (2 + other // 4 + past)), sign * other)
        for other, past, side, sign in itertools.product((0, 8, 40), (-1, 0, 1), signs, signs)
    ]
    return array([pair[0] for pair in pairs], dtype), array([pair[1] for pair in pairs], dtype)


def with_a_bit_flipped(values: Array, index: int) -> Array:
    changed = values.copy()
    changed.view(f"u{values.itemsize}")[index] ^= 1
    return changed
