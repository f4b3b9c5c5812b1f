"""A session's Pipeline call: requests out in order, replies back to whoever awaits them."""

from __future__ import annotations

import contextlib
import itertools
import os
import queue
import threading
from collections.abc import Callable, Collection, Iterator
from typing import Any

import grpc

from opfarm._calls import FORKED, Call
from opfarm._refusals import Refusals, Unanswered
from opfarm._waiting import wait
from opfarm_proto import wire
from opfarm_proto.errors import Error, InvalidArgument, SessionLost
from opfarm_proto.v1 import runtime_pb2 as pb

_BYTES_IN_FLIGHT = 8 * wire.CHUNK_BYTES
# Requests that are ready share a message up to this size. With the largest request, that stays under gRPC's 4 MiB.
_SHARED_BYTES = wire.CHUNK_BYTES // 2
_LARGEST_REQUEST = 3 * wire.CHUNK_BYTES
# One call in this many gets a reply that it does not need, so that the record of unanswered calls stays short.
_ANSWER_EVERY = 1024


class Link:
    def __init__(
        self,
        channel: grpc.Channel,
        metadata: tuple[tuple[str, str], ...],
        explain: Callable[[grpc.RpcError], Error],
        on_lost: Callable[[], None],
    ) -> None:
        self._pid = os.getpid()
        self._explain = explain
        self._on_lost = on_lost
        self._order = threading.RLock()  # Held while one call sends, so that its requests stay together.
        self._ids = itertools.count(1)
        self.handles = itertools.count(1)
        self._outbox: queue.SimpleQueue[bytes | int | None] = queue.SimpleQueue()  # An int is a handle to release.
        self._bytes_put = self._bytes_sent = 0
        self._room: queue.SimpleQueue[None] = queue.SimpleQueue()  # Ctrl-C can leave an Event locked.
        self._calls: dict[int, Call] = {}
        self.refusals = Refusals()
        self.lost: Error | None = None
        pipeline: Any = channel.stream_stream(
            "/opfarm.v1.Runtime/Pipeline", response_deserializer=pb.Replies.FromString
        )
        self._replies = pipeline(self._batches(), metadata=metadata)
        threading.Thread(target=self._read, name="opfarm-replies", daemon=True).start()

    @property
    def is_forked(self) -> bool:
        return os.getpid() != self._pid

    def check(self) -> None:
        if self.is_forked:
            raise SessionLost(FORKED)
        if self.lost:
            raise self.lost.again()

    def send(self, compose: Callable[[Turn], None], call: Call | None) -> Turn:
        """Send the requests of one call. With no `call` to gather replies, only a refusal will come back."""
        self.check()
        try:
            wait(lambda seconds: self._order.acquire(timeout=seconds))
            turn = Turn(self, next(self._ids), call)
            if call:
                self._calls[turn.id] = call
                call.id, call.named = turn.id, turn.named
            else:
                self.refusals.unanswered.append(
                    Unanswered(turn.id, threading.current_thread(), turn.named, turn.written)
                )
            try:
                self.check()  # Had the link gone just now, nobody would end this call.
                compose(turn)
                turn.finish(quiet=not call and turn.id % _ANSWER_EVERY != 0)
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
            self._outbox.put(handle)

    def put(self, encoded: bytes) -> None:
        if len(encoded) > _LARGEST_REQUEST:
            raise InvalidArgument(f"a request may take {_LARGEST_REQUEST:,} bytes, not {len(encoded):,}")
        if self._bytes_put - self._bytes_sent > _BYTES_IN_FLIGHT:
            wait(self._wait_for_room)
            self.check()
        self._bytes_put += len(encoded)
        self._outbox.put(encoded)

    def close(self, reason: Error) -> None:
        self.lost = self.lost or reason
        self._outbox.put(None)
        self._replies.cancel()

    def _wait_for_room(self, seconds: float) -> bool:
        with contextlib.suppress(queue.Empty):
            self._room.get(timeout=seconds)
        return self._bytes_put - self._bytes_sent <= _BYTES_IN_FLIGHT or self.lost is not None

    def _batches(self) -> Iterator[bytes]:
        """All that is ready goes in one message, and a lone request goes at once. Encoded batches concatenate."""
        while True:
            parts: list[bytes] = []
            size = 0
            while not parts or (size < _SHARED_BYTES and not self._outbox.empty()):
                item = self._outbox.get()
                if item is None:
                    return
                if isinstance(item, int):
                    batch = pb.Batch()
                    batch.requests.add(quiet=True).release.handle = item
                    item = batch.SerializeToString()
                else:
                    self._bytes_sent += len(item)
                parts.append(item)
                size += len(item)
            if self._room.empty():
                self._room.put(None)
            yield b"".join(parts)

    def _read(self) -> None:
        reason: Error = SessionLost("the server ended the session")
        try:
            for replies in self._replies:
                for reply in replies.replies:
                    self._take(reply)
        except grpc.RpcError as failure:
            reason = self.lost or self._explain(failure)
        finally:
            self.close(reason)
            for call_id in list(self._calls):
                self._end(call_id, None, reason.again())
            self._on_lost()

    def _take(self, reply: pb.Reply) -> None:
        kind = reply.WhichOneof("answer")
        error = wire.from_message(reply.error) if kind == "error" else None
        self.refusals.settle(reply.id, error)
        if kind != "chunk":
            self._end(reply.id, kind and getattr(reply, kind), error)
        elif call := self._calls.get(reply.id):
            try:
                call.take(reply.chunk)
            except Error as failure:
                self._end(reply.id, None, failure)

    def _end(self, call_id: int, answer: object, error: Error | None) -> None:
        if call := self._calls.pop(call_id, None):
            call.end(answer, error)


class Turn:
    """One call's requests, as they are put together. They share an id, so the first refusal is the call's."""

    __slots__ = ("_batch", "_call", "_link", "id", "made", "named", "temporaries", "written")

    def __init__(self, link: Link, call_id: int, call: Call | None) -> None:
        self._link = link
        self.id = call_id
        self._call = call
        self._batch = pb.Batch()
        self.made: list[int] = []  # Handles that outlive the call, if it succeeds.
        self.temporaries: list[int] = []  # Handles that are released behind it.
        self.named: list[int] = []
        self.written: list[int] = []

    @property
    def is_refused(self) -> bool:
        return bool(self._call and self._call.error)

    def request(self) -> pb.Request:
        """The next request, to fill in. The last one is what answers the call."""
        request: pb.Request = self._batch.requests.add(id=self.id, quiet=True)
        return request

    def new_handle(self, temporary: bool = False) -> int:
        handle = next(self._link.handles)
        (self.temporaries if temporary else self.made).append(handle)
        return handle

    def touch(self, handles: Collection[int]) -> None:
        self.named += handles
        self.written += handles

    def flush(self) -> None:
        self._link.put(self._batch.SerializeToString())
        self._batch = pb.Batch()

    def finish(self, quiet: bool) -> None:
        self._batch.requests[-1].quiet = quiet
        for handle in self.temporaries:
            self._batch.requests.add(quiet=True).release.handle = handle
        self.flush()
