"""What carries a session's messages: shared memory, a TCP socket, or a gRPC stream."""

import contextlib
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import grpc

from opfarm._outbox import Outbox
from opfarm._waiting import wait
from opfarm_proto import frames, lanes
from opfarm_proto.attachments import Data, join, reuse_freed_memory
from opfarm_proto.v1 import runtime_pb2 as pb

Metadata = tuple[tuple[str, str], ...]


class Pipe(ABC):
    name: str
    form = pb.Request.ATTACHED_AS_BITS

    def __init__(self) -> None:
        reuse_freed_memory()
        self.outbox = Outbox()

    @abstractmethod
    def put(self, parts: Sequence[Data], urgent: bool, writes: bool) -> None:
        """Send a message, whose parts may change afterwards. One that is not `urgent` would rather share.

        One that `writes` a tensor must not see such a change even if this call is interrupted.
        """

    @abstractmethod
    def replies(self) -> Iterator[bytes | memoryview]:
        """Each is to be used only until the next is asked for. It ends in OSError or RpcError, if not quietly."""

    def confirm(self) -> None:  # noqa: B027
        """Raise OSError unless what has been read of the latest message is what the server sent."""

    def close(self) -> None:
        self.outbox.close()


class GrpcPipe(Pipe):
    name = "grpc"

    def __init__(self, channel: grpc.Channel, metadata: Metadata) -> None:
        super().__init__()
        pipeline: Any = channel.stream_stream("/opfarm.v1.Runtime/Pipeline")
        self._call = pipeline(self._messages(), metadata=metadata)

    def put(self, parts: Sequence[Data], urgent: bool, writes: bool) -> None:
        self.outbox.put(join(parts))

    def replies(self) -> Iterator[bytes]:
        yield from self._call

    def close(self) -> None:
        super().close()
        self._call.cancel()

    def _messages(self) -> Iterator[bytes]:
        while self.outbox.await_items():
            yield join(self.outbox.take())


class _OverSockets(Pipe):
    """A thread sends together all the messages that wait."""

    def __init__(self, *sockets: socket.socket) -> None:
        super().__init__()
        self._sockets = sockets
        self._sending = threading.RLock()
        threading.Thread(target=self._send_outbox, name="opfarm-requests", daemon=True).start()

    def replies(self) -> Iterator[memoryview]:
        try:
            yield from self._receive()
        finally:
            self.close()
            with self._sending:
                self._free()

    def close(self) -> None:
        super().close()
        for connection in self._sockets:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    @abstractmethod
    def _send(self, parts: Sequence[Data]) -> None: ...

    @abstractmethod
    def _receive(self) -> Iterator[memoryview]: ...

    def _free(self) -> None:
        for connection in self._sockets:
            connection.close()

    def _send_outbox(self) -> None:
        # After a failure, the replies that have come are still read, and their end then closes the rest.
        with contextlib.suppress(OSError):
            while self.outbox.await_items():
                with self._sending:
                    if not self.outbox.closed:
                        self._send(self.outbox.take())
        self.outbox.close()


class SocketPipe(_OverSockets):
    """No caller writes to the socket, since Ctrl-C would leave half a message in it."""

    name = "tcp"

    def put(self, parts: Sequence[Data], urgent: bool, writes: bool) -> None:
        if len(parts) == 1 or writes:
            self.outbox.put(join(parts))
        else:
            self.outbox.lend(parts)

    def _send(self, parts: Sequence[Data]) -> None:
        frames.send(self._sockets[0], parts)

    def _receive(self) -> Iterator[memoryview]:
        return frames.receive(self._sockets[0])


class SharedPipe(_OverSockets):
    """A large or urgent message is sent by its caller, which saves waking a thread."""

    name = "shared-memory"
    form = pb.Request.ATTACHED  # Copying bytes is quicker than packing them.

    def __init__(self, requests: socket.socket, replies: socket.socket, memory: memoryview) -> None:
        self._sender = lanes.Sender(requests, memory[: lanes.LANE_BYTES])
        self._memory = memory
        super().__init__(requests, replies)

    def put(self, parts: Sequence[Data], urgent: bool, writes: bool) -> None:
        first = parts[0]
        if len(parts) == 1 and isinstance(first, bytes) and len(first) <= lanes.PACKET_BYTES:
            if not (urgent and not self.outbox.items and self._send_now(first)):
                self.outbox.put(first)
            return
        while not self.outbox.closed and not self._send_now(parts):
            self.outbox.wait_until_empty()

    def confirm(self) -> None:
        if self._memory[lanes.REVOKED]:
            raise ConnectionResetError("the server has taken the shared memory back")

    def _send(self, parts: Sequence[Data]) -> None:
        self._sender.send(parts)

    def _receive(self) -> Iterator[memoryview]:
        return lanes.receive(self._sockets[1], self._memory[lanes.LANE_BYTES : lanes.REVOKED])

    def _free(self) -> None:
        super()._free()
        del self._sender, self._memory  # The memory is unmapped with its last view.

    def _send_now(self, message: bytes | Sequence[Data]) -> bool:
        """False if earlier messages have to go first, or if plain bytes would have to wait."""
        try:
            if isinstance(message, bytes):
                return self._sending.acquire(False) and self._is_next() and self._sender.try_send(message)
            if not self._sending.acquire(False):
                wait(lambda seconds: self._sending.acquire(timeout=seconds))
            if is_next := self._is_next():
                self._sender.send(message)
            return is_next
        except OSError:
            self.outbox.close()  # The reader of the replies finds out why.
            return True
        finally:
            # Ctrl-C may land on either side of the acquiring, and inside any Python function that came first here.
            try:  # noqa: SIM105
                self._sending.release()
            except RuntimeError:
                pass

    def _is_next(self) -> bool:
        return not self.outbox.items and not self.outbox.closed
