"""Which elements of a buffer a tensor names. `dense` and `strided` validate; nothing after them checks again."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from opfarm_proto.errors import InvalidArgument, OperatorError

MAX_RANK = 32
# Times the widest element, every size and stride then fits a signed 64-bit byte count.
MAX_ELEMENTS = 2**58
_REMEMBERED = 1024  # Callers name the same few layouts over and over.

Shape = tuple[int, ...]


class Layout(NamedTuple):
    """Shape, strides and offset, in elements."""

    shape: Shape
    strides: Shape
    offset: int

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> int:
        """The elements from the first named to the last, gaps included."""
        if 0 in self.shape:
            return 0
        return 1 + sum((length - 1) * stride for length, stride in zip(self.shape, self.strides, strict=True))

    def merged(self) -> "Layout":
        """The same elements in the same order, in as few dimensions as can be."""
        shape: list[int] = []
        strides: list[int] = []
        for length, stride in zip(self.shape, self.strides, strict=True):
            if length == 1:
                continue
            if shape and strides[-1] == length * stride:
                shape[-1], strides[-1] = shape[-1] * length, stride
            else:
                shape.append(length)
                strides.append(stride)
        return Layout(tuple(shape), tuple(strides), self.offset)

    @property
    def is_contiguous(self) -> bool:
        return 0 in self.shape or self.merged().strides in ((), (1,))

    def boxes(self, start: int, stop: int) -> Iterator["Layout"]:
        """Views that hold, in turn, the elements from `start` to `stop` in row-major order."""
        if start == stop:
            return
        if stop - start == self.size:
            yield self
            return
        shape, strides, offset = self.merged()
        row = math.prod(shape[1:])
        while start < stop:
            index, within = divmod(start, row)
            first = offset + index * strides[0]
            if within == 0 and (rows := (stop - start) // row):
                yield Layout((rows, *shape[1:]), strides, first)
                start += rows * row
            else:
                end = min(row, within + stop - start)
                yield from Layout(shape[1:], strides[1:], first).boxes(within, end)
                start += end - within


@lru_cache(maxsize=_REMEMBERED)
def dense(shape: Shape) -> Layout:
    """The row-major layout of a whole buffer."""
    _check_shape(shape)
    strides, step = [], 1
    for length in reversed(shape):
        strides.append(step)
        step *= length or 1
    return Layout(shape, tuple(reversed(strides)), 0)


@lru_cache(maxsize=_REMEMBERED)
def strided(shape: Shape, strides: Shape, offset: int, buffer_length: int) -> Layout:
    """A view into a buffer of `buffer_length` elements."""
    _check_shape(shape)
    if len(strides) != len(shape):
        raise InvalidArgument(f"a view of rank {len(shape)} needs {len(shape)} strides, not {len(strides)}")
    layout = Layout(shape, strides, offset)
    if not all(0 <= value <= MAX_ELEMENTS for value in (*layout.strides, offset)):
        raise OperatorError(f"{describe(layout)} is refused: strides and offset must be from 0 to 2^58")
    if layout.span and offset + layout.span > buffer_length:
        raise OperatorError(
            f"{describe(layout)} reaches element {offset + layout.span - 1}, outside its buffer of {buffer_length}"
        )
    return layout


def describe(layout: Layout) -> str:
    return f"the view with shape {list(layout.shape)}, strides {list(layout.strides)} and offset {layout.offset}"


def _check_shape(shape: Shape) -> None:
    if len(shape) > MAX_RANK:
        raise InvalidArgument(f"a tensor has at most {MAX_RANK} dimensions, not {len(shape)}")
    if shape and min(shape) < 0:
        raise InvalidArgument(f"shape {list(shape)} has a negative dimension")
    if math.prod(filter(None, shape)) > MAX_ELEMENTS:
        raise InvalidArgument(f"shape {list(shape)} overflows: a tensor has at most 2^58 elements")
