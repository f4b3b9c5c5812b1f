"""Tensors, executors and other things on the server, which are released when they are collected."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

import numpy as np

from opfarm import _arrays, _writes
from opfarm._arrays import Array
from opfarm._link import Link, Turn
from opfarm._requests import ask, post
from opfarm_proto import dtypes
from opfarm_proto.attachments import LARGE
from opfarm_proto.dtypes import DType
from opfarm_proto.errors import InvalidArgument, InvalidHandle
from opfarm_proto.layout import Layout, Shape, dense, strided
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_proto.wire import CHUNK_BYTES

if TYPE_CHECKING:
    from opfarm._session import Session

R = TypeVar("R", bound="Resource")
V = TypeVar("V", bound="Tensor | Array")


class Claim:
    """One handle on the server. It is released when nothing refers to this."""

    __slots__ = ("handle", "link", "session")

    def __init__(self, session: Session, link: Link, handle: int) -> None:
        self.session = session  # A session stays open for as long as anything of it is in use.
        self.link = link
        self.handle = handle

    def __del__(self) -> None:
        if self.handle:
            self.link.release(self.handle)


class _Loan(Claim):
    """A handle that its turn releases."""

    __slots__ = ()

    def __init__(self, link: Link, handle: int) -> None:
        self.link = link
        self.handle = handle

    def __del__(self) -> None:
        pass


class Resource:
    def __init__(self, claim: Claim) -> None:
        self._claim: Claim | None = claim
        self._fate = "released"

    def release(self) -> None:
        """Give it up now. Work that is already queued is not affected, and releasing twice does no harm."""
        self._claim = None

    def __enter__(self: R) -> R:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} belongs to its session, and cannot be pickled or copied")

    @property
    def _link(self) -> Link:
        return self._held().link

    def _held(self) -> Claim:
        if self._claim is None:
            raise InvalidHandle(f"this {type(self).__name__.lower()} was {self._fate}")
        return self._claim


def handle_of(resource: object, cls: type[Resource], link: Link) -> int:
    if not isinstance(resource, cls):
        raise InvalidHandle(f"an opfarm.{cls.__name__} is needed here, not a {type(resource).__name__}")
    claim = resource._held()
    if claim.link is not link:
        raise InvalidHandle(f"this {cls.__name__.lower()} belongs to another session")
    return claim.handle


def integers(values: Any, what: str) -> Shape:
    try:
        return tuple(map(operator.index, values if isinstance(values, Iterable) else (values,)))
    except TypeError:
        raise InvalidArgument(f"{what} must be made of integers, not {values!r}") from None


class Tensor(Resource):
    """A tensor on the device. Its buffer is freed once it and all its views have been released."""

    # NumPy must not compare one as if it were a lone object.
    __array_ufunc__ = None

    def __init__(self, claim: Claim, dtype: DType, layout: Layout, buffer_length: int | None = None) -> None:
        super().__init__(claim)
        self._dtype = dtype
        self._layout = layout
        self._is_view = buffer_length is not None
        self._buffer_length = layout.size if buffer_length is None else buffer_length

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements."""
        return self._layout.strides

    @property
    def offset(self) -> int:
        return self._layout.offset

    def as_strided(self, shape: Iterable[int], strides: Iterable[int], offset: int = 0) -> Tensor:
        """A view into this tensor's buffer. Strides and offset count elements, from the start of the buffer."""
        (start,) = integers((offset,), "an offset")
        layout = strided(integers(shape, "a shape"), integers(strides, "strides"), start, self._buffer_length)
        return Tensor(self._held(), self._dtype, layout, self._buffer_length)

    def numpy(self) -> Array:
        """A copy of the elements, once all queued work that names the buffer has finished."""
        link, (axes, stored) = self._link, self._as_stored()
        call, _ = ask(link, lambda turn: refer(stored, turn.request().read_tensor.tensor, turn))
        return cast(Array, call.arrays[0] if stored is self else call.arrays[0].transpose(np.argsort(axes)))

    def copy_(self, value: Any) -> Tensor:
        """Overwrite the elements with a value that broadcasts to this shape, after all queued work on the buffer."""
        link, (axes, stored) = self._link, self._as_stored()
        source = transposed(self._source(value), axes)

        def compose(turn: Turn) -> None:
            target = pb.TensorRef()
            refer(stored, target, turn)
            turn.written.append(target.handle)
            if isinstance(source, Tensor):
                reference = pb.TensorRef()
                refer(source, reference, turn)
                _writes.copy(turn, target, reference, self._layout.size * self._dtype.itemsize)
            else:
                _writes.write(turn, target, source, self._dtype)

        post(link, compose)
        return self

    def _source(self, value: Any) -> Tensor | Array:
        """A value broadcast to this shape. It stays a Tensor if the server can copy it as it is."""
        if isinstance(value, Tensor):
            theirs, ours = value._held(), self._held()
            if theirs.link is not ours.link or theirs is ours or value.dtype != self._dtype or 0 in self.shape:
                value = value.numpy()
        if not isinstance(value, Tensor):
            value = _arrays.castable(value, self._dtype)
        try:
            if not isinstance(value, Tensor):
                return np.broadcast_to(value, self.shape)
            np.broadcast_to(np.broadcast_to(0, value.shape), self.shape)
        except ValueError:
            raise InvalidArgument(f"shape {list(value.shape)} does not broadcast to {list(self.shape)}") from None
        strides = [stride * (length > 1) for length, stride in zip(value.shape, value.strides, strict=True)]
        return value.as_strided(self.shape, [0] * (len(self.shape) - len(strides)) + strides, value.offset)

    def _as_stored(self) -> tuple[list[int], Tensor]:
        """The axes from the longest stride down, and this view in that order, in which a card copies it fastest."""
        axes = list(range(len(self.shape)))
        if self._layout.size * self._dtype.itemsize <= CHUNK_BYTES or self._layout.is_contiguous:
            return axes, self
        axes.sort(key=lambda axis: -self.strides[axis])
        return axes, transposed(self, axes)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.numpy(), dtype)

    def __bool__(self) -> NoReturn:
        raise TypeError("a Tensor is neither true nor false; test its numpy()")

    def __eq__(self, other: object) -> bool:
        """By identity, `tensor != 0` would hold for a tensor of zeros."""
        if other is not self and (_arrays.is_literal(other) or hasattr(other, "__array__")):
            raise TypeError("== and != do not compare a Tensor's elements; use session.eq, or its numpy()")
        return other is self

    __hash__ = Resource.__hash__

    def __repr__(self) -> str:
        return f"Tensor(shape={self.shape}, dtype={self._dtype}{'' if self._claim else ', released'})"


def transposed(value: V, axes: list[int]) -> V:
    if isinstance(value, Tensor):
        return cast(V, value.as_strided([value.shape[i] for i in axes], [value.strides[i] for i in axes], value.offset))
    return cast(V, value.transpose(axes))


def refer(tensor: Tensor, reference: pb.TensorRef, turn: Turn) -> None:
    reference.handle = handle_of(tensor, Tensor, turn.link)
    turn.named.append(reference.handle)
    if tensor._is_view:
        _writes.describe_view(reference.view, tensor._layout)


def send_temporary(turn: Turn, array: Array) -> Tensor:
    """Upload an array for the turn's own call."""
    core, layout = _arrays.stored(array)
    dtype, handle = dtypes.native(array.dtype), turn.new_handle(temporary=True)
    _writes.create(turn, handle, core, dtype)
    if core.nbytes > LARGE:
        turn.flush()
    return Tensor(_Loan(turn.link, handle), dtype, layout or dense(array.shape), core.size if layout else None)


class Executor(Resource):
    """A planned launch. Executing it consumes it, unless it is repeatable."""

    def __init__(self, claim: Claim, repeatable: bool, named: Iterable[int], written: Iterable[int]) -> None:
        super().__init__(claim)
        self.repeatable = repeatable
        self._named = tuple(named)
        self._written = tuple(written)

    def _consume(self) -> None:
        if not self.repeatable:
            self._held().handle = 0  # The server has let go of it already.
            self._claim, self._fate = None, "consumed by its first run; plan it with repeatable=True to run it again"
