"""The least that an operator can cost: reading its inputs and writing its output in order, on the kernels' threads."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from opfarm_kernels._threads import share
from opfarm_kernels.host import cpu_count
from peers import VERDICTS, in_place

Array = NDArray[Any]
MIN_PIECE = 1 << 19  # elements


@numba.njit(nogil=True)
def _read_and_write(a: Array, b: Array | None, out: Array) -> None:
    for i in range(a.size):
        out[i] = a[i] if b is None else a[i] ^ b[i]


@numba.njit(nogil=True)
def _update(a: Array, b: Array | None, _out: None) -> None:
    for i in range(a.size):
        if b is None:
            a[i] = ~a[i]
        else:
            a[i] ^= b[i]


@numba.njit(nogil=True)
def _read(a: Array, b: Array | None, _out: None) -> Any:
    seen = a[0]
    for i in range(a.size):
        seen = a.dtype.type(seen | (a[i] if b is None else a[i] ^ b[i]))
    return seen


def limit(operator: str, a: Array, b: Array | None, out: Array) -> Callable[[], None]:
    """A compiled call that moves the operator's bytes. Arrays are contiguous; `b` is None where it fits in a cache."""
    loop = _update if in_place(operator) else _read if operator in VERDICTS else _read_and_write
    threads = max(1, min(cpu_count(), a.size // MIN_PIECE))

    def pieces(array: Array | None) -> list[Any]:
        if array is None:
            return [None] * threads
        return np.array_split(array.reshape(-1).view(f"u{array.itemsize}"), threads)

    operands = (a.copy() if loop is _update else a, b, out if loop is _read_and_write else None)
    jobs = list(zip(*map(pieces, operands), strict=True))

    def run() -> None:
        unclaimed = dict(enumerate(jobs))

        def work(seat: int) -> None:
            for piece in range(seat, seat + threads):
                if job := unclaimed.pop(piece % threads, None):
                    loop(*job)

        share(work, threads)

    run()
    return run
