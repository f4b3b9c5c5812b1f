"""One pipeline, on any transport: requests in order, and replies as they become ready."""

import queue
import threading
from collections.abc import Iterable, Iterator
from typing import Literal

from opfarm_proto import attachments, wire
from opfarm_proto.attachments import Data
from opfarm_proto.errors import InvalidArgument
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_server import limits
from opfarm_server.services.failures import as_error, parse
from opfarm_server.services.outgoing import Addressee, Outgoing, Send
from opfarm_server.session.answers import Answer, LateAnswer, ReadyAnswer
from opfarm_server.session.requests import Session

_STREAMED = ("read_tensor", "run")


class Pipeline:
    def __init__(self, session: Session, send: Send) -> None:
        self._session = session
        self._outgoing = Outgoing(send)
        # Answers that wait for work are sent by a second thread, once that work has finished. True asks for a flush.
        self._ready: queue.SimpleQueue[tuple[Addressee, str, Answer] | Literal[True] | None] = queue.SimpleQueue()
        self._due = 0
        self._due_changed = threading.Condition()
        self._second = threading.Thread(target=self._send_late_answers, name="opfarm-answers", daemon=True)

    def serve(self, messages: Iterable[bytes | memoryview]) -> None:
        """Nothing is kept of a message once the next is asked for."""
        self._second.start()
        try:
            for message in messages:
                leading, rest = attachments.peel(message)
                batch = parse(pb.Batch, rest)
                attached = iter([*leading, *batch.attachments])
                for request in batch.requests:
                    self._take(request, attached)
                if not all(request.patient for request in batch.requests):
                    self._outgoing.flush()
        finally:
            self._outgoing.flush()
            with self._due_changed:
                self._due_changed.wait_for(lambda: not self._due)
            self._ready.put(None)
            self._second.join()

    def _take(self, request: pb.Request, attached: Iterator[Data]) -> None:
        name, to = request.WhichOneof("call"), Addressee(request.id, request.part, request.quiet, request.form)
        try:
            own = attachments.take(attached, request.attachments[:])
            if name is None:
                raise InvalidArgument("the request holds no call that this server knows")
            answer = self._session.handle(name, getattr(request, name), self._flush_soon, own)
        except Exception as exception:
            self._outgoing.add(to, wire.to_message(as_error(exception)))
            if request.patient:  # Or the caller would send all the rest in vain.
                self._outgoing.flush()
            return
        if isinstance(answer, ReadyAnswer) and answer and to.form and not to.quiet:
            self._outgoing.attach(to, answer[0], last=True)
        elif not isinstance(answer, (ReadyAnswer, LateAnswer)):
            if not to.quiet:
                self._outgoing.add(to, answer)
        elif answer.is_ready:
            self._deliver(to, name, answer)
        else:
            if self._due >= limits.ANSWERS_DUE:
                self._outgoing.flush()
            with self._due_changed:
                self._due_changed.wait_for(lambda: self._due < limits.ANSWERS_DUE)
                self._due += 1
            answer.when_ready(lambda: self._ready.put((to, name, answer)))

    def _send_late_answers(self) -> None:
        while ready := self._ready.get():
            if ready is True:
                self._outgoing.flush()
                continue
            self._deliver(*ready)
            if self._ready.empty():
                self._outgoing.flush()
            with self._due_changed:
                self._due -= 1
                self._due_changed.notify()

    def _deliver(self, to: Addressee, name: str, answer: Answer) -> None:
        outgoing = self._outgoing
        try:
            try:
                for message in answer:
                    if not to.quiet:
                        outgoing.add(to, message)
            finally:
                if outgoing.borrows:
                    outgoing.flush()
                answer.close()
        except Exception as exception:
            outgoing.add(to, wire.to_message(as_error(exception)))
            return
        if not to.quiet and name in _STREAMED:
            outgoing.end(to)

    def _flush_soon(self) -> None:
        """The rest of a batch may wait for as long as a kernel runs, and the replies so far must not."""
        if self._outgoing.unsent:
            self._ready.put(True)
