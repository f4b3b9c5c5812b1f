"""Helper threads, lent to whichever call finds them idle."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from queue import SimpleQueue

from opfarm_kernels.host import cpu_count

thread_count = cache(cpu_count)


class _Offer:
    """Work that a helper may take up. Whoever holds `turn` decides: the helper by working, the caller by closing."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work: Callable[[], None] | None = work
        self._turn = threading.Lock()

    def take(self, done: Callable[[], None]) -> None:
        with self._turn:
            # Work fails only before it claims anything, for want of scratch memory, and the caller then does it all.
            with suppress(MemoryError):
                if self._work is not None:
                    self._work()
            done()

    def close(self) -> None:
        """Wait for a helper that has started, and turn away one that has not."""
        with self._turn:
            self._work = None


class _Helpers:
    def __init__(self) -> None:
        self._idle: deque[SimpleQueue[_Offer]] = deque()
        self._started = False
        self._starting = threading.Lock()

    def offer(self, work: Callable[[int], None], wanted: int) -> list[_Offer]:
        if not self._started:
            self._start()
        offers = []
        with suppress(IndexError):  # none is idle
            for seat in range(1, wanted + 1):
                inbox = self._idle.pop()
                offers.append(_Offer(partial(work, seat)))
                inbox.put(offers[-1])
        return offers

    def _start(self) -> None:
        # A process at its limit of threads carries on with those that it has.
        with self._starting, suppress(RuntimeError):
            if self._started:
                return
            self._started = True
            for number in range(1, thread_count()):
                inbox: SimpleQueue[_Offer] = SimpleQueue()
                threading.Thread(target=self._serve, args=(inbox,), name=f"opfarm-kernel-{number}", daemon=True).start()
                self._idle.append(inbox)

    def _serve(self, inbox: SimpleQueue[_Offer]) -> None:
        while True:
            # Idle again before the caller returns, so that its next call finds this helper.
            inbox.get().take(done=lambda: self._idle.append(inbox))


_helpers = _Helpers()


def _forget_helpers() -> None:
    global _helpers
    _helpers = _Helpers()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_helpers)


def share(work: Callable[[int], None], threads: int) -> None:
    """Run `work` here and on up to `threads - 1` idle helpers, never waiting for a busy one.

    Each run of `work` gets a seat number, 0 for the caller. It must claim pieces of the job until none is left, so
    that any one run can finish the job alone.
    """
    offers = _helpers.offer(work, threads - 1) if threads > 1 else ()
    try:
        work(0)
    finally:
        for offer in offers:
            offer.close()
