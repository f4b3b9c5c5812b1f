"""A session's methods that each stand for one operator."""

from abc import ABC, abstractmethod
from typing import Any, cast, overload

from opfarm._arrays import Array
from opfarm._handles import Tensor
from opfarm._results import Verdict

PRECISION_COMPARE = "aclnnPrecisionCompare"


class Shortcuts(ABC):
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

    @overload
    def eq(self, a: Any, b: Any, *, out: None = ...) -> Array: ...
    @overload
    def eq(self, a: Any, b: Any, *, out: Tensor) -> Tensor: ...
    def eq(self, a: Any, b: Any, *, out: Tensor | None = None) -> Array | Tensor:
        """The mask of `a == b`. With `out`, the work is queued and stays on the device."""
        return self._mask("aclnnEqTensor", (a, b), out)

    def eq_(self, a: Tensor, b: Any) -> Tensor:
        """Queue `a = (a == b)`, stored as 1 or 0 in a's own dtype."""
        self._queue("aclnnInplaceEqTensor", a, b)
        return a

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
