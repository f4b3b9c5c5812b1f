"""Finds the quickest way to a session's server: shared memory, or else a TCP socket, or else gRPC's own connection."""

import contextlib
import os
import secrets
import socket
import sys
import time
from mmap import mmap
from typing import Any

import grpc

from opfarm._channel import Route, setting
from opfarm._lease import logger
from opfarm._pipes import GrpcPipe, Metadata, Pipe, SharedPipe, SocketPipe
from opfarm_proto import frames, lanes, wire
from opfarm_proto.errors import InvalidArgument, Unavailable
from opfarm_proto.machine import network_id
from opfarm_proto.v1 import runtime_pb2 as pb

_CHOICES = ("auto", SharedPipe.name, SocketPipe.name, GrpcPipe.name)
_HANDSHAKE_SECONDS = 4.0
# A firewall may drop a connection in silence, so it gets only this much longer than twice a call's time.
_GRACE_SECONDS = 0.02


def chosen(given: str | None) -> str:
    transport = (setting("transport", given) or "auto").strip().lower()
    if transport not in _CHOICES:
        raise InvalidArgument(f"transport must be one of {', '.join(_CHOICES)}, not {transport!r:.40}")
    return transport


def outside_grpc(transport: str, route: Route, channel: grpc.Channel, metadata: Metadata) -> Pipe | str:
    """A pipe, or why there is none."""
    if transport == GrpcPipe.name:
        return "gRPC was asked for"
    try:
        return _open(transport, route, channel, metadata)
    except (Unavailable, OSError) as error:
        logger.debug("tensors will travel over gRPC: %s", error)
        return str(error)


def _open(transport: str, route: Route, channel: grpc.Channel, metadata: Metadata) -> Pipe:
    if sys.platform != "linux":
        raise Unavailable("this host is not Linux")
    request = pb.InviteRequest(network=network_id(), share_memory=transport != SocketPipe.name)
    if transport != SharedPipe.name and not route.uses_tls and not route.address.startswith("unix:"):
        with contextlib.suppress(OSError, UnicodeError):
            found = socket.getaddrinfo(route.address.rpartition(":")[0].strip("[]"), 0, type=socket.SOCK_STREAM)
            request.addresses.extend(str(each[4][0]) for each in found)
    invite: Any = channel.unary_unary("/opfarm.v1.Runtime/Invite")
    start = time.monotonic()
    try:
        answer = invite(request.SerializeToString(), metadata=metadata, timeout=_HANDSHAKE_SECONDS)
    except grpc.RpcError as failure:
        raise Unavailable(str(wire.from_call(failure) or failure.details())) from None
    invitation = pb.Invitation.FromString(answer)
    if not invitation.port:
        return _share_memory(invitation)
    if invitation.host not in request.addresses:
        raise Unavailable("the server offered an address that was not asked for")
    return _dial(invitation, _GRACE_SECONDS + 2 * (time.monotonic() - start))


def _dial(invitation: pb.Invitation, patience: float) -> SocketPipe:
    with contextlib.ExitStack() as undo:
        connection = undo.enter_context(socket.create_connection((invitation.host, invitation.port), patience))
        connection.settimeout(_HANDSHAKE_SECONDS)
        connection.sendall(invitation.client_secret)
        _check(connection.recv(len(invitation.server_secret)), invitation)
        frames.prepare(connection)
        undo.pop_all()
    return SocketPipe(connection)


def _share_memory(invitation: pb.Invitation) -> SharedPipe:
    if sys.platform != "linux":
        raise Unavailable("this host is not Linux")
    with contextlib.ExitStack() as undo, contextlib.ExitStack() as always:
        requests = undo.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        requests.settimeout(_HANDSHAKE_SECONDS)
        requests.connect(lanes.address(invitation.name))
        requests.send(invitation.client_secret, socket.MSG_NOSIGNAL)
        secret, descriptors, _, _ = socket.recv_fds(requests, len(invitation.server_secret), 2)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
            always.callback(os.close, descriptor)
        _check(secret if len(descriptors) == 2 else b"", invitation)
        memory = memoryview(mmap(descriptors[0], lanes.REGION_BYTES))
        replies = socket.socket(fileno=os.dup(descriptors[1]))
        for connection in (requests, replies):
            connection.settimeout(None)
        undo.pop_all()
    return SharedPipe(requests, replies, memory)


def _check(secret: bytes, invitation: pb.Invitation) -> None:
    if not secrets.compare_digest(secret, invitation.server_secret):
        raise Unavailable("what answered is not the server")
