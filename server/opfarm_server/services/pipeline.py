"""One Runtime.Pipeline call: requests in order, and replies as they become ready."""

import queue
import threading
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Literal

from google.protobuf.message import Message

from opfarm_proto import wire
from opfarm_proto.errors import InvalidArgument
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_server import limits
from opfarm_server.services.failures import as_error
from opfarm_server.session.answers import LateAnswer
from opfarm_server.session.requests import Session

_FIELDS = {field.message_type: field.name for field in pb.Reply.DESCRIPTOR.oneofs_by_name["answer"].fields}
_STREAMED = ("read_tensor", "run")


class Pipeline:
    def __init__(self, session: Session, send: Callable[[bytes], None]) -> None:
        self._session = session
        self._send = send
        self._sending = threading.Lock()
        self._unsent: list[bytes] = []
        self._unsent_bytes = 0
        # Answers that wait for work are sent by a second thread, once that work has finished. True asks for a flush.
        self._ready: queue.SimpleQueue[tuple[pb.Request, LateAnswer] | Literal[True] | None] = queue.SimpleQueue()
        self._due = 0
        self._due_changed = threading.Condition()
        self._second = threading.Thread(target=self._send_late_answers, name="opfarm-answers", daemon=True)

    def serve(self, batches: Iterable[pb.Batch]) -> None:
        self._second.start()
        try:
            for batch in batches:
                for request in batch.requests:
                    self._take(request)
                self._flush()
        finally:
            with self._due_changed:
                self._due_changed.wait_for(lambda: not self._due)
            self._ready.put(None)
            self._second.join()

    def _take(self, request: pb.Request) -> None:
        name = request.WhichOneof("call")
        try:
            if name is None:
                raise InvalidArgument("the request holds no call that this server knows")
            answer = self._session.handle(name, getattr(request, name), self._flush_soon)
        except Exception as exception:
            self._reply(request.id, wire.to_message(as_error(exception)))
            return
        if not isinstance(answer, LateAnswer):
            if not request.quiet:
                self._reply(request.id, answer)
        elif answer.is_ready:
            self._deliver(request, answer)
        else:
            self._defer(request, name, answer)

    def _defer(self, request: pb.Request, name: str, answer: LateAnswer) -> None:
        # The request itself would keep its whole batch in memory.
        envelope = pb.Request(id=request.id, quiet=request.quiet)
        getattr(envelope, name).SetInParent()
        with self._due_changed:
            self._due_changed.wait_for(lambda: self._due < limits.ANSWERS_DUE)
            self._due += 1
        answer.when_ready(lambda: self._ready.put((envelope, answer)))

    def _send_late_answers(self) -> None:
        while ready := self._ready.get():
            if ready is True:
                self._flush()
                continue
            self._deliver(*ready)
            if self._ready.empty():
                self._flush()
            with self._due_changed:
                self._due -= 1
                self._due_changed.notify()

    def _deliver(self, request: pb.Request, answer: LateAnswer) -> None:
        try:
            with closing(answer):
                for message in answer:
                    if not request.quiet:
                        self._reply(request.id, message)
        except Exception as exception:
            self._reply(request.id, wire.to_message(as_error(exception)))
            return
        if not request.quiet and request.WhichOneof("call") in _STREAMED:
            self._reply(request.id, pb.Done())

    def _reply(self, request_id: int, message: Message) -> None:
        # Serialised messages concatenate into one, so each reply is encoded once and its size is known.
        replies = pb.Replies()
        replies.replies.add(id=request_id, **{_FIELDS[message.DESCRIPTOR]: message})
        encoded = replies.SerializeToString()
        with self._sending:
            self._unsent.append(encoded)
            self._unsent_bytes += len(encoded)
            if self._unsent_bytes >= wire.CHUNK_BYTES:
                self._send_unsent()

    def _flush_soon(self) -> None:
        """The rest of a batch may wait for as long as a kernel runs, and the replies so far must not."""
        if self._unsent:
            self._ready.put(True)

    def _flush(self) -> None:
        with self._sending:
            if self._unsent:
                self._send_unsent()

    def _send_unsent(self) -> None:
        encoded, self._unsent, self._unsent_bytes = b"".join(self._unsent), [], 0
        self._send(encoded)
