"""Who holds how much of a device's memory, and when a buffer goes back. Callers hold the session's monitor."""

import threading
from collections.abc import Iterable

from opfarm_proto import dtypes
from opfarm_proto.errors import OUT_OF_MEMORY, QuotaExceeded
from opfarm_proto.layout import Layout
from opfarm_server.backends.interface import Backend, Stream
from opfarm_server.session.monitor import Monitor
from opfarm_server.tensors import Buffer


class Budget:
    """The bytes of one device, which its sessions share."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.used = 0
        self._lock = threading.Lock()

    def take(self, nbytes: int) -> int:
        """Take the bytes and return 0, or else return how many are lacking."""
        with self._lock:
            lacking = max(self.used + nbytes - self.capacity, 0)
            if not lacking:
                self.used += nbytes
            return lacking

    def give_back(self, nbytes: int) -> None:
        with self._lock:
            self.used -= nbytes


class Memory:
    """One session's buffers. A buffer is freed when it has neither owners nor users."""

    def __init__(self, backend: Backend, budget: Budget, quota: int, monitor: Monitor) -> None:
        self._backend = backend
        self.budget = budget
        self._quota = quota
        self._monitor = monitor
        self.used = 0
        self._draining = 0  # Bytes that only queued work still holds.

    def allocate(self, dtype: str, layout: Layout, zero_on: Stream | None) -> Buffer:
        """A buffer with one owner."""
        nbytes = layout.size * dtypes.by_name(dtype).itemsize
        self._monitor.until(lambda: self._take(nbytes))
        try:
            memory = self._backend.allocate(nbytes, zero_on) if nbytes else None
        except BaseException:
            self.budget.give_back(nbytes)
            raise
        self.used += nbytes
        return Buffer(memory, dtype, layout)

    def has_room(self, nbytes: int) -> bool:
        return self.used + nbytes <= self._quota and self.budget.used + nbytes <= self.budget.capacity

    def own(self, buffers: Iterable[Buffer]) -> None:
        for buffer in buffers:
            buffer.owners += 1

    def disown(self, buffers: Iterable[Buffer]) -> None:
        for buffer in buffers:
            buffer.owners -= 1
            if not buffer.owners:
                self._draining += buffer.nbytes
                self._free_if_idle(buffer)

    def use(self, buffers: Iterable[Buffer]) -> None:
        for buffer in buffers:
            buffer.users += 1

    def stop_using(self, buffers: Iterable[Buffer]) -> None:
        for buffer in buffers:
            buffer.users -= 1
            self._free_if_idle(buffer)

    def _take(self, nbytes: int) -> bool:
        """False means that the bytes will be there once released buffers have drained."""
        if self._quota < self.budget.capacity and (over := self.used + nbytes - self._quota) > 0:
            if over <= self._draining:
                return False
            raise QuotaExceeded(
                f"out of device memory: {nbytes:,} bytes are wanted, and this session holds {self.used:,} of its "
                f"quota of {self._quota:,}",
                OUT_OF_MEMORY,
            )
        lacking = self.budget.take(nbytes)
        if lacking > self._draining:
            raise QuotaExceeded(
                f"out of device memory: {nbytes:,} bytes are wanted, and {nbytes - lacking:,} of "
                f"{self.budget.capacity:,} are free; this session holds {self.used:,}",
                OUT_OF_MEMORY,
            )
        return not lacking

    def _free_if_idle(self, buffer: Buffer) -> None:
        if buffer.owners or buffer.users:
            return
        nbytes = buffer.nbytes
        if nbytes:
            self._backend.free(buffer.memory)
        buffer.memory = None
        self._draining -= nbytes
        self.used -= nbytes
        self.budget.give_back(nbytes)
