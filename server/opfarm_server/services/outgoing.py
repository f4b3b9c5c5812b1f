"""A pipeline's replies, gathered into messages."""

import threading
from collections.abc import Callable
from typing import NamedTuple

from google.protobuf.message import Message

from opfarm_proto import attachments, wire
from opfarm_proto.attachments import Data
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_server.session.answers import Piece

Send = Callable[[list[Data]], None]

_FIELDS = {field.message_type: field.name for field in pb.Reply.DESCRIPTOR.oneofs_by_name["answer"].fields}
_REPLY_BYTES = 64  # More than a chunk's reply usually takes, beside its data.
_DONE = pb.Done()
_AS_BITS = pb.Request.ATTACHED_AS_BITS


class Addressee(NamedTuple):
    """What a reply needs of its request, which itself would keep its whole batch in memory."""

    id: int
    part: int
    quiet: bool
    form: int


class Outgoing:
    """Any thread may add to it. A message goes when it is full or is flushed."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._lock = threading.Lock()
        self._replies = pb.Replies()
        self._attachments: list[Data] = []
        self.unsent = 0  # Bytes, roughly.
        self.borrows = False  # It holds a view of a buffer, which must stay as it is until the next flush.

    def add(self, to: Addressee, message: Message | Piece) -> None:
        if isinstance(message, Piece) and to.form:
            self.attach(to, message, last=False)
            return
        whole = message.whole() if isinstance(message, Piece) else message
        with self._lock:
            self._replies.replies.add(id=to.id, part=to.part, **{_FIELDS[whole.DESCRIPTOR]: whole})
            self._count(whole.ByteSize())

    def attach(self, to: Addressee, piece: Piece, last: bool) -> None:
        """A `last` piece has its elements to itself."""
        data, bits = attachments.pack(piece.elements, to.form == _AS_BITS)
        with self._lock:
            self._replies.replies.add(id=to.id, part=to.part, chunk=piece.chunk, attachment=bits, last=last)
            self._attachments.append(data)
            self.borrows = self.borrows or not (last or isinstance(data, bytes))
            self._count(len(data))

    def end(self, to: Addressee) -> None:
        """No more chunks follow."""
        with self._lock:
            self._replies.replies.add(id=to.id, part=to.part, done=_DONE)
            self._count(0)

    def flush(self) -> None:
        with self._lock:
            if self.unsent:
                self._send_unsent()

    def _count(self, nbytes: int) -> None:
        self.unsent += nbytes + _REPLY_BYTES
        if self.unsent >= wire.CHUNK_BYTES:
            self._send_unsent()

    def _send_unsent(self) -> None:
        parts = attachments.encode(self._replies, self._attachments)
        self._replies, self._attachments, self.unsent = pb.Replies(), [], 0
        self._send(parts)
        self.borrows = False
