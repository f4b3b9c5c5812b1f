"""Turns the layout of a call into a Plan: its tiles, the loops that each operand needs, and the scratch memory."""

import ctypes
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from opfarm_kernels._copy_choice import choose_copy
from opfarm_kernels._machine_code import loop
from opfarm_kernels._records import CACHE_LINE, MAX_SHARES, SCRATCH_HEADER, Operand, Plan
from opfarm_kernels._threads import thread_count
from opfarm_kernels._tiling import broadcast_strides, tile

Layout = tuple[tuple[int, ...], tuple[int, ...], np.dtype[Any]]  # shape, strides, dtype

BATCH_BYTES = 512 << 10  # long enough for the prefetchers, short enough for threads to finish together
BYTES_PER_THREAD = 3 << 19  # less is done sooner than another thread wakes
FUSED_FROM = 1 << 22  # elements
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
        dtypes = [a[2], b[2], out[2] if out else BOOL]
        # Casting inside the predicate is faster, but takes a loop for each combination, which only a large job repays.
        fused = prod(shape) >= FUSED_FROM
        seen = dtypes if fused else [common, common, common if dtypes[2] == common else BOOL]
        self.threads = max(1, min(thread_count(), prod(shape) * sum(itemsizes) // BYTES_PER_THREAD))
        self._tiling = tiling = tile(shape, strides, itemsizes, widest, casts=seen != dtypes, threads=self.threads)

        plan = Plan(
            predicate=loop("predicates", "build", predicate, common.name, *(dtype.name for dtype in seen)),
            a=self._keep(self._input(0, a[2], seen[0])),
            b=self._keep(self._input(1, b[2], seen[1])),
            out=self._keep(self._output(2, out[2], seen[2]) if out else Operand(self._words([0] * len(tiling.axes)))),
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

    def _input(self, index: int, dtype: np.dtype[Any], read: np.dtype[Any]) -> Operand:
        operand = self._operand(index, dtype.itemsize, inward=True)
        if dtype != read:
            operand.cast = loop("casts", "build", dtype.name, read.name)
            operand.pitch = self._pitch(read.itemsize)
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
            packed = tiling.packed_strides(itemsize, operand.raw_pitch)
            copy = choose_copy(tiling, strides, packed, itemsize, inward)
            operand.copy = loop("copies", copy.builder, itemsize, *copy.arguments)
            operand.copy_rows, operand.copy_columns = copy.rows, copy.columns
            operand.copied = self._reserve(operand.raw_pitch * tiling.rows)
            operand.copied_strides = self._words(packed)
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
