"""Keeps freed blocks of device or pinned memory for reuse, since CANN's own allocation is slow."""

import threading
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from opfarm_proto.errors import QuotaExceeded

_SMALLEST = 512
_LARGEST_STEP = 2 << 20
_PADDING = 32  # CANN puts this many bytes after an allocation, and kernels may read them.


class Block(NamedTuple):
    address: int
    size: int


class BlockCache:
    """Each block is a whole allocation of CANN's, so it has CANN's alignment and padding."""

    def __init__(
        self,
        allocate: Callable[[int], int],
        free: Callable[[int], None],
        limit: int,
        zero: Callable[[list[Block]], None] | None,
    ) -> None:
        """Idle blocks are given back before all blocks together would pass `limit` bytes.

        With `zero`, memory is also wiped as it comes from CANN and goes back.
        """
        self._allocate = allocate
        self._zero = zero
        self._padding = _PADDING if zero else 0  # Our own, since CANN's cannot be written.
        self._dirty: set[Block] = set()  # Taken since they were last wiped.
        self._stale: set[Block] = set()  # Idle, and still holding an earlier session's bytes.
        self._free = free
        self._limit = limit
        self._lock = threading.Lock()
        self._idle: defaultdict[int, list[Block]] = defaultdict(list)
        self._total = 0

    def take(self, nbytes: int) -> Block:
        # Sizes go up in eighths, so that tensors of nearly the same size share blocks.
        step = min(max(1 << nbytes.bit_length() >> 4, _SMALLEST), _LARGEST_STEP)
        size = -(-nbytes // step) * step
        with self._lock:
            if self._stale:
                self._wipe(list(self._stale))
            block = self._idle[size].pop() if self._idle.get(size) else self._new(size)
            if self._zero:
                self._dirty.add(block)
        return block

    def give_back(self, block: Block) -> None:
        """No queued work may name the block."""
        with self._lock:
            self._idle[block.size].append(block)

    def forget(self) -> None:
        """Every block is idle. The wiping may take long, so it is left to the next `take` or `wipe`."""
        with self._lock:
            self._stale |= self._dirty
            self._dirty.clear()

    def wipe(self) -> None:
        with self._lock:
            self._wipe(list(self._stale))

    def empty(self) -> None:
        with self._lock:
            self._trim(0)

    def _new(self, size: int) -> Block:
        self._trim(self._limit - size)
        try:
            address = self._allocate(size + self._padding)
        except QuotaExceeded:
            self._trim(0)
            address = self._allocate(size + self._padding)
        block = Block(address, size)
        try:
            self._wipe([block])
        except BaseException:
            self._free(address)
            raise
        self._total += size
        return block

    def _wipe(self, blocks: list[Block]) -> None:
        if self._zero and blocks:
            self._zero([Block(address, size + self._padding) for address, size in blocks])
            self._dirty.difference_update(blocks)
            self._stale.difference_update(blocks)

    def _trim(self, total: int) -> None:
        surplus = []
        for size in sorted(self._idle, reverse=True) if self._total > total else ():
            while self._idle[size] and self._total > total:
                self._total -= size
                surplus.append(self._idle[size].pop())
        self._wipe(surplus)  # If that fails they are never freed, which is safer than that they come back as they are.
        for block in surplus:
            self._free(block.address)
