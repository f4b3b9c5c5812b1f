"""Keeps freed blocks of device or pinned memory for reuse, since CANN's own allocation is slow."""

import threading
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from opfarm_proto.errors import QuotaExceeded

_SMALLEST = 512
_LARGEST_STEP = 2 << 20


class Block(NamedTuple):
    address: int
    size: int


class BlockCache:
    """Each block is a whole allocation of CANN's, so it has CANN's alignment and padding."""

    def __init__(self, allocate: Callable[[int], int], free: Callable[[int], None], limit: int) -> None:
        """Idle blocks are given back before all blocks together would pass `limit` bytes."""
        self._allocate = allocate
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
            if self._idle.get(size):
                return self._idle[size].pop()
            self._trim(self._limit - size)
            try:
                address = self._allocate(size)
            except QuotaExceeded:
                self._trim(0)
                address = self._allocate(size)
            self._total += size
        return Block(address, size)

    def give_back(self, block: Block) -> None:
        """No queued work may name the block."""
        with self._lock:
            self._idle[block.size].append(block)

    def empty(self) -> None:
        with self._lock:
            self._trim(0)

    def _trim(self, total: int) -> None:
        for size in sorted(self._idle, reverse=True) if self._total > total else ():
            while self._idle[size] and self._total > total:
                self._total -= size
                self._free(self._idle[size].pop().address)
