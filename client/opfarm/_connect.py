"""Opens a session, and sees to it that the session ends."""

import _thread
import atexit
import ctypes
import os
import threading
import time
import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import grpc

from opfarm import _channel, _transport
from opfarm._channel import Route, setting
from opfarm._lease import Lease, request_for
from opfarm._link import Link
from opfarm._pipes import GrpcPipe, SharedPipe
from opfarm._private import start_private_server
from opfarm._queueing import acquire
from opfarm._results import Device
from opfarm._session import Session
from opfarm_proto import wire
from opfarm_proto.errors import Error, InvalidArgument, SessionLost, Unavailable
from opfarm_proto.units import parse_size
from opfarm_proto.v1 import pool_pb2 as pb

_SWITCHES = {
    "1": True,
    "true": True,
    "yes": True,
    "on": True,
    "": False,
    "0": False,
    "false": False,
    "no": False,
    "off": False,
}
_PROBE_SECONDS = 1.0
_RETRY_DIRECT_SECONDS = 300
# When a worker dies, its supervisor knows why a moment later.
_REASON_SECONDS = 3.0

_relayed_until: dict[str, float] = {}  # Targets whose workers a firewall seems to hide.


class _Connection(ExitStack):
    """All that has to be undone when a session ends. Only the process that opened it may do so."""

    def __init__(self) -> None:
        super().__init__()
        self._pid = os.getpid()
        self._closing = threading.Lock()
        atexit.register(self.disconnect)

    def disconnect(self) -> None:
        if os.getpid() == self._pid:
            with self._closing:
                self.close()
            atexit.unregister(self.disconnect)
        else:
            # Collecting a gRPC call cancels it, over the socket that a fork shares with its parent.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

    def abandon(self) -> None:
        """For the garbage collector, which may be running on one of the very threads that closing waits for."""
        _thread.start_new_thread(self.disconnect, ())


def connect(
    target: str | None = None,
    *,
    soc: str | None = None,
    backend: str | None = None,
    exclusive: bool | None = None,
    priority: int | None = None,
    wait: float | None = None,
    token: str | None = None,
    ca: str | os.PathLike[str] | None = None,
    memory: int | str | None = None,
    labels: Mapping[str, str] | None = None,
    transport: str | None = None,
) -> Session:
    """Open a session on the pool at `target` (HOST:PORT), or with none on a private server of this process's own.

    A target may name several hosts of one pool, with commas between, to fail over among.

    `soc`, `backend` and `labels` select the device; a private server emulates that chip family. The session shares
    its device unless it is `exclusive`. It waits its turn by `priority` (0) for up to `wait` seconds (600). `ca` is
    the PEM file that vouches for the server's certificate, and `memory` the most that the session may hold. Tensors
    travel by the first of "shared-memory", "tcp" and "grpc" that works. A `transport` of "shared-memory" insists on
    that, and either of the others skips those before it. Each argument falls back on its OPFARM_* variable.
    """
    request, size = request_for(soc, backend, priority, wait, labels), setting("memory", memory) or None
    request.exclusive, request.memory = _switch("exclusive", exclusive), parse_size(size) if size else 0
    transport = _transport.chosen(transport)
    private = setting("target", target) is None
    _channel.check_not_forked()
    connection = _Connection()
    try:
        if private:
            routes = [start_private_server(connection, request.backend or "cpu", request.soc, size)]
        else:
            routes = Route.to(target, token, ca)
        granted = acquire(connection, routes, request, "the private server" if private else None)
        session = _open(connection, *granted, transport)
    except BaseException:
        connection.disconnect()
        raise
    weakref.finalize(session, connection.abandon).atexit = False
    return session


def _open(
    connection: _Connection, route: Route, channel: grpc.Channel, lease: Lease, grant: pb.Grant, transport: str
) -> Session:
    metadata = (*route.metadata, (wire.SESSION_KEY, grant.session_id))
    found = _transport.outside_grpc(transport, route, channel, metadata)
    pipe = GrpcPipe(_direct_channel(connection, route, grant) or channel, metadata) if isinstance(found, str) else found
    link = Link(pipe, partial(_explain, lease), lease.close)
    connection.callback(link.close, SessionLost("the session was closed"))
    lease.watch(link.close)
    got = grant.device
    chip, cann_version, host = got.chip or None, got.cann_version or None, got.host or None
    device = Device(got.backend, got.soc, got.index, chip, cann_version, got.memory, host, dict(got.labels))
    # If the worker has died, its first call says so, which is the better reason.
    session = Session(link, device, connection.disconnect)
    if transport == SharedPipe.name != pipe.name:
        raise Unavailable(f"the transport is {transport}, but no memory can be shared: {found}")
    return session


def _direct_channel(connection: _Connection, route: Route, grant: pb.Grant) -> grpc.Channel | None:
    """A channel straight to the device's worker, if it can be reached. Nothing secret is sent to find out."""
    if not grant.endpoint.startswith(":") or time.monotonic() < _relayed_until.get(route.address, 0):
        return None
    direct = replace(route, address=route.address.rpartition(":")[0] + grant.endpoint)
    channel, start = connection.enter_context(direct.open()), time.monotonic()
    try:
        return channel if direct.is_serving(channel, grant.endpoint_check, _PROBE_SECONDS) else None
    except Error:
        channel.close()
        if time.monotonic() - start >= _PROBE_SECONDS:
            _relayed_until[route.address] = time.monotonic() + _RETRY_DIRECT_SECONDS
        return None


def _explain(lease: Lease, failure: Exception | None) -> Error:
    if lease.ended.wait(_REASON_SECONDS):
        return lease.reason
    if isinstance(failure, grpc.RpcError):
        return _channel.lost(lease.name, failure)
    return SessionLost(f"the session with {lease.name} was lost: {failure or 'the server hung up'}")


def _switch(name: str, given: bool | None) -> bool:
    text = (setting(name, given) or "").strip().lower()
    if text not in _SWITCHES:
        raise InvalidArgument(f"{name} must be true or false, not {text!r}")
    return _SWITCHES[text]
