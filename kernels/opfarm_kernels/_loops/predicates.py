"""Loops over contiguous lines of both inputs: (a, b, mask, count, job). One that returns non-zero ends the job."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from opfarm_kernels._loops.compiler import Loop, jitable
from opfarm_kernels._loops.elements import element
from opfarm_kernels._loops.memory import load, record_reader, store
from opfarm_kernels._records import Job

RELATIONS = {"eq": operator.eq}

Test = Callable[[Any, Any, float, float, bool], Any]  # x, y, rtol, atol, equal_nan
_job = record_reader(Job)


def build(name: str, dtype: str) -> Loop:
    if name == "same_bits":
        return _any_difference(dtype)
    if name == "isclose":
        return _mask(_closeness(dtype), dtype)
    relation = RELATIONS[name]
    return _mask(jitable(lambda x, y, _rtol, _atol, _equal_nan: relation(x, y)), dtype)


def _mask(test: Test, dtype: str) -> Loop:
    stored, decode, _ = element(dtype)

    def line(a: int, b: int, mask: int, count: int, job: int) -> int:
        settings = _job(job)
        rtol, atol, equal_nan = settings.rtol, settings.atol, settings.equal_nan != 0
        for i in range(count):
            x, y = decode(load(stored, a, i)), decode(load(stored, b, i))
            store(mask, i, np.uint8(test(x, y, rtol, atol, equal_nan)))
        return 0

    return line


def _any_difference(dtype: str) -> Loop:
    itemsize = np.dtype(element(dtype).stored).itemsize
    unsigned = np.dtype(f"u{min(itemsize, 8)}").type
    parts = max(1, itemsize // 8)

    def line(a: int, b: int, _mask: int, count: int, _job: int) -> int:
        difference = unsigned(0)
        for i in range(count * parts):
            difference = unsigned(difference | load(unsigned, a, i) ^ load(unsigned, b, i))
        return 1 if difference else 0

    return line


def _closeness(dtype: str) -> Test:
    if "float" in dtype:
        return _close_floats(np.float64 if dtype == "float64" else np.float32)
    if dtype == "bool":
        return _close_bools
    return _close_wide_integers if dtype.endswith("64") else _close_integers


def _close_floats(real: Any) -> Test:
    # `&` and `|` keep the loop free of branches, which lets it vectorise.
    @jitable
    def test(x: Any, y: Any, rtol: float, atol: float, equal_nan: bool) -> Any:
        difference = abs(x - y)
        within = (difference <= real(atol) + real(rtol) * abs(y)) & (difference < real(np.inf))
        return (x == y) | within | (equal_nan & (x != x) & (y != y))

    return test


@jitable
def _bound(y: Any, rtol: float, atol: float) -> Any:
    return atol + rtol * abs(np.float64(y))


@jitable
def _close_bools(x: Any, y: Any, rtol: float, atol: float, _equal_nan: bool) -> Any:
    return (x == y) | (y & (_bound(1, rtol, atol) >= 1)) | (x & (not y) & (_bound(0, rtol, atol) >= 1))


@jitable
def _close_integers(x: Any, y: Any, rtol: float, atol: float, _equal_nan: bool) -> Any:
    """Up to 32 bits, the difference is exact in float64."""
    return (x == y) | (abs(np.float64(x) - np.float64(y)) <= _bound(y, rtol, atol))


@jitable
def _close_wide_integers(x: Any, y: Any, rtol: float, atol: float, _equal_nan: bool) -> Any:
    """The difference fits only in uint64, so it is the bound that is converted, rounding down."""
    difference = np.uint64(max(x, y)) - np.uint64(min(x, y))
    bound = _bound(y, rtol, atol)
    return (bound >= 2.0**64) | (difference <= np.uint64(bound if bound < 2.0**64 else 0.0))
