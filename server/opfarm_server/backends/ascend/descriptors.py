"""An operator's arguments as CANN takes them, kept alive until its executor has gone."""

import ctypes
import functools
from typing import Any

import numpy as np

from opfarm_proto.errors import INNER
from opfarm_proto.layout import Layout
from opfarm_server.backends.ascend.binding import Cann
from opfarm_server.backends.ascend.signatures import Acl, dtype_code

# Convolution-like operators insist on these, and torch_npu gives them to every operator.
_FORMATS_BY_RANK = {3: Acl.FORMAT_NCL, 4: Acl.FORMAT_NCHW, 5: Acl.FORMAT_NCDHW}
_ARRAYS: dict[str, tuple[str, Any]] = {
    "int_array": ("IntArray", ctypes.c_int64),
    "float_array": ("FloatArray", ctypes.c_float),
    "bool_array": ("BoolArray", ctypes.c_bool),
}


class Descriptors:
    def __init__(self, cann: Cann, formats_by_rank: bool) -> None:
        self._cann = cann
        self._formats = _FORMATS_BY_RANK if formats_by_rank else {}
        self._owned: dict[int, str] = {}  # Each one's C type, less the leading acl.

    def tensor(self, dtype: str, base: int | None, layout: Layout, length: int) -> int:
        rank = len(layout.shape)
        dimensions = (_int64s(layout.shape), rank, _code(dtype), _int64s(layout.strides), layout.offset)
        storage = (self._formats.get(rank, Acl.FORMAT_ND), _int64s((length,)), 1, base)
        return self._own("Tensor", self._cann.aclCreateTensor(*dimensions, *storage))

    def tensor_list(self, members: list[int | None]) -> int:
        return self._list("TensorList", members)

    def other(self, kind: str, value: Any) -> Any:
        """For a kind that holds no tensor. The caller keeps the result for as long as CANN may look at it."""
        if kind == "scalar":
            return self._scalar(value)
        if kind == "scalar_list":
            return self._list("ScalarList", [self._scalar(member) for member in value])
        if kind in _ARRAYS:
            return self._collection(*_ARRAYS[kind], value)
        if kind == "string":  # A buffer of its own, since a char* may be written to.
            return ctypes.create_string_buffer(value.encode())
        return _code(value.name) if kind == "dtype" else value

    def destroy(self) -> None:
        while self._owned:
            descriptor, name = self._owned.popitem()
            getattr(self._cann, f"aclDestroy{name}")(descriptor)

    def _scalar(self, value: np.generic) -> int:
        return self._own("Scalar", self._cann.aclCreateScalar(np.asarray(value).tobytes(), _code(value.dtype.name)))

    def _list(self, name: str, members: list[Any]) -> int:
        descriptor = self._collection(name, ctypes.c_void_p, members)
        for member in filter(None, members):  # The list now owns them.
            del self._owned[member]
        return descriptor

    def _collection(self, name: str, ctype: Any, members: Any) -> int:
        return self._own(name, getattr(self._cann, f"aclCreate{name}")((ctype * len(members))(*members), len(members)))

    def _own(self, name: str, descriptor: int | None) -> int:
        if not descriptor:
            raise self._cann.error(f"aclCreate{name}", INNER)
        self._owned[descriptor] = name
        return descriptor


_code = functools.cache(lambda dtype: int(dtype_code(dtype)))


@functools.lru_cache(maxsize=1024)
def _int64s(values: tuple[int, ...]) -> Any:
    """CANN copies what it is given, so these can be shared."""
    return (ctypes.c_int64 * len(values))(*values) if values else None
