"""A session's queued work: what orders it, what it keeps alive, and where its failures go.

Callers hold the session's monitor.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial

from opfarm_proto.errors import DeviceFault, Error, QuotaExceeded
from opfarm_server import limits
from opfarm_server.backends import interface
from opfarm_server.session.memory import Memory
from opfarm_server.session.monitor import Monitor
from opfarm_server.tensors import Buffer, View


@dataclass(eq=False, slots=True)
class Stream:
    native: interface.Stream
    # The session's own streams are ordered against all others by the buffers that work names.
    implicit: bool
    last: Work | None = None  # None when idle.
    failure: Error | None = None
    released: bool = False


@dataclass(eq=False, slots=True)
class Work:
    stream: Stream
    buffers: Collection[Buffer]
    inputs: Collection[View] = ()
    outputs: Collection[View] = ()
    after: Work | None = None  # The work behind the event that this waits for.
    done: bool = False
    failure: Error | None = None  # Its own, or that of what it read.
    stream_failure: Error | None = None  # The first on its stream, up to and including this.
    callbacks: list[Callable[[], None]] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Event:
    native: interface.Event
    work: Work
    timed: Work  # When this has finished, the event has its time.

    @property
    def failure(self) -> Error | None:
        return self.work.stream_failure

    def since(self, start: Event) -> float:
        """The milliseconds from an earlier event of the same stream."""
        if self.failure:
            raise self.failure.again()
        if start.native.milliseconds is None or self.native.milliseconds is None:
            raise DeviceFault("the device did not time these events; it may have run out of them")
        return self.native.milliseconds - start.native.milliseconds


class WorkQueue:
    def __init__(self, backend: interface.Backend, memory: Memory, monitor: Monitor) -> None:
        self._backend = backend
        self._memory = memory
        self._monitor = monitor
        self.streams: set[Stream] = set()
        self._naming: dict[Buffer, dict[Stream, Work]] = {}  # The last unfinished work on each stream.
        self.unfinished = 0
        self.failure: Error | None = None  # The session's first.

    @cached_property
    def own(self) -> Stream:
        return self.create_stream(implicit=True)

    @cached_property
    def transfers(self) -> Stream:
        """Uploads and zeroing have a stream to themselves, so that they never queue behind operators."""
        return self.create_stream(implicit=True)

    def create_stream(self, implicit: bool = False) -> Stream:
        if not implicit and sum(not stream.implicit for stream in self.streams) >= limits.STREAMS:
            raise QuotaExceeded(f"a session may have {limits.STREAMS} streams; release some")
        stream = Stream(self._backend.stream(own=implicit), implicit)
        self.streams.add(stream)
        return stream

    def release_stream(self, stream: Stream) -> None:
        stream.released = True
        self._close_if_idle(stream)

    def naming(self, buffer: Buffer) -> list[Work]:
        """When these have finished, so has all queued work that names the buffer."""
        return list(self._naming[buffer].values()) if buffer in self._naming else []

    def make_room(self) -> None:
        self._monitor.until(lambda: self.unfinished < limits.QUEUED_WORK)

    def order(self, stream: Stream, buffers: Iterable[Buffer]) -> None:
        """Make the stream's next work wait for earlier work on these buffers, as far as that is promised."""
        earlier = {other for buffer in buffers for other in self._naming.get(buffer, ())}
        for other in earlier:
            if other is not stream and (stream.implicit or other.implicit):
                event = other.native.record()
                stream.native.wait(event)
                event.close()

    def track(self, work: Work) -> Work:
        """Follow what was just queued on the work's stream until it finishes."""
        self.unfinished += 1
        self._memory.use(work.buffers)
        for buffer in work.buffers:
            self._naming.setdefault(buffer, {})[work.stream] = work
        work.stream.last = work
        work.stream.native.notify(partial(self._finish, work))
        return work

    def record(self, stream: Stream) -> Event:
        marker = self.track(Work(stream, ()))
        return Event(stream.native.record(timed=True), marker, self.track(Work(stream, ())))

    def wait(self, stream: Stream, event: Event) -> None:
        stream.native.wait(event.native)
        self.track(Work(stream, (), after=event.work))

    def _finish(self, work: Work, own_failure: Error | None) -> None:
        with self._monitor:
            stream = work.stream
            causes = [view.buffer.failure for view in work.inputs]
            causes += (work.after.stream_failure if work.after else None, own_failure)
            work.failure = next(filter(None, causes), None)
            work.stream_failure = stream.failure = stream.failure or work.failure
            self.failure = self.failure or work.failure
            for view in work.outputs:
                if work.failure:
                    view.buffer.failure = view.buffer.failure or work.failure
                elif view.fills_buffer:
                    view.buffer.failure = None
            for buffer in work.buffers:
                if self._naming[buffer][stream] is work:
                    del self._naming[buffer][stream]
                    if not self._naming[buffer]:
                        del self._naming[buffer]
            self._memory.stop_using(work.buffers)
            work.done, work.after = True, None
            self.unfinished -= 1
            if stream.last is work:
                stream.last = None
                self._close_if_idle(stream)
            while work.callbacks:
                work.callbacks.pop(0)()
            self._monitor.notify_all()

    def _close_if_idle(self, stream: Stream) -> None:
        if stream.released and not stream.last and stream in self.streams:
            self.streams.remove(stream)
            stream.native.close()
