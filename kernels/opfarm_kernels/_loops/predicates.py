"""Loops over contiguous lines of both inputs: (a, b, out, count, job). One that returns non-zero ends the job."""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from opfarm_kernels._loops.compiler import Loop, jitable
from opfarm_kernels._loops.elements import element
from opfarm_kernels._loops.memory import load, prefetch, record_reader, store
from opfarm_kernels._records import CACHE_LINE, Job

RELATIONS = {"eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le}

Test = Callable[[Any, Any, float, float], Any]  # x, y, rtol, atol
Reader = Callable[[int, int], Any]  # line, index
_job = record_reader(Job)
_BYTES_AHEAD = 4096


def build(name: str, common: str, a_dtype: str, b_dtype: str, out_dtype: str) -> Loop:
    if name == "same_bits":
        return _any_difference(common)
    read_a, read_b = _reader(a_dtype, common), _reader(b_dtype, common)
    if name == "all_equal":
        return _any_unequal(read_a, read_b)
    test, encode = _test(name, common), element(out_dtype).encode

    def line(a: int, b: int, out: int, count: int, job: int) -> int:
        rtol, atol = _job(job).rtol, _job(job).atol
        one, zero = encode(1), encode(0)
        for i in range(count):
            store(out, i, one if test(read_a(a, i), read_b(b, i), rtol, atol) else zero)
        return 0

    # With much arithmetic for each element, the CPU does not look far enough ahead to keep memory busy by itself.
    heavy = name not in RELATIONS or a_dtype != b_dtype or (name, common) == ("ne", "complex64")
    return _prefetching(line, common, a_dtype, b_dtype, out_dtype) if heavy else line


def _prefetching(line: Loop, *dtypes: str) -> Loop:
    """`line` in blocks of a few cache lines, each after a request for input that comes later."""
    common_size, a_size, b_size, out_size = (element(dtype).itemsize for dtype in dtypes)
    block = max(64, 256 // common_size)
    part = jitable(line)

    def blocks(a: int, b: int, out: int, count: int, job: int) -> int:
        for _ in range(count // block):
            for offset in range(0, block * a_size, CACHE_LINE):
                prefetch(a + offset + _BYTES_AHEAD)
            for offset in range(0, block * b_size, CACHE_LINE):
                prefetch(b + offset + _BYTES_AHEAD)
            part(a, b, out, block, job)
            a, b, out = a + block * a_size, b + block * b_size, out + block * out_size
        return part(a, b, out, count % block, job)

    return blocks


@cache
def _reader(dtype: str, common: str) -> Reader:
    """Reads an element of a line as the number that it is once cast to `common`."""
    stored, decode, _ = element(dtype)
    if dtype == common:
        return jitable(lambda line, i: decode(load(stored, line, i)))
    _, decode_common, encode_common = element(common)
    return jitable(lambda line, i: decode_common(encode_common(decode(load(stored, line, i)))))


def _any_unequal(read_a: Reader, read_b: Reader) -> Loop:
    def line(a: int, b: int, _out: int, count: int, _job: int) -> int:
        unequal = False
        for i in range(count):
            unequal |= read_a(a, i) != read_b(b, i)
        return 1 if unequal else 0

    return line


def _any_difference(dtype: str) -> Loop:
    itemsize = element(dtype).itemsize
    unsigned = np.dtype(f"u{min(itemsize, 8)}").type
    parts = max(1, itemsize // 8)

    def line(a: int, b: int, _out: int, count: int, _job: int) -> int:
        difference = unsigned(0)
        for i in range(count * parts):
            difference = unsigned(difference | load(unsigned, a, i) ^ load(unsigned, b, i))
        return 1 if difference else 0

    return line


@cache
def _test(name: str, dtype: str) -> Test:
    """Tests join their terms with `&` and `|`, because a loop without branches vectorises."""
    if name in RELATIONS:
        relation = RELATIONS[name]
        return jitable(lambda x, y, _rtol, _atol: relation(x, y))
    if "float" in dtype:
        return _close_floats(np.float64 if dtype == "float64" else np.float32, equal_nan=name == "isclose_or_nan")
    if dtype == "bool":
        return _close_bools
    if dtype.endswith("64"):
        return _close_wide_integers
    return _close_integers(dtype, np.float32 if name == "isclose_in_float32" else np.float64)


def _close_floats(real: Any, equal_nan: bool) -> Test:
    largest = np.finfo(real).max

    @jitable
    def test(x: Any, y: Any, rtol: float, atol: float) -> Any:
        bound = real(atol) + real(rtol) * abs(y)
        # Capping the bound rules out an infinite difference, and leaves a NaN bound as it is.
        within = abs(x - y) <= (largest if bound > largest else bound)
        return (x == y) | within | (equal_nan & (x != x) & (y != y))

    return test


@jitable
def _bound(y: Any, rtol: float, atol: float) -> Any:
    return atol + rtol * abs(np.float64(y))


@jitable
def _close_bools(x: Any, y: Any, rtol: float, atol: float) -> Any:
    return (x == y) | (y & (_bound(1, rtol, atol) >= 1)) | (x & (not y) & (_bound(0, rtol, atol) >= 1))


def _close_integers(dtype: str, real: Any) -> Test:
    """For integers that `real` holds exactly. Staying narrow until the last step fits more of them in a vector."""
    unsigned = np.dtype(f"u{np.dtype(dtype).itemsize}").type

    @jitable
    def test(x: Any, y: Any, rtol: float, atol: float) -> Any:
        difference = unsigned(max(x, y) - min(x, y))
        return (x == y) | (real(difference) <= real(atol) + real(rtol) * real(unsigned(abs(y))))

    return test


@jitable
def _close_wide_integers(x: Any, y: Any, rtol: float, atol: float) -> Any:
    """The difference fits only in uint64, so it is the bound that is converted, rounding down."""
    difference = np.uint64(max(x, y)) - np.uint64(min(x, y))
    bound = _bound(y, rtol, atol)
    return (bound >= 2.0**64) | (difference <= np.uint64(bound if bound < 2.0**64 else 0.0))
