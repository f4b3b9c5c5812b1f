"""The operators, each as a predicate and the dtype that it works in."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opfarm_kernels._launch import Stop, launch

_WORTH_A_SEARCH = 1 << 20  # elements
# These have no loops of their own: each is another relation with the operands exchanged.
_MIRRORED = {"gt": "lt", "ge": "le"}


def compare(
    relation: str, a: NDArray[Any], b: NDArray[Any], out: NDArray[Any], common: np.dtype[Any], stop: Stop | None = None
) -> None:
    """Cast `a` and `b` to `common`, and store in `out` 1 where `relation` holds and 0 elsewhere.

    The relations are "eq" and "ne", and for real dtypes "lt", "le", "gt" and "ge".
    Integers wrap and floats round to nearest even. Casts to bfloat16 go through float32.
    """
    if relation in _MIRRORED:
        relation, a, b = _MIRRORED[relation], b, a
    launch(relation, common, a, b, out, stop)


def all_equal(a: NDArray[Any], b: NDArray[Any], common: np.dtype[Any], stop: Stop | None = None) -> bool:
    """Whether "eq" holds throughout two arrays of one shape. Every thread stops at the first difference."""
    if common.kind in "iu" and a.dtype == b.dtype == common:
        return same_bits(a, b, stop)
    return launch("all_equal", common, a, b, None, stop)


def isclose(
    a: NDArray[Any],
    b: NDArray[Any],
    rtol: float,
    atol: float,
    equal_nan: bool,
    out: NDArray[Any],
    stop: Stop | None = None,
) -> None:
    """Store in `out` whether a == b, or |a - b| is finite and at most atol + rtol * |b|. The inputs share a dtype."""
    dtype = a.dtype
    integral = dtype.kind in "biu"
    # Two different integers are at least 1 apart, so a bound that stays below 1 leaves only equality.
    if integral and atol + rtol * 2.0 ** (8 * dtype.itemsize - (dtype.kind != "u")) < 1:
        launch("eq", dtype, a, b, out, stop)
    elif dtype.kind in "iu" and out.size >= _WORTH_A_SEARCH and (single := _float32_rtol(dtype, rtol, atol)):
        launch("isclose_in_float32", dtype, a, b, out, stop, single, atol)
    else:
        launch("isclose_or_nan" if equal_nan and not integral else "isclose", dtype, a, b, out, stop, rtol, atol)


@lru_cache(maxsize=64)
def _float32_rtol(dtype: np.dtype[Any], rtol: float, atol: float) -> float | None:
    """An rtol with which float32, at twice the speed, decides every pair of these integers as float64 does."""
    if dtype.itemsize > 2:
        return None
    sizes = np.arange(max(-np.iinfo(dtype).min, np.iinfo(dtype).max) + 1, dtype=np.float32)
    with np.errstate(all="ignore"):
        allowed = np.floor(atol + rtol * sizes.astype(np.float64))
        nearest = np.float32(rtol)
        for single in (nearest, np.nextafter(nearest, np.float32(np.inf)), np.nextafter(nearest, np.float32(0))):
            if np.array_equal(np.floor(np.float32(atol) + single * sizes), allowed):
                return float(single)
    return None


def same_bits(a: NDArray[Any], b: NDArray[Any], stop: Stop | None = None) -> bool:
    """Whether two arrays of one shape and dtype hold the same bits. Every thread stops at the first difference."""
    return launch("same_bits", a.dtype, a, b, None, stop)
