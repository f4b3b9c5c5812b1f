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


def weaver(itemsize: int, streams: int, count: int) -> Any:
    """A primitive (destination, source, pitch) that interleaves `count` elements from each of several streams."""
    kind, lanes = _vector(itemsize, count)
    total = streams * count

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        woven = None
        for stream in range(streams):
            read = builder.load(
                pointer(builder, kind, values[1], builder.mul(values[2], values[2].type(stream))), align=1
            )
            spread = _shuffle(builder, read, read, [i // streams for i in range(total)], lanes)
            blend = [i + total if i % streams == stream else i for i in range(total)]
            woven = _shuffle(builder, woven or spread, spread, blend, lanes)
        builder.store(woven, builder.inttoptr(values[0], spread.type.as_pointer()), align=1)

    @primitive
    def weave(_: Any, destination: Any, source: Any, pitch: Any) -> Any:
        return types.void(*[types.int64] * 3), emit

    return weave


def transposer(itemsize: int, side: int, squares: int, inward: bool) -> Any:
    """A primitive (tensor, pitch, scratch, pitch) that transposes squares in registers; both counts are powers of 2.

    The squares lie side by side in the tensor, so that each of its rows is touched once, and stacked in the scratch.
    """
    wide, lanes = _vector(itemsize, side * squares)
    narrow, _ = _vector(itemsize, side)
    half, width = side // 2, side * squares
    zips = [[i // side * side + start + i % side // 2 + i % 2 * width for i in range(width)] for start in (0, half)]

    def transposed(builder: Any, rows: list[Any]) -> list[Any]:
        # Interleaving the top half with the bottom half moves one bit of the row index into the column index.
        for _ in range(side.bit_length() - 1):
            rows = [_shuffle(builder, rows[i], rows[i + half], order, lanes) for i in range(half) for order in zips]
        return rows

    def joined(builder: Any, parts: list[Any]) -> Any:
        if len(parts) == 1:
            return parts[0]
        left, right = joined(builder, parts[: len(parts) // 2]), joined(builder, parts[len(parts) // 2 :])
        return _shuffle(builder, left, right, list(range(side * len(parts))), lanes)

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        def rows(kind: Any, address: Any, pitch: Any, count: int) -> list[Any]:
            return [pointer(builder, kind, address, builder.mul(pitch, pitch.type(i))) for i in range(count)]

        tensor, scratch = rows(wide, values[0], values[1], side), rows(narrow, values[2], values[3], width)
        if inward:
            for i, row in enumerate(transposed(builder, [builder.load(each, align=1) for each in tensor])):
                for start in range(0, width, side):
                    part = _shuffle(builder, row, row, list(range(start, start + side)), lanes)
                    builder.store(part, scratch[start + i], align=1)
        else:
            read = [joined(builder, [builder.load(each, align=1) for each in scratch[i::side]]) for i in range(side)]
            for row, destination in zip(transposed(builder, read), tensor, strict=True):
                builder.store(row, destination, align=1)

    @primitive
    def transpose(_: Any, tensor: Any, tensor_pitch: Any, scratch: Any, scratch_pitch: Any) -> Any:
        return types.void(*[types.int64] * 4), emit

    return transpose
