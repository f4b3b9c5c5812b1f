"""A session's methods that each stand for one operator."""

from abc import ABC, abstractmethod
from typing import Any, Protocol, TypeVar, cast, overload

from opfarm._arrays import Array
from opfarm._handles import Tensor
from opfarm._results import Verdict

PRECISION_COMPARE = "aclnnPrecisionCompare"

_Bound = TypeVar("_Bound", covariant=True)


class _Method(Protocol[_Bound]):
    """A function in a class, as a type checker sees it from an instance."""

    def __get__(self, instance: object, owner: type | None = None, /) -> _Bound: ...


class _Relation(Protocol):
    """The mask of a relation. With `out`, the work is queued and stays on the device."""

    @overload
    def __call__(self, a: Any, b: Any, *, out: None = ...) -> Array: ...
    @overload
    def __call__(self, a: Any, b: Any, *, out: Tensor) -> Tensor: ...


class _InPlaceRelation(Protocol):
    """Queue a relation, stored in `a` as 1 or 0 in its own dtype."""

    def __call__(self, a: Tensor, b: Any) -> Tensor: ...


def _relation(name: str, sign: str) -> tuple[_Method[_Relation], _Method[_InPlaceRelation]]:
    """The methods for a relation and for its in-place form."""

    def mask(self: "Shortcuts", a: Any, b: Any, *, out: Tensor | None = None) -> Array | Tensor:
        return self._mask(f"aclnn{name}Tensor", (a, b), out)

    def in_place(self: "Shortcuts", a: Tensor, b: Any) -> Tensor:
        self._queue(f"aclnnInplace{name}Tensor", a, b)
        return a

    mask.__doc__ = f"The mask of `a {sign} b`. With `out`, the work is queued and stays on the device."
    in_place.__doc__ = f"Queue `a = (a {sign} b)`, stored as 1 or 0 in a's own dtype."
    for method, called in ((mask, name.lower()), (in_place, f"{name.lower()}_")):
        method.__name__, method.__qualname__ = called, f"Shortcuts.{called}"
    return cast(_Method[_Relation], mask), cast(_Method[_InPlaceRelation], in_place)


class Shortcuts(ABC):
    eq, eq_ = _relation("Eq", "==")
    ne, ne_ = _relation("Ne", "!=")
    lt, lt_ = _relation("Lt", "<")
    le, le_ = _relation("Le", "<=")
    gt, gt_ = _relation("Gt", ">")
    ge, ge_ = _relation("Ge", ">=")

    @overload
    def isclose(
        self, a: Any, b: Any, rtol: float = ..., atol: float = ..., equal_nan: bool = ..., *, out: None = ...
    ) -> Array: ...
    @overload
    def isclose(
        self, a: Any, b: Any, rtol: float = ..., atol: float = ..., equal_nan: bool = ..., *, out: Tensor
    ) -> Tensor: ...
    def isclose(
        self,
        a: Any,
        b: Any,
        rtol: float = 1e-5,
        atol: float = 1e-8,
        equal_nan: bool = False,
        *,
        out: Tensor | None = None,
    ) -> Array | Tensor:
        """The mask of `|a - b| <= atol + rtol * |b|`. With `out`, the work is queued and stays on the device."""
        return self._mask("aclnnIsClose", (a, b, rtol, atol, equal_nan), out)

    def equal(self, a: Any, b: Any) -> bool:
        """Whether the two have the same shape and `a == b` everywhere."""
        return bool(self.run("aclnnEqual", a, b)[0])

    def precision_compare(self, golden: Any, real: Any) -> Verdict:
        """Whether the two are the same, by PrecisionCompare."""
        return cast(Verdict, self.run(PRECISION_COMPARE, golden, real))

    @abstractmethod
    def run(self, operator: str, /, *arguments: Any) -> Any: ...

    @abstractmethod
    def _queue(self, operator: str, *arguments: Any) -> None:
        """Queue an operator whose outputs are all given, and go on."""

    def _mask(self, operator: str, arguments: tuple[Any, ...], out: Tensor | None) -> Array | Tensor:
        if out is None:
            return cast(Array, self.run(operator, *arguments))
        self._queue(operator, *arguments, out)
        return out
