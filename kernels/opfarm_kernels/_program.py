"""Turns the layout of a call into a Plan: its tiles, the loops that each operand needs, and the scratch memory."""

import ctypes
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from opfarm_kernels._machine_code import loop
from opfarm_kernels._records import CACHE_LINE, MAX_SHARES, SCRATCH_HEADER, Operand, Plan
from opfarm_kernels._threads import thread_count
from opfarm_kernels._tiling import Tiling, broadcast_strides, tile

Layout = tuple[tuple[int, ...], tuple[int, ...], np.dtype[Any]]  # shape, strides, dtype

BATCH_BYTES = 512 << 10  # long enough for the prefetchers, short enough for threads to finish together
BYTES_PER_THREAD = 1 << 20  # less is done sooner than another thread wakes
PAGE = 4096  # a CPU prefetches by itself only once it is well into one
BOOL = np.dtype(np.bool_)


class Program:
    """A Plan and the memory that it points to. Without `out`, the predicate writes nothing."""

    def __init__(self, predicate: str, common: np.dtype[Any], a: Layout, b: Layout, out: Layout | None) -> None:
        self._kept: list[object] = []
        self.scratch_bytes = SCRATCH_HEADER

        layouts = [a, b] if out is None else [a, b, out]
        shape = layouts[-1][0]
        itemsizes = [dtype.itemsize for _, _, dtype in layouts]
        strides = [broadcast_strides(own_shape, own_strides, len(shape)) for own_shape, own_strides, _ in layouts]
        widest = max(common.itemsize, *itemsizes)
        # A predicate stores bools or its inputs' dtype, which covers working in place; any other takes a cast.
        written = common if out and out[2] == common else BOOL
        casts = a[2] != common or b[2] != common or (out is not None and out[2] != written)
        self._tiling = tiling = tile(shape, strides, itemsizes, widest, casts)
        self.threads = max(1, min(thread_count(), prod(shape) * sum(itemsizes) // BYTES_PER_THREAD))

        plan = Plan(
            predicate=loop("predicates", "build", predicate, common.name, written.name),
            a=self._keep(self._input(0, a[2], common)),
            b=self._keep(self._input(1, b[2], common)),
            out=self._keep(self._output(2, out[2], written) if out else Operand(self._words([0] * len(tiling.axes)))),
            rank=len(tiling.axes),
            sizes=self._words([axis.size for axis in tiling.axes]),
            block=self._words(tiling.block),
            counts=self._words(tiling.counts),
            row_axis=tiling.row_axis,
            tiles=prod(tiling.counts),
            shares=min(self.threads, MAX_SHARES),
            batch=max(1, BATCH_BYTES // (tiling.rows * tiling.line * widest)),
        )
        self.plan = self._keep(plan)

    def _input(self, index: int, dtype: np.dtype[Any], common: np.dtype[Any]) -> Operand:
        operand = self._operand(index, dtype.itemsize, inward=True)
        if dtype != common:
            operand.cast = loop("casts", "build", dtype.name, common.name)
            operand.pitch = self._pitch(common.itemsize)
            operand.converted = self._reserve(operand.pitch * self._tiling.rows)
        return operand

    def _output(self, index: int, dtype: np.dtype[Any], written: np.dtype[Any]) -> Operand:
        operand = self._operand(index, dtype.itemsize, inward=False)
        if dtype != written:
            operand.cast = loop("casts", "build", BOOL.name, dtype.name)
            operand.pitch = 0
            operand.converted = self._reserve(self._pitch(BOOL.itemsize))
        return operand

    def _operand(self, index: int, itemsize: int, inward: bool) -> Operand:
        tiling = self._tiling
        strides = tiling.strides(index)
        operand = Operand(strides=self._words(strides), raw_pitch=strides[tiling.row_axis])
        if not tiling.has_contiguous_lines(index, itemsize):
            operand.raw_pitch = self._pitch(itemsize)
            operand.copy, operand.copy_rows, operand.copy_columns = _choose_copy(tiling, strides, itemsize, inward)
            operand.copied = self._reserve(operand.raw_pitch * tiling.rows)
            operand.copied_strides = self._words(tiling.packed_strides(itemsize, operand.raw_pitch))
        elif tiling.rows > 8 and tiling.line * itemsize < min(operand.raw_pitch, PAGE + 1):
            operand.prefetch = tiling.line * itemsize
        operand.pitch = operand.raw_pitch
        return operand

    def _pitch(self, itemsize: int) -> int:
        """Room for a line and for `repeat` to overshoot it, in an odd number of cache lines to spread cache sets."""
        return (-(-self._tiling.line * itemsize // CACHE_LINE) + 1 | 1) * CACHE_LINE

    def _reserve(self, size: int) -> int:
        offset = self.scratch_bytes
        self.scratch_bytes += size
        return offset

    def _words(self, values: Sequence[int]) -> int:
        return self._keep((ctypes.c_int64 * len(values))(*values))

    def _keep(self, value: ctypes.Structure | ctypes.Array[Any]) -> int:
        self._kept.append(value)
        return ctypes.addressof(value)


def _choose_copy(tiling: Tiling, strides: Sequence[int], itemsize: int, inward: bool) -> tuple[int, int, int]:
    """The best loop of `copies` for a tensor's share of a tile, with the row and column axes of its plane."""
    block, last = tiling.block, len(tiling.block) - 1
    others = range(tiling.row_axis, last)
    longest = max(others, key=block.__getitem__)
    if strides[last] == 0 and (block[last] * itemsize >= CACHE_LINE or longest == last - 1):
        return loop("copies", "repeat", itemsize), longest, last
    if strides[last] == itemsize and block[last] * itemsize >= 16:
        return loop("copies", "runs", itemsize), longest, last
    for axis in others:
        if strides[last] > itemsize == strides[axis] and min(block[axis], block[last]) >= 8:
            fits = min(block[axis], block[last]) >= 16 and block[axis] * itemsize >= CACHE_LINE
            width = CACHE_LINE // itemsize if fits else min(8, CACHE_LINE // itemsize)
            return loop("copies", "transpose_in" if inward else "transpose_out", itemsize, width), last, axis
    if block[last] < min(16, block[longest]):
        return loop("copies", "elements", itemsize), last, longest
    if inward and strides[last] == 2 * itemsize:
        return loop("copies", "alternate", itemsize), longest, last
    return loop("copies", "elements", itemsize), longest, last
