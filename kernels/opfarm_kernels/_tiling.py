"""Cuts a broadcast iteration into cache-sized tiles. Pure arithmetic on shapes and strides.

A tile is a few rows, each of which is one *line*: the run of elements that a predicate gets in one call.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

# Sizes are in bytes of the widest dtype involved, unless they say otherwise.
STAGED_TILE_BYTES = 8 << 10  # so that what is staged stays in the first-level cache
DIRECT_TILE_BYTES = 64 << 10  # with nothing to stage, a larger tile saves bookkeeping
SHARED_ROWS = 8  # rows that use one piece of a long broadcast row while it is in the cache
MIN_LINE = 1024  # elements; a shorter line spends too long in the scalar tail of a vector loop
# Where operands disagree about the fastest axis, memory has to be read in long runs along both.
CROSSED_TILE_BYTES = 512 << 10
CROSSED_LINE = 512  # elements
MIN_CROSSED_LINE = 128  # elements
# A tile of uncut rows is one long run in the operands that agree, which repays outgrowing the second-level cache.
UNCUT_TILE_BYTES = 2 << 20
MIN_RUN, RUN = 256, 512  # what such a tile reads at a time of the operand that disagrees
TILES_PER_THREAD = 4  # so that threads finish together


class Axis(NamedTuple):
    size: int
    strides: tuple[int, ...]  # in bytes, one for each operand


class Tiling(NamedTuple):
    """Axes from slowest to fastest: those outside a tile, the row axis, then those of a line.

    Only the row axis and the one after it can be cut short at a tensor's edge.
    """

    axes: tuple[Axis, ...]
    block: tuple[int, ...]  # a whole tile's extent along each axis
    row_axis: int

    @property
    def line(self) -> int:
        return prod(self.block[self.row_axis + 1 :])

    @property
    def rows(self) -> int:
        return self.block[self.row_axis]

    @property
    def counts(self) -> list[int]:
        """The number of tiles along each axis."""
        return [-(-axis.size // extent) for axis, extent in zip(self.axes, self.block, strict=True)]

    def strides(self, operand: int) -> list[int]:
        return [axis.strides[operand] for axis in self.axes]

    def packed_strides(self, itemsize: int, pitch: int) -> list[int]:
        """The strides of a tile whose lines are contiguous and `pitch` bytes apart."""
        line = [itemsize * prod(self.block[axis + 1 :]) for axis in range(self.row_axis + 1, len(self.axes))]
        return [0] * self.row_axis + [pitch, *line]

    def has_contiguous_lines(self, operand: int, itemsize: int) -> bool:
        actual, packed = self.strides(operand), self.packed_strides(itemsize, 0)
        line_axes = range(self.row_axis + 1, len(self.axes))
        return all(self.block[axis] == 1 or actual[axis] == packed[axis] for axis in line_axes)


def broadcast_strides(shape: Sequence[int], strides: Sequence[int], rank: int) -> list[int]:
    own = [0 if size == 1 else stride for size, stride in zip(shape, strides, strict=True)]
    return [0] * (rank - len(own)) + own


def tile(
    shape: Sequence[int],
    strides: Sequence[Sequence[int]],
    itemsizes: Sequence[int],
    widest: int,
    casts: bool,
    threads: int,
) -> Tiling:
    """Tile a non-empty `shape`, given each operand's broadcast strides. The last operand wins a tie over the order."""
    unit = Axis(1, (0,) * len(strides))
    axes = [Axis(size, tuple(each[i] for each in strides)) for i, size in enumerate(shape) if size > 1]
    axes = _merge(_in_memory_order(axes, itemsizes)) or [unit]

    crossed = _crossed_axis(axes)
    if crossed is None:
        direct = not casts and axes[-1].size >= MIN_LINE and axes[-1].strides == tuple(itemsizes)
        budget = (DIRECT_TILE_BYTES if direct else STAGED_TILE_BYTES) // widest
        line = _fill(axes, max(budget, MIN_LINE), enough=MIN_LINE)
        if direct and len(axes) > 1 and 0 in axes[-2].strides:
            budget *= SHARED_ROWS
    elif prod(axis.size for axis in axes[crossed + 1 :]) < MIN_CROSSED_LINE:
        budget = CROSSED_TILE_BYTES // widest // 16
        line = _fill(axes, budget, enough=budget // 2)
    else:
        budget = CROSSED_TILE_BYTES // widest
        length = max(CROSSED_LINE, budget // axes[crossed].size // 16)
        room, row = min(UNCUT_TILE_BYTES, prod(shape) * widest // (TILES_PER_THREAD * threads)), axes[-1].size
        if length < row <= room // MIN_RUN:
            run = RUN if row * RUN <= room else MIN_RUN
            budget, length = max(budget, row * run // widest), row
        line = _fill(axes[crossed + 1 :], length, enough=MIN_CROSSED_LINE)
        axes.insert(len(axes) - len(line) - 1, axes.pop(crossed))

    if len(line) == len(axes):
        axes.insert(0, unit)
    row_axis = len(axes) - len(line) - 1
    rows = min(axes[row_axis].size, max(1, budget // prod(line)))
    return Tiling(tuple(axes), (*[1] * row_axis, rows, *line), row_axis)


def _fastest_axis(axes: Sequence[Axis], operand: int) -> int | None:
    """The axis along which the operand's elements lie closest, the later one of equals; None for a scalar."""
    moving = [i for i in reversed(range(len(axes))) if axes[i].strides[operand]]
    return min(moving, key=lambda i: axes[i].strides[operand], default=None)


def _in_memory_order(axes: list[Axis], itemsizes: Sequence[int]) -> list[Axis]:
    """Sort the axes to suit the operands that move the most bytes, so that the fewest have to be transposed."""
    whole = [operand for operand in range(len(itemsizes)) if all(axis.strides[operand] for axis in axes)]
    fastest = {operand: _fastest_axis(axes, operand) for operand in whole}

    def support(operand: int) -> int:
        return sum(itemsizes[other] for other in whole if fastest[other] == fastest[operand])

    leader = max(reversed(whole), key=support, default=None)
    return axes if leader is None else sorted(axes, key=lambda axis: -axis.strides[leader])


def _merge(axes: list[Axis]) -> list[Axis]:
    """Join neighbouring axes that every operand walks as one."""
    merged: list[Axis] = []
    for axis in axes:
        if merged and merged[-1].strides == tuple(stride * axis.size for stride in axis.strides):
            merged[-1] = Axis(merged[-1].size * axis.size, axis.strides)
        else:
            merged.append(axis)
    return merged


def _crossed_axis(axes: Sequence[Axis]) -> int | None:
    """The fastest axis of an operand that the last axis would walk against the grain, if there is one."""
    for operand, stride in enumerate(axes[-1].strides):
        fastest = _fastest_axis(axes, operand)
        if stride and fastest != len(axes) - 1:
            return fastest
    return None


def _fill(axes: Sequence[Axis], length: int, enough: int) -> list[int]:
    """Extents along the last few axes that make a line of at most `length` elements."""
    extents: list[int] = []
    for axis in reversed(axes):
        extents.insert(0, min(axis.size, length // prod(extents)))
        if extents[0] < axis.size or prod(extents) >= enough:
            break
    return extents
