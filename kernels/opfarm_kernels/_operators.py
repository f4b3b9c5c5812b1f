"""The operators, each as a predicate and the dtype that it works in."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from opfarm_kernels._launch import Stop, launch


def compare(
    relation: str, a: NDArray[Any], b: NDArray[Any], out: NDArray[Any], common: np.dtype[Any], stop: Stop | None = None
) -> None:
    """Cast `a` and `b` to `common`, and store in `out` 1 where `relation` ("eq") holds and 0 elsewhere.

    Integers wrap and floats round to nearest even. Casts to bfloat16 go through float32.
    """
    launch(relation, common, a, b, out, stop)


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
    # Two different integers are at least 1 apart, so a bound that stays below 1 leaves only equality.
    if dtype.kind in "biu" and atol + rtol * 2.0 ** (8 * dtype.itemsize - (dtype.kind != "u")) < 1:
        launch("eq", dtype, a, b, out, stop)
    else:
        launch("isclose", dtype, a, b, out, stop, rtol, atol, equal_nan)


def same_bits(a: NDArray[Any], b: NDArray[Any], stop: Stop | None = None) -> bool:
    """Whether two arrays of one shape and dtype hold the same bits. Every thread stops at the first difference."""
    return launch("same_bits", a.dtype, a, b, None, stop)
