"""Picks the fastest loop that can move a tensor's share of a tile to or from scratch memory."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

from opfarm_kernels._records import CACHE_LINE
from opfarm_kernels._tiling import Tiling

FEW = range(2, 8)  # steps and row lengths that get a shuffle of their own
SHORT = 16  # a loop over fewer elements is mostly overhead


class Copy(NamedTuple):
    builder: str  # in `_loops.copies`
    rows: int  # the axes of the plane that one call moves
    columns: int
    arguments: tuple[int, ...] = ()  # the builder's, after the item size


def choose_copy(tiling: Tiling, tensor: Sequence[int], scratch: Sequence[int], itemsize: int, inward: bool) -> Copy:
    """`tensor` and `scratch` are the strides on either side."""
    block, last = tiling.block, len(tiling.block) - 1
    to, at = (scratch, tensor) if inward else (tensor, scratch)
    others = range(tiling.row_axis, last)
    longest = max(others, key=block.__getitem__)
    planes = sorted(permutations((*others, last), 2), key=lambda plane: -block[plane[0]] * block[plane[1]])

    for rows, columns in planes:
        if to[columns] != itemsize:
            continue
        width, (step, remainder) = block[columns], divmod(at[columns], itemsize)
        few_columns = width in FEW and width == tiling.axes[columns].size and to[rows] == width * itemsize
        if few_columns and at[rows] == itemsize and block[rows] >= SHORT:
            return Copy("interleave", rows, columns, (width,))
        long_enough = width * itemsize >= 16 if step == 1 else width >= SHORT
        if 0 < step < FEW.stop and not remainder and long_enough:
            return Copy("runs", rows, columns, (step,))

    # `repeat` overshoots a short row, which is harmless only if the next row that it writes lies right behind.
    if tensor[last] == 0 and (block[last] * itemsize >= CACHE_LINE or longest == last - 1):
        return Copy("repeat", longest, last)

    for axis in others:
        if tensor[last] > itemsize == tensor[axis] and (side := min(block[axis], block[last])) >= FEW.stop:
            widths = [CACHE_LINE // itemsize, SHORT, FEW.stop]
            width = next(each for each in widths if each <= block[axis] and min(each, SHORT) <= side)
            return Copy("transpose_in" if inward else "transpose_out", last, axis, (width,))

    return (
        Copy("elements", last, longest) if block[last] < min(SHORT, block[longest]) else Copy("elements", longest, last)
    )
