"""Requests that wait for the thread that sends them."""

import contextlib
import queue
from collections import deque

from opfarm._waiting import wait
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_proto.wire import CHUNK_BYTES

_BYTES_WAITING = int(__import__("os").environ.get("BW",6)) * CHUNK_BYTES
_SHARED_BYTES = CHUNK_BYTES // 2


class Outbox:
    """One thread at a time puts, and one takes. It signals through queues, since Ctrl-C can leave an Event locked."""

    def __init__(self) -> None:
        self.items: deque[bytes | int] = deque()  # An int is a handle to release.
        self.closed = False
        self._bytes_put = self._bytes_taken = 0
        self._arrivals: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._departures: queue.SimpleQueue[None] = queue.SimpleQueue()

    def put(self, encoded: bytes) -> None:
        if self._bytes_put - self._bytes_taken > _BYTES_WAITING:
            self.wait_until_below(_BYTES_WAITING)
        self._bytes_put += len(encoded)
        self.items.append(encoded)
        self._ring()

    def release(self, handle: int) -> None:
        """Safe in a finaliser: it takes no lock and never waits."""
        self.items.append(handle)
        self._ring()

    def close(self) -> None:
        self.closed = True
        self._ring()

    def wait_until_below(self, nbytes: int) -> None:
        def attempt(seconds: float) -> bool:
            self._ring()
            with contextlib.suppress(queue.Empty):
                self._departures.get(timeout=seconds)
            return self._bytes_put - self._bytes_taken < nbytes or not self.items or self.closed

        wait(attempt)

    def await_items(self) -> bool:
        """False once it is closed."""
        while not self.items and not self.closed:
            self._arrivals.get()
        return not self.closed

    def take(self) -> bytes:
        """All that is ready, up to a size, as one message. Encoded batches concatenate."""
        parts: list[bytes] = []
        size = 0
        while self.items:
            item = self.items[0]
            if isinstance(item, int):
                item = pb.Batch(requests=[pb.Request(quiet=True, release={"handle": item})]).SerializeToString()
            elif parts and size + len(item) > _SHARED_BYTES:
                break
            else:
                self._bytes_taken += len(item)
            self.items.popleft()
            parts.append(item)
            if (size := size + len(item)) > _SHARED_BYTES:
                break
        if self._departures.empty():
            self._departures.put(None)
        return b"".join(parts)

    def _ring(self) -> None:
        if self._arrivals.empty():
            self._arrivals.put(None)
