"""Moves of whole vectors, which the vectoriser does not find by itself. LLVM fits their width to any CPU."""

from typing import Any

from llvmlite import ir
from numba import types

from opfarm_kernels._loops.compiler import primitive
from opfarm_kernels._loops.memory import pointer


def _vector(itemsize: int, count: int) -> tuple[Any, int]:
    """The vector type of `count` elements, and the lanes that one element takes: a lane has at most 64 bits."""
    lanes = max(1, itemsize // 8)
    return ir.VectorType(ir.IntType(8 * itemsize // lanes), count * lanes), lanes


def _shuffle(builder: Any, first: Any, second: Any, elements: list[int], lanes: int) -> Any:
    order = [element * lanes + lane for element in elements for lane in range(lanes)]
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order))


def mover(itemsize: int, picks: list[int]) -> Any:
    """A primitive (destination, offset, source, offset) that writes the source's elements `picks`, side by side."""
    kind, lanes = _vector(itemsize, max(picks) + 1)

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        read = builder.load(pointer(builder, kind, *values[2:]), align=1)
        picked = _shuffle(builder, read, read, picks, lanes)
        builder.store(picked, pointer(builder, picked.type, *values[:2]), align=1)

    @primitive
    def move(_: Any, destination: Any, destination_offset: Any, source: Any, source_offset: Any) -> Any:
        return types.void(*[types.int64] * 4), emit

    return move


def transposer(itemsize: int, side: int) -> Any:
    """A primitive (destination, pitch, source, pitch) that transposes a square in registers; `side` is a power of 2."""
    kind, lanes = _vector(itemsize, side)
    half = side // 2
    zips = [[start + i // 2 + i % 2 * side for i in range(side)] for start in (0, half)]

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        def row(address: Any, pitch: Any, index: int) -> Any:
            return pointer(builder, kind, address, builder.mul(pitch, pitch.type(index)))

        rows = [builder.load(row(values[2], values[3], i), align=1) for i in range(side)]
        # Interleaving the top half with the bottom half moves one bit of the row index into the column index.
        for _ in range(side.bit_length() - 1):
            rows = [_shuffle(builder, rows[i], rows[i + half], order, lanes) for i in range(half) for order in zips]
        for i, transposed in enumerate(rows):
            builder.store(transposed, row(values[0], values[1], i), align=1)

    @primitive
    def transpose(_: Any, destination: Any, destination_pitch: Any, source: Any, source_pitch: Any) -> Any:
        return types.void(*[types.int64] * 4), emit

    return transpose
