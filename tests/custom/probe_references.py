"""A plug-in: references for the stand-in's custom operators, and some that misbehave."""

from __future__ import annotations

import ctypes
import json
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Optional

import numpy as np
from numpy.typing import NDArray


def _plain(value):
    if isinstance(value, list):
        return [_plain(member) for member in value]
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.name, "shape": value.shape, "values": value.ravel().tolist()}
    if isinstance(value, np.generic):
        number = value.item()
        return {"dtype": value.dtype.name, "value": [number.real, number.imag] if type(number) is complex else number}
    return value.name if isinstance(value, np.dtype) else value


def echo_kinds(
    tensor: NDArray[np.float32] | None,
    scalar: Optional[np.generic],  # noqa: UP045
    ints: list[int],
    floats: Sequence[float],
    bools: tuple[bool, ...],
    tensors: list[np.ndarray | None] | None,
    scalars: list[np.generic],
    dtype: np.dtype,
    text: str,
    flag: bool,
    single: np.float32,
    real: float,
    int8: np.int8,
    plain: np.int32,
    int32: np.int32,
    int64: int,
    uint64: np.uint64,
    out: np.ndarray,
):
    received = list(locals().values())[:-1]
    out[...] = np.frombuffer(json.dumps(_plain(received)).encode().ljust(out.size), "uint8")


def scale_shift(x, scaleOptional, shiftOptional, out):
    out[...] = x * (1 if scaleOptional is None else scaleOptional) + (0 if shiftOptional is None else shiftOptional)


def sum_and_difference(a, b, sum, difference):
    sum[...], difference[...] = a + b, a - b


def multiples(x, outs: list[np.ndarray]):
    for factor, out in enumerate(outs, 1):
        out[...] = factor * x


def reverse(x, out):
    out[...] = x[::-1]


def neg(self, out):
    return np.subtract(1000, self, out=out)


def awkward_names(operator: int, lambda_: int, repeatable: int, out):
    out[...] = operator, lambda_, repeatable


def raises(out):
    raise ValueError("rank 7 is too high")


def exits(out):
    sys.exit(3)


def returns(out):
    return out + 1


def unknown_annotation(options: dict):
    pass


def segfault(whilePlanning: bool, out):
    ctypes.string_at(0)


def hangs(sign: str):
    Path(sign).touch()
    threading.Event().wait()
