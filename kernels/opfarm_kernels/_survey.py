"""Measures how an output differs from its golden, in one pass over pieces that it asks for.

The pieces are cut at fixed places and added up exactly. So on one machine the findings depend, to the last bit, only
on the values in row-major order: not on the threads, the strides, or where the values came from.
"""

import ctypes
import math
import threading
from collections.abc import Callable, Hashable
from functools import cache, lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from opfarm_kernels._machine_code import loop
from opfarm_kernels._picture import Picture
from opfarm_kernels._records import CACHE_LINE
from opfarm_kernels._survey_records import STAGE_BYTES, Setup, Tally
from opfarm_kernels._threads import share, thread_count
from opfarm_kernels._totals import Totals

PIECE = 1 << 20  # elements
_MOST_THREADS = 8  # Each may hold a piece of both sides, and more would only wait for memory and the GIL.
_SAFE_SQUARES = (1e-280, 1e280)
_SHIFT = 600

# Gives the elements from a place in row-major order, as many as its second argument holds, contiguous and in native
# byte order. It may fill and return that array, or return memory of its own.
Reader = Callable[[int, NDArray[Any]], NDArray[Any]]


class Gauge(Hashable, Protocol):
    """What makes a pair a mismatch, and how errors are measured."""

    @property
    def arithmetic(self) -> str:
        """float32, float64, complex64 or complex128. It holds both dtypes, except that 64-bit integers take float64."""

    @property
    def rtol(self) -> float: ...

    @property
    def atol(self) -> float: ...

    @property
    def ratio_limit(self) -> float:
        """Unless 0, this replaces the tolerances: |a - g| / (|g| + 1e-7) must be below it."""

    @property
    def overflow(self) -> float:
        """Unless 0, an infinite output matches a golden of its sign that is at least this large."""

    @property
    def equal_nan(self) -> bool: ...

    @property
    def grid(self) -> tuple[int, int, float]:
        """The output dtype's fraction bits, lowest normal exponent and largest value, which define its ULP."""


def survey(
    size: int,
    actual: tuple[np.dtype[Any], Reader],
    golden: tuple[np.dtype[Any], Reader],
    gauge: Gauge,
    *,
    on_piece: Callable[[int], object] = lambda elements: None,
    picture: Picture | None = None,
    in_order: bool = False,
) -> dict[str, Any]:
    """The findings: the counts, maxima and worst errors that `_survey_records` names, and those that `Totals` derives.

    The readers and `on_piece` are called from several threads, unless `in_order` is set. Any of them may raise to
    end the survey.
    """
    template, a_dtype, g_dtype = _prepare(actual[0], golden[0], gauge)
    run = _entry(a_dtype, g_dtype)
    totals, lock = Totals(), threading.Lock()
    starts = iter(range(0, size, PIECE))
    failures: list[BaseException] = []

    def work(_seat: int) -> None:
        setup = Setup.from_buffer_copy(template)
        stage = ctypes.create_string_buffer(3 * STAGE_BYTES + CACHE_LINE)
        setup.stage = -(-ctypes.addressof(stage) // CACHE_LINE) * CACHE_LINE
        if picture:
            setup.draw = loop("survey", "draw", a_dtype, g_dtype)
            picture.add_layer(setup)
        spares = [np.empty(min(size, PIECE), dtype) for dtype, _ in (actual, golden)]
        while not failures:
            with lock:
                start = next(starts, None)
            if start is None:
                return
            a, g = actual[1](start, spares[0][: size - start]), golden[1](start, spares[1][: size - start])
            a, g = _without_float8(a), _without_float8(g)
            tally, shifts = run(setup, a, g, start), (0, 0)
            if gauge.arithmetic in ("float64", "complex128"):
                shifts = _shift(tally.a_squares, a.dtype), _shift(tally.g_squares, g.dtype)
            if any(shifts):
                scaled = Setup.from_buffer_copy(setup)
                scaled.draw, scaled.a_scale, scaled.g_scale = 0, 2.0 ** shifts[0], 2.0 ** shifts[1]
                tally = run(scaled, a, g, start)
            with lock:
                totals.add(tally, start, a, g, *shifts)
            on_piece(len(a))

    def guarded(seat: int) -> None:
        try:
            work(seat)
        except BaseException as failure:
            failures.append(failure)

    share(guarded, 1 if in_order else min(thread_count(), _MOST_THREADS, -(-size // PIECE)))
    if failures:
        del failures[1:]
        raise failures.pop()
    return totals.findings()


@lru_cache(maxsize=256)
def _prepare(actual: np.dtype[Any], golden: np.dtype[Any], gauge: Gauge) -> tuple[Setup, str, str]:
    """The settings, and the two dtypes that the loop reads once blocks are widened."""
    fraction_bits, lowest_exponent, largest = gauge.grid
    real = np.finfo(gauge.arithmetic)
    setup = Setup(
        rtol=min(gauge.rtol, float(real.max)),
        atol=min(gauge.atol, float(real.max)),
        ratio_limit=gauge.ratio_limit,
        overflow=gauge.overflow,
        equal_nan=gauge.equal_nan,
        lowest_binade=2.0**lowest_exponent,
        highest_binade=2.0 ** (math.frexp(largest)[1] - 1),
        ulps_in_binade=2.0**fraction_bits,
        half_ulp=(1 << (real.nmant - fraction_bits)) >> 1,
        a_scale=1,
        g_scale=1,
    )
    read_as = []
    for side, given in (("a", actual), ("g", golden)):
        dtype = _without_float8(np.empty(0, given)).dtype
        wanted = dtype.name if dtype.name in ("int64", "uint64") else gauge.arithmetic
        setattr(setup, f"{side}_size", dtype.itemsize)
        setattr(setup, f"{side}_cast", 0 if dtype.name == wanted else loop("casts", "build", dtype.name, wanted))
        read_as.append(wanted)
    return setup, read_as[0], read_as[1]


@cache
def _entry(a_dtype: str, g_dtype: str) -> Callable[[Setup, NDArray[Any], NDArray[Any], int], Tally]:
    # ctypes releases the GIL for the length of the call.
    piece = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 6)(loop("survey", "build", a_dtype, g_dtype))

    def run(setup: Setup, a: NDArray[Any], g: NDArray[Any], start: int) -> Tally:
        tally = Tally()
        piece(ctypes.addressof(setup), ctypes.addressof(tally), a.ctypes.data, g.ctypes.data, start, len(a))
        return tally

    return run


def _shift(squares: float, dtype: np.dtype[Any]) -> int:
    """The power of two that brings a piece's sum of squares into range. Only float64 values can take it out."""
    if dtype.char not in "dD" or _SAFE_SQUARES[0] <= squares <= _SAFE_SQUARES[1]:
        return 0
    return _SHIFT if squares < 1 else -_SHIFT


def _without_float8(piece: NDArray[Any]) -> NDArray[Any]:
    table = _float8_values(piece.dtype)
    return piece if table is None else table[piece.view(np.uint8)]


@cache
def _float8_values(dtype: np.dtype[Any]) -> NDArray[Any] | None:
    if not dtype.name.startswith("float8"):
        return None
    with np.errstate(all="ignore"):
        return np.arange(256, dtype=np.uint8).view(dtype).astype(np.float32)
