"""Loops that move a plane of elements between a tensor and scratch memory, whatever their dtype.

Each takes the destination with its strides from row to row and from column to column, the same for the source, and
the numbers of rows and columns. None touches a byte of a tensor beyond the plane's last element.
"""

from functools import cache

from opfarm_kernels._loops.compiler import Loop, jitable
from opfarm_kernels._loops.memory import prefetch
from opfarm_kernels._loops.vectors import mover, transposer, weaver
from opfarm_kernels._records import CACHE_LINE

_STRIPS_AHEAD = 2


def elements(itemsize: int) -> Loop:
    """Any strides."""
    move = mover(itemsize, [0])

    def copy(
        to: int, to_row: int, to_column: int, at: int, at_row: int, at_column: int, rows: int, columns: int
    ) -> int:
        for row in range(rows):
            for column in range(columns):
                move(to, row * to_row + column * to_column, at, row * at_row + column * at_column)
        return 0

    return copy


@cache
def _fallback(itemsize: int) -> Loop:
    """For the planes at a tensor's edge that are too small for a vector."""
    return jitable(elements(itemsize))


def runs(itemsize: int, step: int) -> Loop:
    """Every `step`-th element of the source's rows, into contiguous rows."""
    width = 16 if step == 1 else 32  # the narrower, the shorter a row that it serves
    count = width // itemsize
    move = mover(itemsize, list(range(0, count * step, step)))
    fallback = _fallback(itemsize)

    def copy(
        to: int, to_row: int, to_column: int, at: int, at_row: int, at_column: int, rows: int, columns: int
    ) -> int:
        if columns < count:
            return fallback(to, to_row, to_column, at, at_row, at_column, rows, columns)
        last = (columns - count) * itemsize  # the last vector overlaps the one before it
        for row in range(rows):
            for offset in range(0, last, width):
                move(to, row * to_row + offset, at, row * at_row + offset * step)
            move(to, row * to_row + last, at, row * at_row + last * step)
        return 0

    return copy


def interleave(itemsize: int, streams: int) -> Loop:
    """From a few contiguous columns, which may all be the same one, to short rows that follow each other."""
    count = 32 // itemsize
    weave = weaver(itemsize, streams, count)
    fallback = _fallback(itemsize)

    def copy(
        to: int, to_row: int, to_column: int, at: int, at_row: int, at_column: int, rows: int, columns: int
    ) -> int:
        if rows < count:
            return fallback(to, to_row, to_column, at, at_row, at_column, rows, columns)
        for top in range(0, rows, count):
            row = min(top, rows - count)
            weave(to + row * to_row, at + row * at_row, at_column)
        return 0

    return copy


def repeat(itemsize: int) -> Loop:
    """One element of the source for each contiguous row.

    A row shorter than a cache line is overshot, so what follows it must be padding or be written later.
    """
    count = CACHE_LINE // itemsize
    fill = mover(itemsize, [0] * count)

    def copy(to: int, to_row: int, _to_column: int, at: int, at_row: int, _column: int, rows: int, columns: int) -> int:
        last = max(0, columns - count) * itemsize
        for row in range(rows):
            for offset in range(0, last, CACHE_LINE):
                fill(to, row * to_row + offset, at, row * at_row)
            fill(to, row * to_row + last, at, row * at_row)
        return 0

    return copy


def transpose_in(itemsize: int, width: int) -> Loop:
    """From a tensor's contiguous rows to contiguous columns, `width` columns at a time."""
    return _by_squares(itemsize, width, inward=True)


def transpose_out(itemsize: int, width: int) -> Loop:
    """From contiguous columns to a tensor's contiguous rows, `width` columns at a time."""
    return _by_squares(itemsize, width, inward=False)


def _by_squares(itemsize: int, width: int, inward: bool) -> Loop:
    side = min(16, width)
    transpose = transposer(itemsize, side, width // side, inward)
    fallback = _fallback(itemsize)

    def copy(
        to: int, to_row: int, to_column: int, at: int, at_row: int, at_column: int, rows: int, columns: int
    ) -> int:
        if rows < side or columns < width:
            return fallback(to, to_row, to_column, at, at_row, at_column, rows, columns)
        tensor, tensor_pitch, scratch, scratch_pitch = (
            (at, at_row, to, to_column) if inward else (to, to_row, at, at_column)
        )
        for top in range(0, rows, side):
            row = min(top, rows - side)  # the last square overlaps the one before it
            # Later rows are requested in the order of their addresses, which memory serves faster than squares.
            early_row, early_column = top + _STRIPS_AHEAD * side, 0
            for left in range(0, columns, width):
                column = min(left, columns - width)
                corner = tensor + row * tensor_pitch + column * itemsize
                for _ in range(side if early_row < rows else 0):
                    prefetch(tensor + early_row * tensor_pitch + early_column * itemsize)
                    early_column += width
                    if early_column >= columns:
                        prefetch(tensor + early_row * tensor_pitch + columns * itemsize - 1)  # if it is unaligned
                        early_row, early_column = early_row + 1, 0
                transpose(corner, tensor_pitch, scratch + column * scratch_pitch + row * itemsize, scratch_pitch)
        return 0

    return copy
