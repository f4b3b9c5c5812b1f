"""The operators' contract, computed slowly and plainly. It shares nothing with the server or the kernels."""

import math
import operator
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

Array = np.ndarray[Any, Any]
Predicate = Callable[[Array, Array], Any]

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


def cast(value: Any, dtype: Any) -> Array:
    """Integers wrap, floats round to nearest even, bfloat16 goes through float32, and any non-zero bool is 1."""
    array, dtype = np.asarray(value), np.dtype(dtype)
    if array.dtype == np.bool_:
        array = np.asarray(array.view(np.uint8) != 0)
    with np.errstate(all="ignore"):
        if array.dtype in (BFLOAT16, np.float16) or dtype == BFLOAT16:
            array = array.astype(np.float32)
        elif dtype == np.float16:
            array = array.astype(np.float64)  # from which NumPy rounds once
        return np.asarray(array.astype(dtype))


def relate(predicate: Predicate, a: Array, b: Array, common: Any) -> Array:
    a, b = cast(a, common), cast(b, common)
    if a.dtype == BFLOAT16:
        a, b = cast(a, np.float32), cast(b, np.float32)
    with np.errstate(all="ignore"):
        return cast(predicate(a, b), bool)  # NumPy 1.24.0 gives the byte 254 for some comparisons of bools.


def all_equal(a: Array, b: Array, common: Any) -> bool:
    return a.shape == b.shape and bool(relate(operator.eq, a, b, common).all())


def isclose(a: Array, b: Array, rtol: float, atol: float, equal_nan: bool) -> Array:
    a, b = np.broadcast_arrays(a, b)
    if a.dtype.kind in "biu":
        pairs = zip(cast(a, a.dtype).ravel().tolist(), cast(b, b.dtype).ravel().tolist(), strict=True)
        # Python subtracts integers, and compares them with floats, exactly.
        close = [x == y or abs(x - y) <= float(atol) + float(rtol) * math.fabs(y) for x, y in pairs]
        return np.array(close, dtype=bool).reshape(a.shape)

    real: Any = np.float64 if a.dtype == np.float64 else np.float32
    x, y = cast(a, real), cast(b, real)
    with np.errstate(all="ignore"):
        difference = np.abs(x - y)
        within = np.isfinite(difference) & (difference <= real(atol) + real(rtol) * np.abs(y))
        return np.asarray((x == y) | within | (np.isnan(x) & np.isnan(y) & bool(equal_nan)))


def same_bits(a: Array, b: Array) -> bool:
    return a.shape == b.shape and a.tobytes() == b.tobytes()
