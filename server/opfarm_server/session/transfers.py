"""Making, writing and reading tensors. Callers hold the session's monitor, except to read."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from opfarm_proto import dtypes
from opfarm_proto.attachments import Data
from opfarm_proto.errors import InvalidArgument, OperatorError, UnwrittenTensor
from opfarm_proto.layout import Layout, dense, describe
from opfarm_proto.v1.runtime_pb2 import Chunk, TensorData, WriteTensorRequest
from opfarm_proto.wire import CHUNK_BYTES, COPIED_BYTES
from opfarm_server import limits
from opfarm_server.backends.interface import Backend
from opfarm_server.overlap import overlaps_itself
from opfarm_server.session.answers import Piece
from opfarm_server.session.memory import Memory
from opfarm_server.session.monitor import Monitor
from opfarm_server.session.operands import view_of
from opfarm_server.session.work import Stream, Work, WorkQueue
from opfarm_server.tensors import Array, Buffer, Upload, View, array_of

NO_ELEMENTS = np.empty(0, np.uint8)


class Transfers:
    def __init__(self, backend: Backend, memory: Memory, queue: WorkQueue, monitor: Monitor) -> None:
        self._backend = backend
        self._memory = memory
        self._queue = queue
        self._monitor = monitor
        self._bytes_in_flight = 0

    def zeroed(self, dtype: str, layout: Layout, stream: Stream | None = None) -> Buffer:
        stream = stream or self._queue.transfers
        buffer = self._memory.allocate(dtype, layout, zero_on=stream.native)
        self._queue.track(Work(stream, (buffer,), outputs=(View(buffer, layout),)))
        return buffer

    def create(self, tensor: TensorData, data: Data, more: bool, stream: Stream | None = None) -> Buffer:
        """A buffer that starts with `data`. Only one that this fills at once is spared the zeroing."""
        layout = dense(tuple(tensor.shape))
        check_chunk(tensor.dtype, layout, 0, len(data), more)
        # Bytes that lie behind a slow operator must leave room for other uploads.
        if not stream or self._bytes_in_flight > limits.UPLOAD_BYTES // 2:
            stream = self._queue.transfers
        buffer = self.zeroed(tensor.dtype, layout) if more else self._memory.allocate(tensor.dtype, layout, None)
        try:
            self._store(View(buffer, layout), 0, data, more, stream)
        except BaseException:
            self._memory.disown((buffer,))
            raise
        return buffer

    def write(self, view: View, position: int, data: Data, more: bool) -> None:
        buffer = view.buffer
        check_chunk(view.dtype, view.layout, position, len(data), more)
        if position and buffer.upload != (view.layout, position):
            raise InvalidArgument(f"a chunk at byte {position:,} does not follow the last chunk of this upload")
        if not position and overlaps_itself(view.layout):
            raise OperatorError(f"{describe(view.layout)} cannot be written, because its elements overlap")
        if not view.nbytes:
            return
        self._monitor.until(lambda: not buffer.readers and self._only_uploading(buffer))
        if not position:
            if view.fills_buffer:
                buffer.failure = None
            elif buffer.upload and buffer.upload.layout != view.layout:
                buffer.failure = buffer.failure or _cut_short(buffer, buffer.upload)
        self._store(view, position, data, more, self._queue.transfers)

    def copy(self, view: View, source: View, chunk: WriteTensorRequest) -> None:
        if source.buffer is view.buffer or source.dtype != view.dtype:
            raise InvalidArgument(f"the source of a copy must be {view.dtype} too, and in another buffer")
        check_readable("the source", source)
        self._monitor.until(lambda: not self._queue.naming(source.buffer))
        if failure := source.buffer.failure:
            self._monitor.until(lambda: not view.buffer.readers and not self._queue.naming(view.buffer))
            view.buffer.failure = view.buffer.failure or failure
            raise failure.again()
        self._write_from(view, source.layout, lambda box: self._backend.borrow(View(source.buffer, box)), chunk)

    def expand(self, view: View, data: Data, chunk: WriteTensorRequest) -> None:
        sent = Buffer(data, view.dtype, dense((len(data) // view.itemsize,)))
        self._write_from(view, view_of(sent, chunk).layout, lambda box: array_of(View(sent, box)), chunk)

    def read(self, view: View, header: Chunk.Header) -> Iterator[Piece]:
        """The chunks of a view whose writers have finished."""
        size, step = view.layout.size, CHUNK_BYTES // view.itemsize
        if size and view.buffer.failure:
            raise view.buffer.failure.again()
        for start in range(0, size or 1, step):
            boxes = view.layout.boxes(start, min(start + step, size))
            elements = _joined([self._backend.borrow(View(view.buffer, box)) for box in boxes])
            yield Piece(Chunk(header=None if start else header), elements)

    def _write_from(
        self, view: View, source: Layout, elements: Callable[[Layout], Array], chunk: WriteTensorRequest
    ) -> None:
        size, end = view.itemsize, chunk.position + chunk.length
        if source.shape != view.shape or not 0 < chunk.length <= COPIED_BYTES or chunk.position % size:
            raise InvalidArgument(
                f"a chunk is taken from a tensor of the same shape, {list(view.shape)}, in whole elements and with a "
                f"length of 1 to {COPIED_BYTES:,} bytes"
            )
        check_chunk(view.dtype, view.layout, chunk.position, chunk.length, chunk.more)
        for start in range(chunk.position, end, CHUNK_BYTES):
            stop = min(start + CHUNK_BYTES, end)
            data = _joined([elements(box) for box in source.boxes(start // size, stop // size)]).ravel().view(np.uint8)
            self.write(view, start, data, chunk.more or stop < end)

    def _land(self, nbytes: int) -> None:
        self._bytes_in_flight -= nbytes

    def _only_uploading(self, buffer: Buffer) -> bool:
        return all(work.stream is self._queue.transfers for work in self._queue.naming(buffer))

    def _store(self, view: View, position: int, data: Data, more: bool, stream: Stream) -> None:
        buffer, size = view.buffer, view.itemsize
        end, source = position + len(data), memoryview(data)  # type: ignore[arg-type, unused-ignore]
        for start in range(position, end, CHUNK_BYTES):
            for box in view.layout.boxes(start // size, min(start + CHUNK_BYTES, end) // size):
                piece = View(buffer, box)
                stop = start + piece.nbytes
                self._monitor.until(lambda: self._bytes_in_flight < limits.UPLOAD_BYTES)
                stream.native.write(piece, source[start - position : stop - position])
                self._bytes_in_flight += stop - start
                self._queue.track(
                    Work(stream, (buffer,), outputs=(piece,), callbacks=[partial(self._land, stop - start)])
                )
                start = stop
        buffer.upload = Upload(view.layout, end) if more else None
        buffer.written = buffer.written or not more


def _joined(parts: list[Array]) -> Array:
    return np.concatenate(parts, None) if parts[1:] else parts[0] if parts else NO_ELEMENTS


def check_complete(name: str, view: View) -> None:
    if view.buffer.upload:
        raise _cut_short(view.buffer, view.buffer.upload).again(f"{name} cannot be used: ")


def check_readable(name: str, view: View) -> None:
    if not view.layout.size:
        return
    check_complete(name, view)
    if not view.buffer.written:
        raise UnwrittenTensor(f"{name} is read, but nothing has written it; upload to it or use it as an output first")


def _cut_short(buffer: Buffer, upload: Upload) -> UnwrittenTensor:
    total = View(buffer, upload.layout).nbytes
    return UnwrittenTensor(f"an upload to it was cut short at {upload.received:,} of {total:,} bytes; write it again")


def check_chunk(dtype: str, layout: Layout, position: int, count: int, more: bool) -> None:
    itemsize = dtypes.by_name(dtype).itemsize
    total, end = layout.size * itemsize, position + count
    if end >= total if more else end != total:
        got = f"{end:,} came, with more to follow" if more else f"{end:,} came"
        raise InvalidArgument(f"{dtype} of shape {list(layout.shape)} takes {total:,} bytes, but {got}")
    if count % itemsize:
        raise InvalidArgument(f"a chunk holds whole elements, but {count:,} bytes is no multiple of {itemsize}")
