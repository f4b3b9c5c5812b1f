"""From what users pass as a tensor to NumPy arrays, and from those to chunks."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from opfarm_proto import dtypes
from opfarm_proto.dtypes import DType
from opfarm_proto.errors import InvalidArgument, QuotaExceeded
from opfarm_proto.layout import Layout, Shape, dense
from opfarm_proto.wire import MESSAGE_BYTES

Array = np.ndarray[Any, Any]

_STRIP = 128  # Columns of a transposed array whose memory stays in the cache together.


def as_dtype(dtype: Any) -> DType:
    """The dtype that a name, a NumPy dtype or a PyTorch dtype means."""
    name = str(dtype).removeprefix("torch.")
    if name in dtypes.NAMES or isinstance(dtype, str) or dtype is None:
        return dtypes.by_name(name)  # Not NumPy's aliases: its "float" is float64, and CANN's is float32.
    with contextlib.suppress(TypeError, ValueError):
        name = np.dtype(dtype).name
    return dtypes.by_name(name)


def is_literal(value: object) -> bool:
    """Whether this is a Python number or nested list, which has no dtype of its own."""
    return isinstance(value, int | float | complex | list | tuple) and not isinstance(value, np.generic)


def as_array(value: Any) -> Array:
    """The value with its own dtype. An array or PyTorch tensor is not copied."""
    if type(value) is np.ndarray:
        array = value
    elif (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        array = _from_torch(torch, value)
    elif (masked := sys.modules.get("numpy.ma")) and masked.is_masked(value):
        raise InvalidArgument("a masked array would lose its mask; pass array.filled(value) or array.data")
    elif is_literal(value) or hasattr(value, "__array__"):
        array = _from_literal(value)
        if is_literal(value) and _has_huge_integers(array):
            raise InvalidArgument("no 64-bit dtype holds every integer given; write them as floats if they may round")
    else:
        raise InvalidArgument(f"a {type(value).__name__} is not a tensor, an array, a number or a nested list")
    dtypes.name_of(array.dtype)
    return array


def beside(literal: Any, dtype: DType) -> Array:
    """A number or list in the other operand's dtype, or in its own where that would change more than its rounding."""
    if (cast := fitted(literal, dtype)) is not None:
        return cast
    if dtype.kind not in "biu" and _has_huge_integers(_from_literal(literal)):
        return _from_literal(literal, np.float64)
    return as_array(literal)


def fitted(literal: Any, dtype: DType) -> Array | None:
    """A number or list in `dtype`, or None if that would change more than its rounding."""
    array = _from_literal(literal)
    if _has_huge_integers(array):
        if dtype.kind in "biu":
            return None
        array = _from_literal(literal, np.float64)
    dtypes.name_of(array.dtype)
    if array.dtype.kind == "c" and dtype.kind != "c":
        return None
    with np.errstate(all="ignore"):
        cast = array.astype(dtype)
    if dtype.kind in "biu":
        # Against Python's own numbers, since a list that mixes kinds has already been rounded to float64.
        exact = np.array(literal, object)
        if array.dtype.kind == "f" and dtype.itemsize == 8:
            with contextlib.suppress(OverflowError, ValueError):
                cast = exact.astype(dtype)
        fits = cast.tolist() == exact.tolist()
    else:
        back = cast.astype(np.complex128)
        fits = all(
            np.array_equal(np.isinf(part(back)), np.isinf(part(array)))
            and np.array_equal(part(back) == 0, part(array) == 0)
            for part in (np.real, np.imag)
        )
    return cast if fits else None


def castable(value: Any, dtype: DType) -> Array:
    """The value as an array that a cast to `dtype` may round, but will not wrap, truncate or make real."""
    array = beside(value, dtype) if is_literal(value) else as_array(value)
    if array.dtype.kind == "c" and dtype.kind != "c":
        raise InvalidArgument(f"casting {array.dtype} to {dtype} would drop the imaginary part")
    if dtype.kind not in "biu" or np.can_cast(array.dtype, dtype):
        return array
    for piece in chunks(array, dtypes.native(array.dtype)):
        with np.errstate(all="ignore"):
            cast = piece.astype(dtype)
            changed = (cast.astype(piece.dtype) != piece) | ((cast < 0) != (piece < 0))
        if changed.any():
            raise InvalidArgument(
                f"{dtype} cannot hold {piece[changed][0]}; if it should wrap or be truncated, use astype first"
            )
    return array


def empty(shape: Shape, dtype: DType) -> Array:
    try:
        return np.empty(shape, dtype)
    except MemoryError as error:
        raise QuotaExceeded(f"the result does not fit this process's memory: {error}") from None


def stored(array: Array) -> tuple[Array, Layout | None]:
    """The elements to send, and the view of them that gives the array, if they are not simply its own.

    A broadcast is not expanded, and a transposed array goes in the order in which it lies in memory.
    """
    if array.flags.c_contiguous:
        return array, None
    axes = [axis for axis, stride in enumerate(array.strides) if stride and array.shape[axis] > 1]
    core = array[(*(slice(None) if axis in axes else 0 for axis in range(array.ndim)), ...)]
    order = sorted(range(len(axes)), key=lambda place: -abs(core.strides[place]))
    core = core.transpose(order)
    strides = dict(zip((axes[place] for place in order), dense(core.shape).strides, strict=True))
    layout = Layout(array.shape, tuple(strides.get(axis, 0) for axis in range(array.ndim)), 0)
    return (array, None) if layout.is_contiguous else (core, layout)


def chunks(array: Array, dtype: DType) -> Iterator[Array]:
    """The array's elements as `dtype`, in row-major order, each chunk enough for a message. There is at least one."""
    step = MESSAGE_BYTES // dtype.itemsize
    if array.size <= step and _is_crossed(array):
        piece = np.empty(array.shape, dtype)
        with np.errstate(all="ignore"):
            for start in range(0, array.shape[-1], _STRIP):
                piece[..., start : start + _STRIP] = array[..., start : start + _STRIP]
        yield piece
        return
    if array.size <= step:
        with np.errstate(all="ignore"):
            piece = array.astype(dtype, copy=False)
        yield piece
        return
    if array.flags.c_contiguous:
        array = array.reshape(-1)
    rows = step // (array.size // len(array))
    for start in range(0, len(array), rows or 1):
        yield from chunks(array[start : start + rows] if rows else array[start], dtype)


def _is_crossed(array: Array) -> bool:
    """Whether it has many long rows, each of which would touch a new cache line for every element."""
    return array.ndim > 1 and min(array.shape[-2:]) > 1 and array.shape[-1] > 8 * _STRIP and array.strides[-1] >= 64


def _from_literal(value: Any, dtype: Any = None) -> Array:
    try:
        array = np.asarray(value, dtype)
    except (ValueError, TypeError, OverflowError, RuntimeError) as error:
        raise InvalidArgument(f"this {type(value).__name__} does not make an array: {error}") from None
    # NumPy rounds a list of integers to float64 when some of them are past int64.
    if dtype is None and is_literal(value) and array.dtype == np.float64 and array.max(initial=0) >= 2.0**63:
        exact = np.array(value, object)
        if all(isinstance(number, int | np.integer) for number in exact.flat):
            return exact if array.min() < 0 else exact.astype(np.uint64)
    return array


def _has_huge_integers(array: Array) -> bool:
    """Whether it holds only numbers, for which NumPy found no dtype."""
    return array.dtype == object and all(isinstance(number, int | float | complex | np.number) for number in array.flat)


def _from_torch(torch: Any, tensor: Any) -> Array:
    if tensor.device.type != "cpu":
        raise InvalidArgument(f"a PyTorch tensor must be on the CPU, not on {tensor.device}; call .cpu() first")
    try:
        tensor = tensor.detach().resolve_conj().resolve_neg()
        if (name := str(tensor.dtype).removeprefix("torch.")) in dtypes.EXTENSIONS:
            bits = tensor.view(torch.int16 if tensor.element_size() == 2 else torch.int8)
            return np.asarray(bits.numpy()).view(dtypes.by_name(name))
        return np.asarray(tensor.numpy())
    except (TypeError, RuntimeError) as error:
        raise InvalidArgument(f"this PyTorch tensor does not make an array: {error}") from None
