"""Runs one call: finds its program, and has this thread and any idle helpers walk the tiles."""

import ctypes
import threading
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opfarm_kernels._machine_code import loop
from opfarm_kernels._program import Program
from opfarm_kernels._records import CACHE_LINE, Job
from opfarm_kernels._threads import share


class Stop:
    """Cancels the calls that were given it, from any thread. Their results are then unspecified."""

    __slots__ = ("_address", "_flag")

    def __init__(self) -> None:
        self._flag = ctypes.c_int64()
        self._address = ctypes.addressof(self._flag)

    def set(self) -> None:
        self._flag.value = 1

    def is_set(self) -> bool:
        return bool(self._flag.value)


class _Scratch(threading.local):
    """A thread's staging memory, kept between calls because fresh pages fault."""

    size = 0
    address = 0

    def reserve(self, size: int) -> int:
        if size > self.size:
            self._memory = ctypes.create_string_buffer(size + CACHE_LINE)
            self.address = -(-ctypes.addressof(self._memory) // CACHE_LINE) * CACHE_LINE
            self.size = size
        return self.address


_NEVER = Stop()
_scratch = _Scratch()
_program = lru_cache(maxsize=1024)(Program)


@cache
def _walker() -> Callable[[int, int, int], None]:
    # ctypes releases the GIL for the length of the call.
    return ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3)(loop("walk", "build"))


def launch(
    predicate: str,
    common: np.dtype[Any],
    a: NDArray[Any],
    b: NDArray[Any],
    out: NDArray[Any] | None,
    stop: Stop | None,
    rtol: float = 0.0,
    atol: float = 0.0,
) -> bool:
    """Apply a predicate to every element. False if the predicate or `stop` ended the walk early."""
    if (a if out is None else out).size == 0:
        return True
    a_address, b_address = a.ctypes.data, b.ctypes.data
    out_address = 0 if out is None else out.ctypes.data
    program = _program(
        predicate,
        common,
        (a.shape, a.strides, a.dtype),
        (b.shape, b.strides, b.dtype),
        None if out is None else (out.shape, out.strides, out.dtype),
    )
    job = Job(program.plan, a_address, b_address, out_address, (stop or _NEVER)._address, rtol, atol)
    walk = _walker()

    # The default keeps what the job points to alive for a helper, should an interrupt end this call first.
    def work(seat: int, _alive: object = (program, a, b, out, stop)) -> None:
        walk(ctypes.addressof(job), _scratch.reserve(program.scratch_bytes), seat)

    share(work, program.threads)
    return not job.halted
