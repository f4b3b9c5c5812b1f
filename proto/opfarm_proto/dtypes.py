"""The dtypes that tensors may have. On the wire each goes by NumPy's name for it."""

from typing import Any

import ml_dtypes
import numpy as np

from opfarm_proto.errors import InvalidArgument

DType = np.dtype[Any]

DTYPES: dict[str, DType] = {
    name: np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)
    for name in (
        *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
        *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
    )
}
_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def by_name(name: str) -> DType:
    if name not in DTYPES:
        raise InvalidArgument(f"unknown dtype {name[:40]!r}; the dtypes are {', '.join(DTYPES)}")
    return DTYPES[name]


def name_of(dtype: DType) -> str:
    """The wire name of a dtype of either byte order. `dtype.name` alone costs microseconds."""
    return _NAMES.get(dtype) or _NAMES[by_name(dtype.name)]


def native(dtype: DType) -> DType:
    """The same dtype in this machine's byte order, which is the wire's on every platform that Numba supports."""
    return DTYPES[name_of(dtype)]
