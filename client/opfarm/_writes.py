"""The requests that fill a tensor: from an array in chunks, or on the server from a broadcast or another tensor."""

from collections.abc import Iterator

from opfarm import _arrays
from opfarm._arrays import Array
from opfarm._link import Turn
from opfarm_proto import dtypes
from opfarm_proto.attachments import LARGE
from opfarm_proto.dtypes import DType
from opfarm_proto.layout import Layout, Shape
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_proto.wire import COPIED_BYTES, MESSAGE_BYTES


def describe(data: pb.TensorData, dtype: DType, shape: Shape) -> None:
    data.dtype = dtypes.name_of(dtype)
    data.shape.extend(shape)


def describe_view(view: pb.Layout, layout: Layout) -> None:
    view.shape.extend(layout.shape)
    view.strides.extend(layout.strides)
    view.offset = layout.offset
    view.SetInParent()


def create(turn: Turn, handle: int, array: Array, dtype: DType) -> None:
    request = turn.request().create_tensor
    request.handle = handle
    describe(request.tensor, dtype, array.shape)
    if array.size * dtype.itemsize <= (LARGE if 0 in array.strides else MESSAGE_BYTES):
        request.tensor.attachment = turn.attach(next(_arrays.chunks(array, dtype)))
    else:
        request.more = True
        write(turn, pb.TensorRef(handle=handle), array, dtype)


def write(turn: Turn, target: pb.TensorRef, array: Array, dtype: DType) -> None:
    total, position = array.size * dtype.itemsize, 0
    core, layout = _arrays.stored(array)
    if layout and total > LARGE and core.size < array.size and core.size * dtype.itemsize <= MESSAGE_BYTES:
        (elements,) = _arrays.chunks(core, dtype)
        for request in _copies(turn, target, total):
            request.attachment = turn.attach(elements)
            describe_view(request.view, layout)
        return
    for chunk in _arrays.chunks(array, dtype):
        if turn.is_refused:
            return
        request = _chunk(turn, target, position, chunk.nbytes, total)
        request.attachment = turn.attach(chunk)
        position += chunk.nbytes


def copy(turn: Turn, target: pb.TensorRef, source: pb.TensorRef, total: int) -> None:
    for request in _copies(turn, target, total):
        request.source.CopyFrom(source)


def _copies(turn: Turn, target: pb.TensorRef, total: int) -> Iterator[pb.WriteTensorRequest]:
    for position in range(0, total, COPIED_BYTES):
        if turn.is_refused:
            return
        length = min(COPIED_BYTES, total - position)
        request = _chunk(turn, target, position, length, total)
        request.length = length
        yield request


def _chunk(turn: Turn, target: pb.TensorRef, position: int, length: int, total: int) -> pb.WriteTensorRequest:
    if position:
        turn.flush()
    request = turn.request().write_tensor
    request.tensor.CopyFrom(target)
    request.position, request.more = position, position + length < total
    return request
