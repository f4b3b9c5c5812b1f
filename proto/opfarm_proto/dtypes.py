"""The dtypes that tensors may have. On the wire each goes by NumPy's name for it."""

from functools import cache, lru_cache
from typing import Any, cast

import numpy as np

from opfarm_proto.errors import InvalidArgument

DType = np.dtype[Any]

# NumPy has these only through ml_dtypes.
EXTENSIONS = ("bfloat16", "float8_e4m3fn", "float8_e5m2")
NAMES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", *EXTENSIONS, "float32", "float64", "complex64", "complex128"),
)


@cache
def by_name(name: str) -> DType:
    if name not in NAMES:
        raise InvalidArgument(f"unknown dtype {name[:40]!r}; the dtypes are {', '.join(NAMES)}")
    if name in EXTENSIONS:
        import ml_dtypes  # It can take longer to import than all else together.

        return cast(DType, np.dtype(getattr(ml_dtypes, name)))
    return np.dtype(name)


@lru_cache(maxsize=64)
def name_of(dtype: DType) -> str:
    """The wire name of a dtype of either byte order. `dtype.name` alone costs microseconds."""
    return by_name(dtype.name).name


def native(dtype: DType) -> DType:
    """The same dtype in this machine's byte order, which is the wire's on every platform that Numba supports."""
    return by_name(name_of(dtype))
