"""Waits that Ctrl-C interrupts on every platform."""

import concurrent.futures
import math
import threading
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# On Windows a wait on a lock sees no Ctrl-C until it ends, and elsewhere another thread may be given the signal.
_SLICE_SECONDS = 0.1


def wait(attempt: Callable[[float], object], timeout: float | None = None) -> bool:
    """Call `attempt(seconds)` until it gives something true, or the timeout has passed."""
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    while not attempt(max(min(deadline - time.monotonic(), _SLICE_SECONDS), 0)):
        if time.monotonic() >= deadline:
            return False
    return True


def interruptibly(blocking: Callable[[], T], check: Callable[[], None] = lambda: None) -> T:
    """Make a blocking call. After Ctrl-C, or an error from `check`, it goes on until the caller's clean-up ends it."""
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()

    def run() -> None:
        try:
            outcome.set_result(blocking())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="opfarm-wait", daemon=True).start()
    while not concurrent.futures.wait([outcome], _SLICE_SECONDS).done:
        check()
    return outcome.result()
