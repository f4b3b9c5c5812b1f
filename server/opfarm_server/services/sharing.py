"""A pipeline through shared memory, for a client on this host."""

import contextlib
import logging
import mmap
import os
import secrets
import socket
import sys
import threading
import time

from opfarm_proto import lanes
from opfarm_proto.attachments import Data
from opfarm_proto.errors import Error, Unavailable
from opfarm_proto.machine import boot_id
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_server.services.pipeline import Pipeline
from opfarm_server.session.requests import Session

_JOINING_SECONDS = 5.0
_SECRET_SECONDS = 1.0

logger = logging.getLogger(__name__)


def invite(session: Session, request: pb.ShareMemoryRequest) -> pb.Invitation:
    if sys.platform != "linux":
        raise Unavailable("only a server on Linux shares memory")
    if request.boot_id != boot_id():
        raise Unavailable("the server is on another host")
    host = _Host(session)
    session.attach(host.hang_up)
    try:
        host.start()
    except OSError as error:
        raise Unavailable(f"the server cannot open a socket: {error}") from None
    return host.invitation


class _Host:
    """Waits for the one client that knows the invitation's secret, and serves it."""

    def __init__(self, session: Session) -> None:
        self._session = session
        name, client_secret, server_secret = (secrets.token_bytes(size) for size in (16, 32, 32))
        self.invitation = pb.Invitation(name=name, client_secret=client_secret, server_secret=server_secret)
        self._lock = threading.Lock()  # A descriptor must not be closed, and used again, while it is being shut down.
        self._sockets: list[socket.socket] = []
        self._hung_up = False

    def start(self) -> None:
        with contextlib.ExitStack() as undo:
            undo.callback(self._close)
            listener = self._own(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            listener.bind(lanes.address(self.invitation.name))
            listener.listen()
            threading.Thread(target=self._serve, args=(listener,), name="opfarm-shared", daemon=True).start()
            undo.pop_all()

    def hang_up(self) -> None:
        """It wakes any thread that waits for the client, who may be frozen."""
        with self._lock:
            self._hung_up = True
            for connection in self._sockets:
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def _serve(self, listener: socket.socket) -> None:
        try:
            requests = self._own(self._admit(listener))
            with self._lock:
                listener.close()
            replies, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            with theirs:
                self._own(replies)
                region = _hand_over(requests, self.invitation.server_secret, theirs)
            try:
                self._converse(requests, replies, memoryview(region))
            finally:
                region.madvise(mmap.MADV_REMOVE)  # type: ignore[attr-defined, unused-ignore]
        except (OSError, Error) as error:
            logger.debug("a client's shared memory is given up: %s", error)
        finally:
            self._close()

    def _admit(self, listener: socket.socket) -> socket.socket:
        """Any user of the host can reach the socket."""
        deadline, secret = time.monotonic() + _JOINING_SECONDS, self.invitation.client_secret
        while (left := deadline - time.monotonic()) > 0 and not self._hung_up:
            listener.settimeout(left)
            connection, _ = listener.accept()
            with contextlib.suppress(OSError):
                connection.settimeout(_SECRET_SECONDS)
                if secrets.compare_digest(connection.recv(len(secret)), secret):
                    connection.settimeout(None)
                    return connection
            connection.close()
        raise TimeoutError("the client never came")

    def _converse(self, requests: socket.socket, replies: socket.socket, memory: memoryview) -> None:
        sender = lanes.Sender(replies, memory[lanes.LANE_BYTES :])

        def send(parts: list[Data]) -> None:
            try:
                sender.send(parts)
            except OSError:
                self.hang_up()

        Pipeline(self._session, send).serve(lanes.receive(requests, memory[: lanes.LANE_BYTES]))

    def _own(self, connection: socket.socket) -> socket.socket:
        with self._lock:
            self._sockets.append(connection)
        if self._hung_up:
            self.hang_up()
        return connection

    def _close(self) -> None:
        with self._lock:
            while self._sockets:
                self._sockets.pop().close()


def _hand_over(connection: socket.socket, secret: bytes, replies: socket.socket) -> mmap.mmap:
    """Make the memory, and give it to the client. It has no name, so it goes with the last process that maps it."""
    if sys.platform != "linux":
        raise OSError("only Linux has sealed memory")
    import fcntl

    descriptor = os.memfd_create("opfarm", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    try:
        os.ftruncate(descriptor, 2 * lanes.LANE_BYTES)
        # A client that shrank it would kill this process with SIGBUS.
        fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL)
        region = mmap.mmap(descriptor, 2 * lanes.LANE_BYTES)
        socket.send_fds(connection, [secret], [descriptor, replies.fileno()])
    finally:
        os.close(descriptor)
    return region
