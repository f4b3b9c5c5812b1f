"""An operator's call as plain data, and what the contract says that it gives."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opfarm._conform import contract, reference
from opfarm._conform.contract import EQUAL, IS_CLOSE, PRECISION_COMPARE, VERDICTS
from opfarm._conform.reference import Array

Shape = tuple[int, ...]
MISSING, INVALID = 161001, 161002
SAME, DIFFERENT = 0, 503
MAX_RANK = 8


@dataclass(frozen=True, eq=False)
class Buffer:
    """A short pattern, repeated, so that a program can spell out a buffer of any length."""

    pattern: Array
    length: int

    def array(self) -> Array:
        return np.tile(self.pattern, -(-self.length // max(self.pattern.size, 1)))[: self.length]


@dataclass(frozen=True)
class View:
    buffer: Buffer
    shape: Shape
    strides: Shape
    offset: int = 0

    @property
    def dtype(self) -> str:
        return str(self.buffer.pattern.dtype.name)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_whole(self) -> bool:
        return (self.strides, self.offset, self.size) == (_dense_strides(self.shape), 0, self.buffer.length)

    def places(self) -> Array:
        """Each element's index in the buffer."""
        places = np.array(self.offset, np.int64)
        for size, stride in zip(self.shape, self.strides, strict=True):
            places = places[..., None] + np.arange(size) * stride
        return places

    def array(self) -> Array:
        whole = self.buffer.array()
        return (whole if self.is_whole else whole[self.places().ravel()]).reshape(self.shape)


@dataclass(frozen=True)
class Call:
    """`out` is ignored by an in-place operator, which writes `a`. None is a missing argument."""

    operator: str
    a: View | None
    b: View | None
    out: View | None
    scalars: tuple[Any, ...] = ()

    @property
    def in_place(self) -> bool:
        return self.operator.startswith("aclnnInplace")

    @property
    def arguments(self) -> tuple[Any, ...]:
        return (self.a, self.b) if self.in_place else (self.a, self.b, *self.scalars, self.out)

    @property
    def views(self) -> tuple[View, View, View]:
        """The two inputs and what is written, of a call that has them all."""
        written = self.a if self.in_place else self.out
        if self.a is None or self.b is None or written is None:
            raise ValueError("an argument is missing")
        return self.a, self.b, written

    @property
    def is_complete(self) -> bool:
        return all(argument is not None for argument in self.arguments)

    def is_inline(self, view: View) -> bool:
        """Whether an input can travel as a plain array, since nothing writes its buffer."""
        written = self.a if self.in_place else self.out
        return view.is_whole and (written is None or view.buffer is not written.buffer)


@dataclass(frozen=True, eq=False)
class Answer:
    """A status, and after a launch the output's whole buffer, so that a write beside the view shows too."""

    status: int = 0
    buffer: Array | None = None
    message: str = ""

    def matches(self, other: Answer) -> bool:
        if self.buffer is None or other.buffer is None:
            return self.status == other.status
        return reference.same_bits(self.buffer, other.buffer)


def _dense_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def dense(pattern: Array, shape: Shape | None = None) -> View:
    shape = pattern.shape if shape is None else shape
    return View(Buffer(pattern.ravel()[: math.prod(shape)], math.prod(shape)), shape, _dense_strides(shape))


def strided(pattern: Array, shape: Shape, strides: Shape, offset: int) -> View:
    """A view with some elements to spare after it."""
    length = offset + sum(max(size - 1, 0) * stride for size, stride in zip(shape, strides, strict=True)) + 4
    return View(Buffer(pattern[:length], length), shape, strides, offset)


def unwritten(dtype: str) -> Array:
    """A pattern that no operator stores."""
    if dtype == "bool":
        return np.array([2], np.uint8).view(bool)
    return reference.cast([2], contract.dtype(dtype))


def call_of(operator: str, a: View, b: View, scalars: tuple[Any, ...] = (0.0, 0.0, False), out: str = "") -> Call:
    """A call with a dense output of the right shape."""
    if operator in VERDICTS:
        dtype, shape = VERDICTS[operator]
        return Call(operator, a, b, dense(unwritten(out or dtype), shape))
    written = dense(unwritten(out or "bool"), _broadcast(a, b) or ())
    return Call(operator, a, b, written, scalars if operator == IS_CLOSE else ())


def _broadcast(a: View, b: View) -> Shape | None:
    try:
        return tuple(np.broadcast_shapes(a.shape, b.shape))
    except ValueError:
        return None


def breaks_a_guard(call: Call) -> bool:
    out = call.views[2]
    if not all(tolerance >= 0 for tolerance in call.scalars[:2]):
        return True
    if any(view.size and not view.is_whole and view.places().max() >= view.buffer.length for view in call.views):
        return True
    return not out.is_whole and np.unique(out.places()).size < out.size


def common_dtype(call: Call, soc: str) -> str | None:
    if call.operator == EQUAL:
        return contract.join(call.views[0].dtype, call.views[1].dtype)
    a, b = (np.empty((0,) if view.shape else (), view.buffer.pattern.dtype) for view in call.views[:2])
    return contract.promoted(soc, a, b)


def _passes_checks(call: Call, soc: str, promotion: str) -> bool:
    a, b, out = call.views
    if not {a.dtype, b.dtype} <= set(contract.INPUTS[call.operator][soc]):
        return False
    if max(len(view.shape) for view in call.views) > MAX_RANK:
        return False
    if call.operator == PRECISION_COMPARE:
        return (a.dtype, a.shape) == (b.dtype, b.shape) and (out.dtype, out.shape) == VERDICTS[call.operator]
    if call.operator == EQUAL:
        return common_dtype(call, soc) is not None and (out.dtype, out.shape) == VERDICTS[call.operator]
    if out.shape != _broadcast(a, b):
        return False
    if call.operator == IS_CLOSE:
        return a.dtype == b.dtype and (out.dtype == "bool" or not out.size)
    storable = call.in_place or out.dtype in contract.RELATION_OF[call.operator].outputs[soc]
    return storable and common_dtype(call, promotion) is not None


def storing(call: Call, result: Any) -> Answer:
    """The answer of a call that stores this result."""
    out = call.views[2]
    buffer = out.buffer.array()
    buffer[slice(None) if out.is_whole else out.places().ravel()] = reference.cast(result, buffer.dtype).ravel()
    return Answer(0, buffer)


def expected(call: Call, soc: str, promotion: str | None = None) -> Answer:
    """The contract's answer on a chip family, with another family's `promotion` if one is given."""
    if call.operator == PRECISION_COMPARE and not contract.PRECISION_INPUTS[soc]:
        return Answer(INVALID)
    if not call.is_complete:
        return Answer(MISSING)
    if not _passes_checks(call, soc, promotion or soc) or breaks_a_guard(call):
        return Answer(INVALID)
    a, b = call.views[0].array(), call.views[1].array()
    if call.operator == EQUAL:
        return storing(call, reference.all_equal(a, b, contract.dtype(str(common_dtype(call, soc)))))
    if not a.size or not b.size:
        return Answer(0, call.views[2].buffer.array())
    if call.operator == PRECISION_COMPARE:
        return storing(call, SAME if reference.same_bits(a, b) else DIFFERENT)
    if call.operator == IS_CLOSE:
        return storing(call, reference.isclose(a, b, *call.scalars))
    common = contract.dtype(str(common_dtype(call, promotion or soc)))
    return storing(call, reference.relate(contract.RELATION_OF[call.operator].predicate, a, b, common))


def with_inputs(call: Call, a: Array, b: Array) -> Call:
    """The same operator, scalars and output dtype, on dense inputs."""
    return replace(call_of(call.operator, dense(a), dense(b), out=call.views[2].dtype), scalars=call.scalars)


def wrong_places(got: Array, wanted: Array) -> Array:
    differs = got.view(np.uint8) != wanted.view(np.uint8)
    return np.flatnonzero(differs.reshape(got.size, got.itemsize).any(axis=1))
