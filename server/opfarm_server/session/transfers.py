"""Making, writing and reading tensors. Callers hold the session's monitor, except to read."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from opfarm_proto import dtypes
from opfarm_proto.attachments import Data
from opfarm_proto.errors import InvalidArgument, OperatorError, UnwrittenTensor
from opfarm_proto.layout import Layout, dense, describe
from opfarm_proto.v1.runtime_pb2 import Chunk, TensorData
from opfarm_proto.wire import CHUNK_BYTES
from opfarm_server import limits
from opfarm_server.backends.interface import Backend
from opfarm_server.overlap import overlaps_itself
from opfarm_server.session.answers import Piece
from opfarm_server.session.memory import Memory
from opfarm_server.session.monitor import Monitor
from opfarm_server.session.work import Work, WorkQueue
from opfarm_server.tensors import Buffer, Upload, View

NO_ELEMENTS = np.empty(0, np.uint8)


class Transfers:
    def __init__(self, backend: Backend, memory: Memory, queue: WorkQueue, monitor: Monitor) -> None:
        self._backend = backend
        self._memory = memory
        self._queue = queue
        self._monitor = monitor
        self._bytes_in_flight = 0

    def zeroed(self, dtype: str, layout: Layout) -> Buffer:
        stream = self._queue.transfers
        buffer = self._memory.allocate(dtype, layout, zero_on=stream.native)
        self._queue.track(Work(stream, (buffer,), outputs=(View(buffer, layout),)))
        return buffer

    def create(self, tensor: TensorData, data: Data, more: bool) -> Buffer:
        """A buffer that starts with `data`. Only one that this fills at once is spared the zeroing."""
        layout = dense(tuple(tensor.shape))
        check_chunk(tensor.dtype, layout, 0, len(data), more)
        buffer = self.zeroed(tensor.dtype, layout) if more else self._memory.allocate(tensor.dtype, layout, None)
        try:
            self._store(View(buffer, layout), 0, data, more)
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
        self._store(view, position, data, more)

    def read(self, view: View, header: Chunk.Header) -> Iterator[Piece]:
        """The chunks of a view whose writers have finished."""
        size, step = view.layout.size, CHUNK_BYTES // view.itemsize
        if size and view.buffer.failure:
            raise view.buffer.failure.again()
        for start in range(0, size or 1, step):
            boxes = view.layout.boxes(start, min(start + step, size))
            parts = [self._backend.borrow(View(view.buffer, box)) for box in boxes] or [NO_ELEMENTS]
            yield Piece(Chunk(header=None if start else header), np.concatenate(parts, None) if parts[1:] else parts[0])

    def _land(self, nbytes: int) -> None:
        self._bytes_in_flight -= nbytes

    def _only_uploading(self, buffer: Buffer) -> bool:
        return all(work.stream is self._queue.transfers for work in self._queue.naming(buffer))

    def _store(self, view: View, position: int, data: Data, more: bool) -> None:
        buffer, stream, size = view.buffer, self._queue.transfers, view.itemsize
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
