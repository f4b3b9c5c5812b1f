"""What carries a session's messages: a gRPC stream, or shared memory on the server's own host."""

from __future__ import annotations

import contextlib
import mmap
import os
import secrets
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import grpc

from opfarm._outbox import Outbox
from opfarm._waiting import wait
from opfarm_proto import lanes, wire
from opfarm_proto.attachments import Data, join, reuse_freed_memory
from opfarm_proto.errors import Unavailable
from opfarm_proto.machine import boot_id
from opfarm_proto.v1 import runtime_pb2 as pb

SHARED_MEMORY, TCP = "shared-memory", "tcp"
Metadata = tuple[tuple[str, str], ...]

_HANDSHAKE_SECONDS = 5.0


class Pipe(Protocol):
    name: str
    form: pb.Request.Form
    piece_bytes: int  # The data in one message of a large transfer.
    outbox: Outbox

    def put(self, parts: Sequence[Data], urgent: bool) -> None:
        """Send a message, whose parts may change afterwards. One that is not `urgent` would rather share."""

    def replies(self) -> Iterator[bytes | memoryview]:
        """Each is to be used only until the next is asked for. It ends in OSError or RpcError, if not quietly."""

    def close(self) -> None: ...


class GrpcPipe:
    name = TCP
    form = pb.Request.ATTACHED_AS_BITS
    piece_bytes = int(os.environ.get("PT", 1 << 20))

    def __init__(self, channel: grpc.Channel, metadata: Metadata) -> None:
        reuse_freed_memory()
        self.outbox = Outbox()
        pipeline: Any = channel.stream_stream("/opfarm.v1.Runtime/Pipeline")
        self._call = pipeline(self._messages(), metadata=metadata)

    def put(self, parts: Sequence[Data], urgent: bool) -> None:
        self.outbox.put(join(parts))

    def replies(self) -> Iterator[bytes]:
        yield from self._call

    def close(self) -> None:
        self.outbox.close()
        self._call.cancel()

    def _messages(self) -> Iterator[bytes]:
        while self.outbox.await_items():
            yield self.outbox.take()


class SharedPipe:
    """A large or urgent message is sent by its caller. Others go by a thread, which sends together all that wait."""

    name = SHARED_MEMORY
    form = pb.Request.ATTACHED  # Copying bytes is quicker than packing them.
    piece_bytes = int(os.environ.get("PS", 2 << 20))

    def __init__(self, channel: grpc.Channel, metadata: Metadata) -> None:
        """It raises Unavailable, with the reason, where memory cannot be shared."""
        try:
            self._out, self._in, memory = _join(_invitation(channel, metadata))
        except OSError as error:
            raise Unavailable(f"the server's socket cannot be reached, as from another container: {error}") from None
        self._sender = lanes.Sender(self._out, memory[: lanes.LANE_BYTES])
        self._incoming = memory[lanes.LANE_BYTES :]
        self._sending = threading.RLock()
        self.outbox = Outbox()
        threading.Thread(target=self._send_outbox, name="opfarm-requests", daemon=True).start()

    def put(self, parts: Sequence[Data], urgent: bool) -> None:
        first = parts[0]
        if len(parts) == 1 and isinstance(first, bytes) and len(first) <= lanes.PACKET_BYTES:
            if not (urgent and not self.outbox.items and self._send_now(first)):
                self.outbox.put(first)
            return
        while not self.outbox.closed and not self._send_now(parts):
            self.outbox.wait_until_below(0)

    def replies(self) -> Iterator[memoryview]:
        try:
            yield from lanes.receive(self._in, self._incoming)
        finally:
            self.close()
            with self._sending:
                self._out.close()
                self._in.close()
                del self._sender, self._incoming  # The memory is unmapped with its last view.

    def close(self) -> None:
        self.outbox.close()
        for connection in (self._out, self._in):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _send_now(self, message: bytes | Sequence[Data]) -> bool:
        """False if earlier messages have to go first, or if plain bytes would have to wait."""
        try:
            if isinstance(message, bytes):
                return self._sending.acquire(False) and self._is_next() and self._sender.try_send(message)
            wait(lambda seconds: self._sending.acquire(timeout=seconds))
            if is_next := self._is_next():
                self._sender.send(message)
            return is_next
        except OSError:
            self.close()  # The reader of the replies finds out why.
            return True
        finally:
            # Ctrl-C may land on either side of the acquiring, and inside any Python function that came first here.
            try:  # noqa: SIM105
                self._sending.release()
            except RuntimeError:
                pass

    def _is_next(self) -> bool:
        return not self.outbox.items and not self.outbox.closed

    def _send_outbox(self) -> None:
        with contextlib.suppress(OSError):
            while self.outbox.await_items():
                with self._sending:
                    if not self.outbox.closed:
                        self._sender.send([self.outbox.take()])
        self.close()


def _invitation(channel: grpc.Channel, metadata: Metadata) -> pb.Invitation:
    if sys.platform != "linux":
        raise Unavailable("only Linux shares memory")
    share: Any = channel.unary_unary("/opfarm.v1.Runtime/ShareMemory")
    request = pb.ShareMemoryRequest(boot_id=boot_id()).SerializeToString()
    try:
        return pb.Invitation.FromString(share(request, metadata=metadata, timeout=_HANDSHAKE_SECONDS))
    except grpc.RpcError as failure:
        raise Unavailable(str(wire.from_call(failure) or failure.details())) from None


def _join(invitation: pb.Invitation) -> tuple[socket.socket, socket.socket, memoryview]:
    with contextlib.ExitStack() as undo, contextlib.ExitStack() as always:
        out = undo.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        out.settimeout(_HANDSHAKE_SECONDS)
        out.connect(lanes.address(invitation.name))
        out.send(invitation.client_secret, socket.MSG_NOSIGNAL)
        secret, descriptors, _, _ = socket.recv_fds(out, len(invitation.server_secret), 2)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
            always.callback(os.close, descriptor)
        if len(descriptors) != 2 or not secrets.compare_digest(secret, invitation.server_secret):
            raise ConnectionRefusedError("what answered is not the server")
        memory = memoryview(mmap.mmap(descriptors[0], 2 * lanes.LANE_BYTES))
        replies = socket.socket(fileno=os.dup(descriptors[1]))
        for connection in (out, replies):
            connection.settimeout(None)
        undo.pop_all()
    return out, replies, memory
