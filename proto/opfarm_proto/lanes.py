"""Messages from one process to another on the same Linux host, through a packet socket and shared memory.

A short message is a packet. A long one is put in a slot of the memory, and a notice of it is the packet. The receiver
answers a notice with its number once it has finished with the slot. Neither side trusts what the other writes.
"""

import contextlib
import selectors
import socket
import struct
import sys
from collections.abc import Iterator, Sequence

import numpy as np

from opfarm_proto.attachments import Data, join
from opfarm_proto.wire import LARGEST_MESSAGE

PACKET_BYTES = 48 << 10
_SLOTS = 3
_SLOT_BYTES = LARGEST_MESSAGE
LANE_BYTES = _SLOTS * _SLOT_BYTES
# The memory is a lane for requests, one for replies, and a byte that the server sets before it takes their pages back.
REVOKED = 2 * LANE_BYTES
REGION_BYTES = REVOKED + 1

# A zero byte, with which no protobuf message starts; the slot; the message's length; the notice's number.
_NOTICE = struct.Struct("<xBIQ")
_RECEIPT = struct.Struct("<Q")
_SLICE_SECONDS = 0.1  # Another thread may be given Ctrl-C's signal, so the sender looks up now and then.
if sys.platform == "linux":
    _AT_ONCE = int(socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
else:
    _AT_ONCE = 0


def address(name: bytes) -> str:
    """An abstract socket, which goes with its process. The form keeps a server from naming another program's."""
    return f"\0opfarm-{name.hex()}"


class Sender:
    """For one thread at a time. A message is sent whole or not at all, wherever Ctrl-C lands."""

    def __init__(self, connection: socket.socket, memory: memoryview) -> None:
        self._socket = connection
        self._slots = np.frombuffer(memory, np.uint8).reshape(_SLOTS, _SLOT_BYTES)
        self._numbers = [0] * _SLOTS  # Of each slot's last notice.
        self._noticed = self._finished = 0

    def try_send(self, packet: bytes) -> bool:
        """Send a short message if that takes no waiting."""
        try:
            self._socket.send(packet, _AT_ONCE)
        except BlockingIOError:
            return False
        return True

    def send(self, parts: Sequence[Data]) -> None:
        length = sum(map(len, parts))
        if length <= PACKET_BYTES:
            self._send_packet(join(parts))
            return
        slot, start = self._free_slot(), 0
        for part in parts:
            self._slots[slot, start : (start := start + len(part))] = np.frombuffer(part, np.uint8)
        self._numbers[slot] = self._noticed = self._noticed + 1
        self._send_packet(_NOTICE.pack(slot, length, self._noticed))

    def _send_packet(self, packet: bytes) -> None:
        while not self.try_send(packet):
            self._wait(selectors.EVENT_WRITE)

    def _free_slot(self) -> int:
        """The first, since that is the likeliest to be in a cache."""
        while True:
            with contextlib.suppress(BlockingIOError):
                while self._finished < self._noticed:
                    receipt = self._socket.recv(_RECEIPT.size, _AT_ONCE)
                    if len(receipt) != _RECEIPT.size:
                        raise ConnectionResetError("the other side has gone")
                    (self._finished,) = _RECEIPT.unpack(receipt)
            for slot, number in enumerate(self._numbers):
                if number <= self._finished:
                    return slot
            if not self._wait(selectors.EVENT_READ):
                # Ctrl-C can lose a notice or a receipt. An empty notice gets a receipt that covers them all.
                self._noticed = max(self._numbers)
                self.try_send(_NOTICE.pack(0, 0, self._noticed))

    def _wait(self, event: int) -> bool:
        with selectors.DefaultSelector() as selector:
            selector.register(self._socket, event)
            return bool(selector.select(_SLICE_SECONDS))


def receive(connection: socket.socket, memory: memoryview) -> Iterator[memoryview]:
    """Messages until the sender has gone. Each is to be used only until the next is asked for."""
    packet = memoryview(bytearray(PACKET_BYTES + 1))
    while length := connection.recv_into(packet):
        if length > PACKET_BYTES:
            raise ConnectionAbortedError("a packet is too long")
        if packet[0]:
            yield packet[:length]
            continue
        slot, size, number = _NOTICE.unpack_from(packet)
        if length != _NOTICE.size or slot >= _SLOTS or size > _SLOT_BYTES:
            raise ConnectionAbortedError("a notice names no slot")
        if size:
            yield memory[slot * _SLOT_BYTES :][:size]
        with contextlib.suppress(BlockingIOError):
            connection.send(_RECEIPT.pack(number), _AT_ONCE)
