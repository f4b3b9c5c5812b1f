"""A session's pipeline: requests out in order, replies back to whoever awaits them."""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Callable, Collection, Iterator

import grpc

from opfarm._arrays import Array
from opfarm._calls import FORKED, Call
from opfarm._pipes import Pipe
from opfarm._refusals import Refusals, Unanswered
from opfarm._waiting import wait
from opfarm_proto import attachments, wire
from opfarm_proto.attachments import Data
from opfarm_proto.errors import DeviceFault, Error, HardwareFault, InvalidArgument, KernelTimeout, SessionLost
from opfarm_proto.v1 import runtime_pb2 as pb

_LARGEST_REQUEST = wire.LARGEST_MESSAGE - wire.CHUNK_BYTES // 16
# One call in this many gets a reply that it does not need, so that the record of unanswered calls stays short.
_ANSWER_EVERY = 1024
_AS_BITS = pb.Request.ATTACHED_AS_BITS


class Link:
    def __init__(self, pipe: Pipe, explain: Callable[[Exception | None], Error], on_lost: Callable[[], None]) -> None:
        self.pipe = pipe
        self._pid = os.getpid()
        self._explain = explain
        self._on_lost = on_lost
        self._order = threading.RLock()  # Held while one call sends, so that its requests stay together.
        self._ids = itertools.count(1)
        self.handles = itertools.count(1)
        self._calls: dict[int, Call] = {}
        self.refusals = Refusals()
        self.lost: Error | None = None
        self._cut_short = False  # The loss ended some calls.
        self.loss_raised = False
        threading.Thread(target=self._read, name="opfarm-replies", daemon=True).start()

    @property
    def is_forked(self) -> bool:
        return os.getpid() != self._pid

    @property
    def loss_matters(self) -> bool:
        """Whether the session was lost to a fault, or with calls that got no answer."""
        return isinstance(self.lost, DeviceFault) or bool(self._calls or self._cut_short or self.refusals.unanswered)

    def check(self) -> None:
        if self.is_forked:
            raise SessionLost(FORKED)
        if self.lost:
            raise self.raising(self.lost.again())

    def raising(self, error: Error) -> Error:
        """Note an error that the caller is about to get. Some tell of the session's end before it has come."""
        ended = self.lost is not None and error.message == self.lost.message
        if ended or isinstance(error, SessionLost | HardwareFault | KernelTimeout):
            self.loss_raised = True
        return error

    def send(self, compose: Callable[[Turn], None], call: Call | None) -> Turn:
        """Send the requests of one call. With no `call` to gather replies, only a refusal will come back."""
        self.check()
        try:
            if not self._order.acquire(False):
                wait(lambda seconds: self._order.acquire(timeout=seconds))
            turn = Turn(self, next(self._ids), call)
            # A call that others are likely to follow at once would rather share their message.
            urgent = bool(call and not call.on_end) or not (self._calls or self.refusals.unanswered)
            if call:
                self._calls[turn.id] = call
                call.id, call.named, call.written = turn.id, turn.named, turn.written
            if not call or call.on_end:
                self.refusals.unanswered.append(
                    Unanswered(turn.id, threading.current_thread(), turn.named, turn.written, call is not None)
                )
            try:
                if self.lost:  # It has gone just now, and nobody would end this call.
                    self.check()
                compose(turn)
                turn.finish(not call and turn.id % _ANSWER_EVERY != 0, urgent)
            except BaseException:
                self._calls.pop(turn.id, None)
                for handle in (*turn.temporaries, *turn.made):
                    self.release(handle)
                raise
        finally:
            # Ctrl-C may land on either side of the acquiring, and inside any Python function that came first here.
            try:  # noqa: SIM105
                self._order.release()
            except RuntimeError:
                pass
        return turn

    def release(self, handle: int) -> None:
        """Safe in a finaliser: it takes no lock and never waits."""
        if not self.lost and not self.is_forked:
            self.pipe.outbox.release(handle)

    def close(self, reason: Error) -> None:
        self.lost = self.lost or reason
        self.pipe.close()

    def _read(self) -> None:
        reason: Error = SessionLost("the server's replies could not be read")
        try:
            for message in self.pipe.replies():
                leading, rest = attachments.peel(message)
                self.pipe.confirm()
                replies = pb.Replies.FromString(rest)
                attached = iter([*leading, *replies.attachments])
                for reply in replies.replies:
                    self._take(reply, attached)
            reason = self.lost or self._explain(None)
        except (grpc.RpcError, OSError) as failure:
            reason = self.lost or self._explain(failure)
        finally:
            self.close(reason)
            self._cut_short = bool(self._calls)
            for call_id in list(self._calls):
                self._end(call_id, None, reason.again())
            self._on_lost()

    def _take(self, reply: pb.Reply, attached: Iterator[Data]) -> None:
        kind, call_id = reply.WhichOneof("answer"), reply.id
        error = wire.from_message(reply.error) if kind == "error" else None
        if self.refusals.unanswered:
            self.refusals.settle(call_id, error)
        call = self._calls.get(call_id)
        if kind == "chunk":
            (data,) = attachments.take(attached, [reply.attachment])
            try:
                if call:
                    call.take(reply, data)
            except Error as failure:
                self._end(call_id, None, failure)
            self.pipe.confirm()
            if call and reply.last and call.count_end():
                self._end(call_id, None, None)
        elif call and (error or call.count_end()):
            self._end(call_id, kind and getattr(reply, kind), error)

    def _end(self, call_id: int, answer: object, error: Error | None) -> None:
        if call := self._calls.pop(call_id, None):
            call.end(answer, error)


class Turn:
    """One call's requests, as they are put together. They share an id, so the first refusal is the call's."""

    __slots__ = ("_attachments", "_batch", "call", "id", "last", "link", "made", "named", "temporaries", "written")

    def __init__(self, link: Link, call_id: int, call: Call | None) -> None:
        self.link = link
        self.id = call_id
        self.call = call
        self._batch = pb.Batch()
        self._attachments: list[Data] = []
        self.made: list[int] = []  # Handles that outlive the call, if it succeeds.
        self.temporaries: list[int] = []  # Handles that are released behind it.
        self.named: list[int] = []
        self.written: list[int] = []

    @property
    def is_refused(self) -> bool:
        return bool(self.call and self.call.error)

    def request(self) -> pb.Request:
        """The next request, to fill in. The last one is what answers the call."""
        self.last: pb.Request = self._batch.requests.add(id=self.id, quiet=True, form=self.link.pipe.form)
        return self.last

    def attach(self, elements: Array) -> int:
        """Send an array's elements with the latest request, which names them by the number returned."""
        data, bits = attachments.pack(elements, self.link.pipe.form == _AS_BITS)
        self._attachments.append(data)
        entries = self.last.attachments
        entries.append(bits)
        return len(entries)

    def new_handle(self, temporary: bool = False) -> int:
        handle = next(self.link.handles)
        (self.temporaries if temporary else self.made).append(handle)
        return handle

    def touch(self, handles: Collection[int]) -> None:
        self.named += handles
        self.written += handles

    def flush(self) -> None:
        """Send the requests so far, since more data follows."""
        self._put(urgent=True, writes=False)
        self.link.check()
        self._batch, self._attachments = pb.Batch(), []

    def finish(self, quiet: bool, urgent: bool) -> None:
        self.last.quiet = quiet
        for handle in self.temporaries:
            self._batch.requests.add(quiet=True).release.handle = handle
        self._put(urgent, bool(self.written))
        self._attachments = []

    def _put(self, urgent: bool, writes: bool) -> None:
        parts = attachments.encode(self._batch, self._attachments)
        if (size := sum(map(len, parts))) > _LARGEST_REQUEST:
            raise InvalidArgument(f"a request may take {_LARGEST_REQUEST:,} bytes, not {size:,}")
        self.link.pipe.put(parts, urgent, writes)
