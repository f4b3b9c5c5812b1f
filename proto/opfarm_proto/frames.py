"""Messages over a plain TCP connection between Linux hosts, each after its length. Python copies no large part."""

import socket
import struct
import sys
from collections.abc import Iterator, Sequence

import numpy as np

from opfarm_proto.attachments import LARGE, Data, join
from opfarm_proto.wire import LARGEST_MESSAGE

_LENGTH = struct.Struct("<I")
_CACHE_LINE = 64


def prepare(connection: socket.socket) -> None:
    """A connection that a router has dropped in silence then fails in 25 s, as gRPC's does."""
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if sys.platform == "linux":
        for option, value in ((socket.TCP_KEEPIDLE, 10), (socket.TCP_KEEPINTVL, 5), (socket.TCP_KEEPCNT, 3)):
            connection.setsockopt(socket.IPPROTO_TCP, option, value)


def send(connection: socket.socket, parts: Sequence[Data]) -> None:
    if sys.platform != "linux":
        raise OSError("only Linux sends frames")
    short: list[Data] = [_LENGTH.pack(sum(map(len, parts)))]
    for part in parts[:-1]:
        if len(part) < LARGE:
            short.append(part)
            continue
        for data in (join(short), part):
            connection.sendall(data, socket.MSG_MORE | socket.MSG_NOSIGNAL)  # type: ignore[arg-type, unused-ignore]
        short = []
    connection.sendall(join([*short, parts[-1]]), socket.MSG_NOSIGNAL)


def receive(connection: socket.socket) -> Iterator[memoryview]:
    """Messages until the sender has gone. Each is to be used only until the next is asked for."""
    memory = np.empty(LARGEST_MESSAGE + _CACHE_LINE, np.uint8)
    message, header = memory[-memory.ctypes.data % _CACHE_LINE :].data, memoryview(bytearray(_LENGTH.size))
    while _fill(connection, header):
        (length,) = _LENGTH.unpack(header)
        if length > LARGEST_MESSAGE:
            raise ConnectionAbortedError("a message is too long")
        if not _fill(connection, message[:length]):
            return
        yield message[:length]


def _fill(connection: socket.socket, memory: memoryview) -> bool:
    while memory:
        if not (count := connection.recv_into(memory, 0, socket.MSG_WAITALL)):
            return False
        memory = memory[count:]
    return True
