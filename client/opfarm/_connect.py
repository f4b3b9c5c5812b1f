"""Opens a session, and sees to it that the session ends."""

import _thread
import atexit
import ctypes
import os
import threading
import weakref
from contextlib import ExitStack
from functools import partial
from typing import Any, cast

import grpc

from opfarm import _channel
from opfarm._link import Link
from opfarm._private import PrivateServer
from opfarm._results import Device
from opfarm._session import Session
from opfarm._waiting import interruptibly
from opfarm_proto import __version__, wire
from opfarm_proto.errors import SessionLost, Unavailable
from opfarm_proto.v1 import pool_pb2 as pb
from opfarm_proto.v1.pool_pb2_grpc import PoolStub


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
    memory: int | str | None = None,
) -> Session:
    """Open a session on the server at `target` (HOST:PORT), or with none on a private server of this process's own.

    `soc` and `backend` select the device; a private server emulates that chip family. `memory` sizes a private
    server's device. Each argument falls back on its OPFARM_* variable.
    """
    target = _channel.setting("target", target)
    soc, backend = _channel.setting("soc", soc), _channel.setting("backend", backend)
    if backend and backend.lower() == "auto":  # `opfarm serve` reads the same variable.
        backend = None
    _channel.check_not_forked()
    connection = _Connection()
    try:
        metadata: tuple[tuple[str, str], ...] = ()
        if target is None:
            size = _channel.setting("memory", None if memory is None else str(memory))
            server = PrivateServer((backend or "cpu").lower(), soc, size or None)
            connection.callback(server.stop)
            address, metadata = server.address, ((wire.TOKEN_KEY, f"Bearer {server.secret}"),)
        else:
            address = _channel.address_of(target)
        channel = connection.enter_context(_channel.open_channel(address))
        request = pb.OpenSessionRequest(client_version=__version__, soc=soc, backend=backend)
        updates = PoolStub(channel).OpenSession(request, metadata=metadata)  # type: ignore[no-untyped-call]
        connection.callback(updates.cancel)
        grant = interruptibly(partial(_await_grant, address, updates))
        name = address if target else "the private server"
        link = Link(channel, (*metadata, (wire.SESSION_KEY, grant.session_id)), partial(_channel.lost, name))
        connection.callback(link.close, SessionLost("the session was closed"))
        session = Session(link, _device(grant.device), connection.disconnect)
    except BaseException:
        connection.disconnect()
        raise
    weakref.finalize(session, connection.abandon).atexit = False
    return session


def _await_grant(address: str, updates: Any) -> pb.Grant:
    try:
        for update in updates:
            if update.HasField("grant"):
                return cast(pb.Grant, update.grant)
    except grpc.RpcError as failure:
        raise _channel.unreachable(address, failure) from None
    raise Unavailable(f"the server at {address} granted no device")


def _device(device: pb.Device) -> Device:
    chip, cann_version = device.chip or None, device.cann_version or None
    return Device(device.backend, device.soc, device.index, chip, cann_version, device.memory)
