"""Moves views between the host and the card, through pinned memory. CANN copies only contiguous bytes."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from opfarm_proto.layout import Layout
from opfarm_proto.wire import CHUNK_BYTES
from opfarm_server.backends.ascend.blocks import Block
from opfarm_server.backends.ascend.card import Card
from opfarm_server.backends.ascend.signatures import Acl
from opfarm_server.tensors import Array, View

_LARGEST_COPY = 4 * CHUNK_BYTES
# Copying a gap of about this many bytes costs as much as starting another copy.
_GAP_WORTH_SKIPPING = 64 << 10


def address_of(view: View) -> int:
    return int(view.buffer.memory.address + view.layout.offset * view.itemsize)


def read(card: Card, view: View) -> bytes:
    """The view's writers have finished."""
    if view.layout.is_contiguous:
        with _fetched(card, view) as (address, _):
            return ctypes.string_at(address, view.nbytes)
    result = np.empty(view.shape, f"V{view.itemsize}")
    for part, elements in _parts(view, result):
        with _fetched(card, part) as (_, mirror):
            elements[...] = mirror
    return result.tobytes()


def pin(card: Card, data: bytes | memoryview) -> Block:
    """A copy in pinned memory, which the caller gives back."""
    block = card.pinned.take(len(data))
    ctypes.memmove(block.address, np.frombuffer(data, np.uint8).ctypes.data, len(data))
    return block


def scatter(card: Card, view: View, data: bytes) -> None:
    """Write a view that has gaps, which are put back as they were. No queued work names its buffer."""
    for part, elements in _parts(view, np.frombuffer(data, f"V{view.itemsize}").reshape(view.shape)):
        with _fetched(card, part) as (address, mirror):
            mirror[...] = elements
            count = part.layout.span * part.itemsize
            card.cann.aclrtMemcpy(address_of(part), count, address, count, Acl.MEMCPY_HOST_TO_DEVICE)


@contextmanager
def _fetched(card: Card, view: View) -> Iterator[tuple[int, Array]]:
    """The view's whole span in pinned memory: its address, and the view's own elements in it."""
    count = view.layout.span * view.itemsize
    block = card.pinned.take(count)
    try:
        card.cann.aclrtMemcpy(block.address, block.size, address_of(view), count, Acl.MEMCPY_DEVICE_TO_HOST)
        span = memoryview((ctypes.c_char * count).from_address(block.address))
        strides = [stride * view.itemsize for stride in view.layout.strides]
        yield block.address, np.ndarray(view.shape, f"V{view.itemsize}", span, 0, strides)
    finally:
        card.pinned.give_back(block)


def _parts(view: View, elements: Array) -> Iterator[tuple[View, Array]]:
    """Halve a view along its longest stride until each part is worth one copy. `elements` is split alike."""
    shape, strides, offset = view.layout
    axis = max(range(len(shape)), key=lambda axis: strides[axis] * (shape[axis] > 1))
    nbytes = view.layout.span * view.itemsize
    slice_span = view.layout.span - (shape[axis] - 1) * strides[axis]
    if (
        nbytes <= _LARGEST_COPY
        and (strides[axis] * (shape[axis] > 1) - slice_span) * view.itemsize < _GAP_WORTH_SKIPPING
    ):
        yield view, elements
        return
    half = shape[axis] // 2
    for start, piece in zip((0, half), np.split(elements, [half], axis), strict=True):
        yield from _parts(View(view.buffer, Layout(piece.shape, strides, offset + start * strides[axis])), piece)
