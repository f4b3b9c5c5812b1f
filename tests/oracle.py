"""The operators' contract, computed slowly and plainly. It shares nothing with the product."""

import math

import ml_dtypes
import numpy as np

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


def cast(array, dtype):
    """Integers wrap, floats round to nearest even, bfloat16 goes through float32, and any non-zero bool is 1."""
    array, dtype = np.asarray(array), np.dtype(dtype)
    if array.dtype == np.bool_:
        array = np.asarray(array.view(np.uint8) != 0)
    with np.errstate(all="ignore"):
        if array.dtype in (BFLOAT16, np.float16) or dtype == BFLOAT16:
            array = array.astype(np.float32)
        elif dtype == np.float16:
            array = array.astype(np.float64)  # from which NumPy rounds once
        return array.astype(dtype)


def equal(a, b, common):
    a, b = cast(a, common), cast(b, common)
    if a.dtype == BFLOAT16:
        a, b = cast(a, np.float32), cast(b, np.float32)
    with np.errstate(all="ignore"):
        return np.asarray(a == b)


def isclose(a, b, rtol, atol, equal_nan):
    a, b = np.broadcast_arrays(a, b)
    if a.dtype.kind in "biu":
        pairs = zip(cast(a, a.dtype).ravel().tolist(), cast(b, b.dtype).ravel().tolist(), strict=True)
        # Python subtracts integers, and compares them with floats, exactly.
        close = [x == y or abs(x - y) <= float(atol) + float(rtol) * math.fabs(y) for x, y in pairs]
        return np.array(close, dtype=bool).reshape(a.shape)

    real = np.float64 if a.dtype == np.float64 else np.float32
    x, y = cast(a, real), cast(b, real)
    with np.errstate(all="ignore"):
        difference = np.abs(x - y)
        within = np.isfinite(difference) & (difference <= real(atol) + real(rtol) * np.abs(y))
        return np.asarray((x == y) | within | (np.isnan(x) & np.isnan(y) & bool(equal_nan)))


def same_bits(a, b):
    return a.shape == b.shape and a.tobytes() == b.tobytes()
