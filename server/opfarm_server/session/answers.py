"""Answers that hold tensors, or have to wait for queued work."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from google.protobuf.message import Message

from opfarm_proto.v1.runtime_pb2 import Chunk
from opfarm_server.session.memory import Memory
from opfarm_server.session.monitor import Monitor
from opfarm_server.session.work import Work
from opfarm_server.tensors import Array, Buffer


class Piece(NamedTuple):
    """A chunk, with its data still apart. That may be a view of a buffer, and so lasts until its answer is closed."""

    chunk: Chunk
    elements: Array

    @property
    def data(self) -> bytes:
        return self.elements.tobytes()

    def whole(self) -> Chunk:
        return Chunk(header=self.chunk.header if self.chunk.HasField("header") else None, data=self.data)


class ReadyAnswer(list[Piece]):
    """No chunk, or one whose elements are no buffer's."""

    is_ready = True

    def when_ready(self, callback: Callable[[], None]) -> None:
        callback()

    def close(self) -> None:
        """It holds no buffer."""


class Task:
    """Work that the host does for one answer, on no stream."""

    def __init__(self) -> None:
        self.done = False
        self.callbacks: list[Callable[[], None]] = []
        self.abandoned = threading.Event()  # Nobody awaits the answer any more.

    def finish(self) -> None:
        """The caller holds the session's monitor."""
        self.done = True
        while self.callbacks:
            self.callbacks.pop(0)()


class LateAnswer:
    """Messages to produce once some work has finished. Until it is closed, its buffers stay as that work left them."""

    def __init__(
        self,
        monitor: Monitor,
        memory: Memory,
        works: Iterable[Work | Task],
        buffers: Collection[Buffer],
        produce: Callable[[], Iterable[Message | Piece]],
    ) -> None:
        self._monitor = monitor
        self._memory = memory
        self._unfinished = [work for work in works if not work.done]
        self._buffers = buffers
        self._produce = produce
        memory.use(buffers)
        for buffer in buffers:
            buffer.readers += 1

    @property
    def is_ready(self) -> bool:
        return all(work.done for work in self._unfinished)

    def when_ready(self, callback: Callable[[], None]) -> None:
        """The callback may run on a back end's thread, and must not block."""
        with self._monitor:
            for work in self._unfinished:
                if not work.done:
                    work.callbacks.append(lambda: self.when_ready(callback))
                    return
            callback()

    def __iter__(self) -> Iterator[Message | Piece]:
        # The end of a session cancels its work, which then finishes without having written.
        self._monitor.check_open()
        for message in self._produce():
            self._monitor.check_open()
            yield message

    def close(self) -> None:
        with self._monitor:
            for work in self._unfinished:
                if isinstance(work, Task):
                    work.abandoned.set()
            buffers, self._buffers = self._buffers, ()
            for buffer in buffers:
                buffer.readers -= 1
            self._memory.stop_using(buffers)
            self._monitor.notify_all()


Answer = ReadyAnswer | LateAnswer
