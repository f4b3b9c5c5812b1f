"""The CPU back end's memory. Large blocks are kept for reuse, since fresh pages can cost more than filling them."""

import contextlib
import mmap
import threading

import numpy as np

from opfarm_proto.errors import OUT_OF_MEMORY, QuotaExceeded
from opfarm_server.tensors import Array

_HUGE_PAGE = 2 << 20
_MOST_KEPT = 1 << 30


class HostMemory:
    """It keeps blocks only while it has users, and no more than a quarter of the device's size."""

    def __init__(self, capacity: int) -> None:
        self._limit = min(capacity // 4, _MOST_KEPT)
        self._lock = threading.Lock()
        self._idle: list[Array] = []  # The oldest first.
        self._users = 0

    def take(self, nbytes: int, zeroed: bool) -> Array:
        try:
            if nbytes < _HUGE_PAGE:
                return np.zeros(nbytes, np.uint8)
            size = -(-nbytes // _HUGE_PAGE) * _HUGE_PAGE
            if (block := self._reuse(size)) is None:
                return _fresh(size)
        except (MemoryError, OSError) as error:
            raise QuotaExceeded(f"the host refused {nbytes:,} bytes: {error}", OUT_OF_MEMORY) from None
        if zeroed:
            block[:nbytes] = 0
        return block

    def give_back(self, block: Array) -> None:
        if _HUGE_PAGE <= len(block) <= self._limit:
            with self._lock:
                self._idle += [block] if self._users else []
                while sum(map(len, self._idle)) > self._limit:
                    del self._idle[0]

    def count_users(self, change: int) -> None:
        with self._lock:
            self._users += change
            if not self._users:
                self._idle.clear()

    def _reuse(self, size: int) -> Array | None:
        with self._lock:
            places = [place for place, block in enumerate(self._idle) if len(block) == size]
            return self._idle.pop(places[-1]) if places else None


def _fresh(size: int) -> Array:
    """The system's memory comes zeroed, and goes back with its last reference."""
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    with contextlib.suppress(AttributeError, OSError):  # Linux only, and not on every kernel.
        pages.madvise(mmap.MADV_HUGEPAGE)  # type: ignore[attr-defined, unused-ignore]
    return np.frombuffer(pages, np.uint8)
