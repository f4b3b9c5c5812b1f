"""Reads a stored tensor a piece at a time, in row-major order and native byte order, in bounded memory."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from opfarm._arrays import Array
from opfarm._compare_files.outcomes import BadFile
from opfarm_kernels import Reader
from opfarm_proto.layout import Layout, Shape, dense

_WINDOW_BYTES = 96 << 20
_MAPPED_BYTES = 32 << 20


@contextmanager
def blaming(label: str) -> Iterator[None]:
    """Whatever goes wrong is this file's fault. A damaged file makes parsers raise almost anything."""
    try:
        yield
    except BadFile:
        raise
    except Exception as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
        raise BadFile(f"{label}: {cause[:300] or type(error).__name__}") from None


def from_stream(stream: Any) -> Reader:
    """For pieces that are asked for in order."""

    def read(_start: int, spare: Array) -> Array:
        rest = spare.view(np.uint8).data
        while rest:
            if not (count := stream.readinto(rest)):
                raise EOFError("it is truncated")
            rest = rest[count:]
        return spare

    return read


def from_file(path: str, offset: int) -> Reader:
    def read(start: int, spare: Array) -> Array:
        # A file of its own for each piece lets threads read side by side.
        with open(path, "rb", buffering=0) as file:
            file.seek(offset + start * spare.itemsize)
            return from_stream(file)(start, spare)

    return read


def from_array(array: Array) -> Reader:
    flat = array.reshape(-1) if array.flags.c_contiguous else None
    return lambda start, spare: (array.flat if flat is None else flat)[start : start + len(spare)]


def from_fortran_file(file: Any, offset: int, shape: Shape) -> Reader:
    """For pieces that are asked for in order. Each is spread over the whole file, so many are gathered at once."""
    layout = Layout(shape, dense(shape[::-1]).strides[::-1], 0)
    window: Array = np.empty(0)
    first = 0

    def read(start: int, spare: Array) -> Array:
        nonlocal window, first
        if start + len(spare) > first + len(window):
            size = min(max(_WINDOW_BYTES // spare.itemsize, len(spare)), layout.size - start)
            first, window = start, window[:size] if len(window) >= size else np.empty(size, spare.dtype)
            rest = window
            for box in layout.boxes(start, start + size):
                _gather(file, offset, box, rest[: box.size].reshape(box.shape))
                rest = rest[box.size :]
        return window[start - first :][: len(spare)]

    return read


def byteswapped(read: Reader) -> Reader:
    return lambda start, spare: read(start, spare).byteswap(inplace=True)


def _gather(file: Any, offset: int, box: Layout, out: Array) -> None:
    """Mapped pages count as this process's memory, so only a short stretch of the file is mapped at a time."""
    size = out.itemsize
    if box.span * size > _MAPPED_BYTES:
        axis = max(range(out.ndim), key=lambda axis: box.strides[axis] * (box.shape[axis] > 1))
        half = box.shape[axis] // 2
        for start, part in zip((0, half), np.split(out, [half], axis), strict=True):
            _gather(file, offset, Layout(part.shape, box.strides, box.offset + start * box.strides[axis]), part)
        return
    begin = offset + box.offset * size
    lead = begin % mmap.ALLOCATIONGRANULARITY
    pages = mmap.mmap(file.fileno(), lead + box.span * size, offset=begin - lead, access=mmap.ACCESS_READ)
    np.copyto(out, np.ndarray(box.shape, out.dtype, pages, lead, [stride * size for stride in box.strides]))
