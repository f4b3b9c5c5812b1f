"""Requests that wait for the thread that sends them."""

import contextlib
import queue
from collections import deque
from collections.abc import Callable, Sequence

from opfarm._waiting import wait
from opfarm_proto.attachments import Data
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_proto.wire import CHUNK_BYTES

_BYTES_WAITING = 2 * CHUNK_BYTES
_SHARED_BYTES = CHUNK_BYTES // 2


class Outbox:
    """One thread at a time puts, and one takes. It signals through queues, since Ctrl-C can leave an Event locked."""

    def __init__(self) -> None:
        self.items: deque[bytes | int | list[Data]] = deque()  # An int is a handle to release.
        self.closed = False
        self._bytes_put = self._bytes_taken = 0
        self._in_hand: list[Data] = []  # What was taken last, until the taker comes back for more.
        self._arrivals: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._departures: queue.SimpleQueue[None] = queue.SimpleQueue()

    def put(self, encoded: bytes) -> None:
        if self._bytes_put - self._bytes_taken > _BYTES_WAITING:
            self._wait(lambda: self._bytes_put - self._bytes_taken <= _BYTES_WAITING or not self.items)
        self._bytes_put += len(encoded)
        self._add(encoded)

    def lend(self, parts: Sequence[Data]) -> None:
        """Have a message sent from where its parts lie, and wait for that."""
        loan = list(parts)
        self._add(loan)
        self._wait(lambda: not loan)

    def release(self, handle: int) -> None:
        """Safe in a finaliser: it takes no lock and never waits."""
        self._add(handle)

    def close(self) -> None:
        self.closed = True
        _ring(self._arrivals)
        _ring(self._departures)

    def wait_until_empty(self) -> None:
        self._wait(lambda: not self.items)

    def await_items(self) -> bool:
        """What was taken before has been sent. False once the outbox is closed."""
        self._in_hand.clear()
        _ring(self._departures)
        while not self.items and not self.closed:
            self._arrivals.get()
        return not self.closed

    def take(self) -> list[Data]:
        """The parts of one message, with all that is ready up to a size. Encoded batches concatenate."""
        parts: list[Data] = []
        size = 0
        while self.items and size < _SHARED_BYTES:
            item = self.items[0]
            if isinstance(item, int):
                item = pb.Batch(requests=[pb.Request(quiet=True, release={"handle": item})]).SerializeToString()
            elif parts and (isinstance(item, list) or len(item) > _SHARED_BYTES):
                break
            elif isinstance(item, list):
                self.items.popleft()
                self._in_hand = item
                return item
            else:
                self._bytes_taken += len(item)
            self.items.popleft()
            parts.append(item)
            size += len(item)
        _ring(self._departures)
        return parts

    def _add(self, item: bytes | int | list[Data]) -> None:
        self.items.append(item)
        _ring(self._arrivals)

    def _wait(self, is_over: Callable[[], bool]) -> None:
        def attempt(seconds: float) -> bool:
            if not is_over() and not self.closed:
                with contextlib.suppress(queue.Empty):
                    self._departures.get(timeout=seconds)
                    return is_over()
                _ring(self._arrivals)  # Ctrl-C may have come between an item and its ring.
            return is_over() or self.closed

        wait(attempt)


def _ring(bell: "queue.SimpleQueue[None]") -> None:
    if bell.empty():
        bell.put(None)
