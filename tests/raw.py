"""A client that speaks the socket pipelines by itself, with none of the SDK's code, and so can break their rules."""

import contextlib
import mmap
import os
import socket
import struct

import grpc

from opfarm_proto.machine import network_id
from opfarm_proto.v1 import pool_pb2, pool_pb2_grpc, runtime_pb2_grpc
from opfarm_proto.v1 import runtime_pb2 as pb
from pool.farm import background
from servers import PATIENCE

PACKET, SLOT, SLOTS = 48 << 10, 4 << 20, 3
LANE = SLOTS * SLOT
NOTICE = struct.Struct("<xBIQ")


def batch(*requests, attachments=()):
    return pb.Batch(requests=requests, attachments=attachments).SerializeToString()


def leading(attachments):
    """The start of a message, with each attachment on a multiple of 64."""
    encoded = b""
    for data in attachments:
        field = pb.Batch(attachments=[data]).SerializeToString()
        gap = -(len(encoded) + 2 + len(field) - len(data)) % 64
        encoded += bytes((3 << 3 | 2, gap)) + bytes(gap) + field
    return encoded


class RawSession(contextlib.ExitStack):
    def __init__(self, channel, metadata=(), **wanted):
        super().__init__()
        self.channel = channel
        self.lease = pool_pb2_grpc.PoolStub(channel).OpenSession(
            pool_pb2.OpenSessionRequest(**wanted), metadata=metadata
        )
        self.callback(self.lease.cancel)
        self.grant = next(self.lease).grant
        self.metadata = [*metadata, ("opfarm-session", self.grant.session_id)]
        self.stub = runtime_pb2_grpc.RuntimeStub(channel)

    def invite(self, transport, **fields):
        asked = {"network": network_id(), "share_memory": transport == "shared-memory", "addresses": ["127.0.0.1"]}
        return self.stub.Invite(pb.InviteRequest(**asked | fields), metadata=self.metadata, timeout=PATIENCE)

    def knock(self, invitation):
        """A socket on which nothing has been said yet."""
        kind = (socket.AF_INET, socket.SOCK_STREAM) if invitation.port else (socket.AF_UNIX, socket.SOCK_SEQPACKET)
        connection = self.enter_context(socket.socket(*kind))
        connection.settimeout(PATIENCE)
        connection.connect(
            (invitation.host, invitation.port) if invitation.port else f"\0opfarm-{invitation.name.hex()}"
        )
        return connection

    def accept(self, invitation):
        connection = self.knock(invitation)
        connection.sendall(invitation.client_secret)
        secret, descriptors, _, _ = socket.recv_fds(connection, len(invitation.server_secret), 2)
        assert secret == invitation.server_secret
        if invitation.port:
            return Frames(connection)
        self.callback(os.close, descriptors[0])
        replies = self.enter_context(socket.socket(fileno=descriptors[1]))
        replies.settimeout(PATIENCE)
        return Lanes(connection, replies, descriptors[0], self.enter_context(mmap.mmap(descriptors[0], 2 * LANE)))

    def join(self, transport):
        return self.accept(self.invite(transport))

    def exchange(self, transport, messages):
        """All that comes back before the server ends the pipeline."""
        replies = []
        if transport == "grpc":
            method = self.channel.stream_stream("/opfarm.v1.Runtime/Pipeline")
            call = method(iter(messages), metadata=self.metadata, timeout=PATIENCE)
            with contextlib.suppress(grpc.RpcError):
                replies.extend(call)
            assert call.code() in (grpc.StatusCode.OK, grpc.StatusCode.INVALID_ARGUMENT), call
            return replies
        pipe = self.join(transport)

        def send():
            with contextlib.suppress(ConnectionError):
                for message in filter(None, messages):
                    pipe.send(message)
            with contextlib.suppress(OSError):
                pipe.requests.shutdown(socket.SHUT_WR)

        sent = background(send)
        replies.extend(iter(pipe.receive, None))
        sent.result(PATIENCE)
        return replies


class _Pipe:
    """`receive` gives None once the server has hung up."""

    def ask(self, **call):
        self.send(batch(pb.Request(**call)))
        return pb.Replies.FromString(self.receive()).replies[0]


class Frames(_Pipe):
    def __init__(self, connection):
        self.requests = self.replies = connection

    def send(self, message):
        self.requests.sendall(struct.pack("<I", len(message)) + message)

    def receive(self):
        with contextlib.suppress(ConnectionError):
            return self._read(int.from_bytes(self._read(4), "little"))
        return None

    def _read(self, count):
        data = b""
        while len(data) < count:
            if not (more := self.requests.recv(count - len(data))):
                raise ConnectionResetError
            data += more
        return data


class Lanes(_Pipe):
    def __init__(self, requests, replies, descriptor, memory):
        self.requests, self.replies, self.descriptor, self.memory = requests, replies, descriptor, memory

    def send(self, message):
        if len(message) <= PACKET:
            self.requests.send(message)
            return
        self.memory[: len(message)] = message
        self.requests.send(NOTICE.pack(0, len(message), 1))
        self.requests.recv(8)

    def receive(self):
        with contextlib.suppress(ConnectionError):
            while (packet := self.replies.recv(PACKET)) and not packet[0]:
                slot, length, number = NOTICE.unpack(packet)
                message = self.memory[LANE + slot * SLOT : LANE + slot * SLOT + length]
                with contextlib.suppress(ConnectionError):
                    self.replies.send(struct.pack("<Q", number))
                if message:
                    return message
            return packet or None
        return None
