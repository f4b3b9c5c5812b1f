"""Pipelines outside gRPC: through shared memory for a client on this host, or else over a TCP socket of their own."""

import contextlib
import ipaddress
import logging
import secrets
import selectors
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial

from opfarm_proto import frames, lanes
from opfarm_proto.attachments import Data
from opfarm_proto.errors import Error, Unavailable
from opfarm_proto.machine import network_id
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_server.services.outgoing import Send
from opfarm_server.services.pipeline import Pipeline
from opfarm_server.services.shared_memory import shared
from opfarm_server.session.requests import Session
from opfarm_server.settings import Settings, split_address

_JOINING_SECONDS = 5.0
_SECRET_SECONDS = 1.0
_MOST_ADDRESSES = 16

logger = logging.getLogger(__name__)


def invite(settings: Settings, session: Session, request: pb.InviteRequest) -> pb.Invitation:
    if sys.platform != "linux":
        raise Unavailable("the server is not on Linux")
    invitation = pb.Invitation(client_secret=secrets.token_bytes(32), server_secret=secrets.token_bytes(32))
    is_here = request.network == network_id()
    if is_here and request.share_memory:
        invitation.name = secrets.token_bytes(16)
        listener = _listen(socket.AF_UNIX, socket.SOCK_SEQPACKET, [lanes.address(invitation.name)])
    elif addresses := _usable(settings, request.addresses[:_MOST_ADDRESSES], is_here):
        family = socket.AF_INET6 if ":" in addresses[0] else socket.AF_INET
        listener = _listen(family, socket.SOCK_STREAM, [(address, 0) for address in addresses])
        invitation.host, invitation.port = listener.getsockname()[:2]
    else:
        raise Unavailable("the server is on another host, or in another container")
    _Host(session, invitation, listener).start()
    return invitation


def _usable(settings: Settings, dialled: Iterable[str], is_here: bool) -> list[str]:
    """Those of the addresses that the client dialled on which this server may open another port.

    Only one that is the server's own can be bound. So a client behind a forwarded port is never sent to a stranger's.
    """
    if settings.tls_cert or settings.worker_ports or settings.listen.startswith("unix:"):
        return []
    with contextlib.suppress(ValueError, OSError):
        host = split_address(settings.listen)[0].strip("[]")
        own = {ipaddress.ip_address(each[4][0]) for each in socket.getaddrinfo(host, 0)}
        everywhere = {address.version for address in own if address.is_unspecified}
        return [
            str(address)
            for address in sorted(map(ipaddress.ip_address, dialled), key=lambda address: address.version)
            if (address in own or address.version in everywhere or 6 in everywhere)
            and (is_here or not address.is_loopback)
            and not address.is_unspecified
        ]
    return []


def _listen(family: int, kind: int, addresses: Iterable[str | tuple[str, int]]) -> socket.socket:
    for address in addresses:
        with contextlib.suppress(OSError), contextlib.ExitStack() as undo:
            listener = undo.enter_context(socket.socket(family, kind))
            listener.bind(address)
            listener.listen()
            undo.pop_all()
            return listener
    raise Unavailable("the server cannot open a socket where this client could reach it")


class _Host:
    """Waits for the one client that knows the invitation's secret, and serves it."""

    def __init__(self, session: Session, invitation: pb.Invitation, listener: socket.socket) -> None:
        self._session = session
        self._invitation = invitation
        self._listener = listener
        self._lock = threading.Lock()  # A descriptor must not be closed, and used again, while it is being shut down.
        self._sockets = [listener]
        self._hung_up = False

    def start(self) -> None:
        try:
            self._session.attach(self._hang_up)
            threading.Thread(target=self._serve, name="opfarm-pipeline", daemon=True).start()
        except BaseException:
            self._close()
            raise

    def _serve(self) -> None:
        try:
            connection = self._own(self._admit())
            with self._lock:
                self._listener.close()
            (self._serve_frames if self._invitation.port else self._serve_lanes)(connection)
        except (OSError, Error) as error:
            logger.debug("a pipeline has ended: %s", error)
        finally:
            self._close()

    def _admit(self) -> socket.socket:
        """Anyone may knock."""
        deadline, secret = time.monotonic() + _JOINING_SECONDS, self._invitation.client_secret
        self._listener.setblocking(False)
        while (left := deadline - time.monotonic()) > 0 and not self._hung_up:
            # A wait inside `accept` would spin once the listener has been shut down.
            with selectors.DefaultSelector() as selector:
                selector.register(self._listener, selectors.EVENT_READ)
                selector.select(left)
            connection, _ = self._listener.accept()
            with contextlib.suppress(OSError):
                connection.settimeout(_SECRET_SECONDS)
                if secrets.compare_digest(connection.recv(len(secret)), secret):
                    connection.settimeout(None)
                    return connection
            connection.close()
        raise TimeoutError("the client never came")

    def _serve_frames(self, connection: socket.socket) -> None:
        frames.prepare(connection)
        connection.sendall(self._invitation.server_secret)
        Pipeline(self._session, self._quietly(partial(frames.send, connection))).serve(frames.receive(connection))

    def _serve_lanes(self, requests: socket.socket) -> None:
        replies, theirs = map(self._own, socket.socketpair(requests.family, requests.type))
        with shared(requests, self._invitation.server_secret, theirs) as memory:
            send = self._quietly(lanes.Sender(replies, memory[lanes.LANE_BYTES : lanes.REVOKED]).send)
            Pipeline(self._session, send).serve(lanes.receive(requests, memory[: lanes.LANE_BYTES]))

    def _quietly(self, send: Callable[[list[Data]], None]) -> Send:
        """The answers to a client that has gone still have to be closed, one by one."""

        def attempt(parts: list[Data]) -> None:
            try:
                send(parts)
            except OSError:
                self._hang_up()

        return attempt

    def _hang_up(self) -> None:
        """It wakes any thread that waits for the client, who may be frozen."""
        with self._lock:
            self._hung_up = True
            for connection in self._sockets:
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def _own(self, connection: socket.socket) -> socket.socket:
        with self._lock:
            self._sockets.append(connection)
        if self._hung_up:
            self._hang_up()
        return connection

    def _close(self) -> None:
        with self._lock:
            while self._sockets:
                self._sockets.pop().close()
