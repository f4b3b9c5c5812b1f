"""Calls that await an answer, and the Future that shows one to users."""

from __future__ import annotations

import concurrent.futures
import functools
import os
import sys
import threading
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

import numpy as np

from opfarm._arrays import Array, empty
from opfarm._waiting import wait
from opfarm_proto import dtypes
from opfarm_proto.attachments import Data
from opfarm_proto.errors import Error, SessionLost, WaitTimeout
from opfarm_proto.v1 import runtime_pb2 as pb

T = TypeVar("T")

FORKED = "this process is a fork of the one that opened the session, and gRPC does not survive a fork"
_NOTHING = memoryview(bytearray())


class Call:
    """Gathers the replies to one call. `answer` is its last message, and `arrays` the tensors before that."""

    __slots__ = (
        "_parts",
        "_parts_due",
        "_unfilled",
        "answer",
        "arrays",
        "ended",
        "error",
        "id",
        "named",
        "on_end",
        "written",
    )

    def __init__(self, on_end: Callable[[Call], None] | None = None) -> None:
        self.id = 0
        self.named: Collection[int] = ()  # The handles that it reads or waits on.
        self.written: Collection[int] = ()
        self.arrays: dict[int, Any] = {}  # By parameter. None where the operator wrote nothing.
        self._unfilled = _NOTHING
        self._parts: Sequence[Array] = ()
        self._parts_due = 0
        self.answer: Any = None
        self.error: Error | None = None
        self.on_end = on_end
        self.ended = threading.Lock()
        self.ended.acquire()

    def gather(self, parameter: int, result: Array, parts: Sequence[Array]) -> None:
        """The answer comes as a chunk and an end for each of these parts of one result, in any order."""
        self.arrays[parameter], self._parts, self._parts_due = result, parts, len(parts)

    def take(self, reply: pb.Reply, data: Data) -> None:
        if self._parts:
            part = self._parts[reply.part]
            part[...] = np.ndarray(part.shape, part.dtype, data)
            return
        if reply.chunk.HasField("header"):
            header = reply.chunk.header
            if header.unwritten:
                self.arrays[header.parameter] = None
                return
            array = self.arrays[header.parameter] = empty(tuple(header.shape[:]), dtypes.by_name(header.dtype))
            self._unfilled = array.ravel().view(np.uint8).data
        self._unfilled[: len(data)] = data  # type: ignore[assignment, unused-ignore]
        self._unfilled = self._unfilled[len(data) :]

    def count_end(self) -> bool:
        """Note that an answer has ended, and tell whether it was the last."""
        self._parts_due -= 1
        return self._parts_due <= 0

    def end(self, answer: object, error: Error | None) -> None:
        if self._unfilled and not error:
            error = Error(f"the server's answer was {len(self._unfilled):,} bytes short")
        self.answer, self.error = answer, error
        self.ended.release()
        if self.on_end:
            self.on_end(self)

    def wait(self, timeout: float | None = None) -> bool:
        return wait(lambda seconds: self.ended.acquire(timeout=seconds), timeout)


@functools.cache
def _callback_thread() -> concurrent.futures.Executor:
    return concurrent.futures.ThreadPoolExecutor(1, "opfarm-callbacks")


def _asked_by_python_itself() -> bool:
    """Whether a Future's method was called by asyncio or by `wait`, whose look at an error tells the user nothing."""
    return sys._getframe(2).f_globals.get("__name__") in ("asyncio.futures", "concurrent.futures._base")


class Future(concurrent.futures.Future[T]):
    """The result of `submit`. The work is already on its way, so it cannot be cancelled."""

    def __init__(self) -> None:
        super().__init__()
        self._pid = os.getpid()
        self._on_seen: Callable[[], None] | None = None
        self.has_callbacks = False
        self.set_running_or_notify_cancel()
        # Ctrl-C can leave the base class's condition locked, which would stop the thread that reads replies. So
        # waiters keep off it until that thread is done with it.
        self._settled = False
        self._gate = threading.Lock()
        self._gate.acquire()

    def succeed(self, result: T) -> None:
        self.set_result(result)
        self._settle()

    def fail(self, error: BaseException, on_seen: Callable[[], None]) -> None:
        self._on_seen = on_seen
        self.set_exception(error)
        self._settle()

    def __bool__(self) -> bool:
        if _asked_by_python_itself():  # `concurrent.futures.wait` counts failed Futures this way.
            return True
        raise TypeError("a Future is neither true nor false; test its result()")

    def result(self, timeout: float | None = None) -> T:
        if error := self.exception(timeout):
            raise error
        return super().result()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if not self._settled:
            if os.getpid() != self._pid:
                raise SessionLost(FORKED)
            if not wait(self._pass_gate, timeout) and not self.done():
                raise _FutureTimeout(f"the call has not finished after {timeout} s")
        if self._on_seen and not _asked_by_python_itself():
            self._on_seen()
        return super().exception()

    def add_done_callback(self, fn: Callable[[concurrent.futures.Future[T]], object]) -> None:
        """A callback may call the session, so it never runs on the thread that reads the session's replies."""
        self.has_callbacks = True
        if self.done():
            super().add_done_callback(fn)
        else:
            super().add_done_callback(lambda _: _callback_thread().submit(super(Future, self).add_done_callback, fn))

    def _settle(self) -> None:
        self._settled = True
        self._gate.release()

    def _pass_gate(self, seconds: float) -> bool:
        if self._gate.acquire(timeout=seconds):
            self._gate.release()
        return self._settled


class _FutureTimeout(WaitTimeout, concurrent.futures.TimeoutError):
    """Before Python 3.11, a Future's timeout is not the built-in one."""
