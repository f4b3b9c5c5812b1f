"""Sends a large element-wise call in pieces, so that sending, computing and receiving overlap.

The server offers this only where no piece could give another answer than the whole, and never for a card, whose
kernel has to be tested on the caller's own shapes.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from opfarm import _arrays
from opfarm._arrays import Array
from opfarm._handles import Tensor, transposed
from opfarm._link import Turn
from opfarm_proto.layout import MAX_RANK, Shape
from opfarm_proto.wire import CHUNK_BYTES, MESSAGE_BYTES

Index = tuple[slice, ...]


def whole_shape(values: Sequence[Any]) -> Shape | None:
    """The result's shape, if the call is worth cutting and can be cut. The server explains any that cannot."""
    arrays = [value for value in values if type(value) is np.ndarray]
    if sum(array.nbytes for array in arrays) <= MESSAGE_BYTES and all(array.size <= CHUNK_BYTES for array in arrays):
        return None
    shapes = [value.shape for value in values if isinstance(value, np.ndarray | Tensor)]
    try:
        shape = np.broadcast_shapes(*shapes) if max(map(len, shapes)) <= MAX_RANK else ()
    except ValueError:
        return None
    return shape if any(is_streamed(array, shape) for array in arrays) else None


def is_streamed(array: Array, shape: Shape) -> bool:
    """Whether each piece needs other elements of it. A broadcast array is sent once instead."""
    return _arrays.stored(array)[0].size == math.prod(shape) > 0


def send(turn: Turn, values: Sequence[Any], shape: Shape, parameter: int, request: Callable[[list[Any]], Any]) -> None:
    """`request` adds the Request for some values to the turn. Large arrays among `values` are all streamed."""
    streamed = [value for value in values if type(value) is np.ndarray and is_streamed(value, shape)]
    # All is cut in the order in which the first of them lies in memory.
    strides = np.broadcast_to(streamed[0], shape).strides
    axes = sorted(range(len(shape)), key=lambda axis: -abs(strides[axis]) if shape[axis] > 1 else -math.inf)
    result = _arrays.empty(tuple(shape[axis] for axis in axes), np.dtype(bool))
    values = [_transposed(value, axes) for value in values]
    step = min(MESSAGE_BYTES // sum(array.itemsize for array in streamed), CHUNK_BYTES)
    indices = list(_cuts(result.shape, step))
    assert turn.call
    turn.call.gather(parameter, result.transpose(np.argsort(axes)), [result[index] for index in indices])
    for part, index in enumerate(indices):
        if part:
            if turn.is_refused:
                return
            turn.flush()
        request([_cut(value, index) for value in values])
        turn.last.part, turn.last.quiet, turn.last.patient = part, False, part < len(indices) - 1


def _cuts(shape: Shape, step: int) -> Iterator[Index]:
    """Boxes of even sizes, of `step` elements at most, that follow one another in row-major order."""
    rows = step // math.prod(shape[1:])
    if not rows:
        for row in range(shape[0]):
            yield from ((slice(row, row + 1), *rest) for rest in _cuts(shape[1:], step))
        return
    rows = -(-shape[0] // -(-shape[0] // rows))
    yield from ((slice(start, min(start + rows, shape[0])),) for start in range(0, shape[0], rows))


def _transposed(value: Any, axes: list[int]) -> Any:
    """Rank 0 is kept, since it bears on promotion."""
    if not isinstance(value, np.ndarray | Tensor) or not value.shape:
        return value
    missing = len(axes) - len(value.shape)
    shape = (1,) * missing + value.shape
    if isinstance(value, np.ndarray):
        return transposed(value.reshape(shape), axes)
    return transposed(value.as_strided(shape, (0,) * missing + value.strides, value.offset), axes)


def _cut(value: Any, index: Index) -> Any:
    if not isinstance(value, np.ndarray | Tensor) or not value.shape:
        return value
    index = tuple(slice(0, 1) if length == 1 else cut for cut, length in zip(index, value.shape, strict=False))
    if isinstance(value, np.ndarray):
        return value[index]
    shape = (*(cut.stop - cut.start for cut in index), *value.shape[len(index) :])
    offset = sum(cut.start * stride for cut, stride in zip(index, value.strides, strict=False))
    return value.as_strided(shape, value.strides, value.offset + offset)
