"""CPU references: NumPy functions that installed packages register for operators, through an entry point."""

from __future__ import annotations

import collections.abc
import inspect
import logging
import traceback
import types
import typing
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from opfarm_proto.errors import OperatorError
from opfarm_proto.kinds import KINDS, python_name
from opfarm_server.backends.deadlines import Deadlines
from opfarm_server.operators import OPERATORS
from opfarm_server.operators.declaration import Operator, from_signature

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "opfarm.references"
Load = Callable[["EntryPoint"], Any]

_KINDS: dict[object, str] = {
    inspect.Parameter.empty: "tensor",
    np.ndarray: "tensor",
    np.generic: "scalar",
    np.dtype: "dtype",
    str: "string",
    bool: "bool",
    np.float32: "float",
    **dict.fromkeys((float, np.float64), "double"),
    np.int8: "int8",
    np.int32: "int32",
    **dict.fromkeys((int, np.int64), "int64"),
    np.uint64: "uint64",
}
_LISTS = {kind.item: name for name, kind in KINDS.items() if kind.item} | {"double": "float_array"}
_ANNOTATIONS = (
    "np.ndarray, np.generic, np.dtype, str, bool, int, float, np.float32, np.int8, np.int32, np.uint64, "
    "or a list of np.ndarray, np.generic, int, float or bool"
)

logger = logging.getLogger(__name__)


class References:
    """The CPU back end's library. A plug-in is imported when its own operator is first wanted."""

    runs_code = True

    def __init__(self, deadlines: Deadlines, load: Load = lambda claim: claim.load()) -> None:
        self._deadlines = deadlines
        self._load = load

    def names(self) -> Collection[str]:
        return self._claims.keys() - OPERATORS.keys()

    def find(self, name: str) -> Operator | None:
        if name not in self.names():
            return None
        claim, *rivals = self._claims[name]
        if rivals:
            raise OperatorError(f"{name} has a CPU reference in each of {self._claimants(name)}; uninstall all but one")
        try:
            with self._deadlines.watching():
                function = self._load(claim)
            return from_signature(name, _parameters(function), function)
        except (Exception, SystemExit) as error:
            cause = error.message if isinstance(error, OperatorError) else describe(error)
            raise OperatorError(
                f"{name}: its CPU reference, {claim.value} of {self.package(name)}, cannot be used: {cause}"
            ) from None

    def package(self, name: str) -> str:
        return "" if name in OPERATORS else self._claimants(name)

    def left_out(self) -> Iterator[tuple[str, str]]:
        for name in sorted(self._claims.keys() & OPERATORS.keys()):
            yield (
                name,
                f"the CPU reference in {self._claimants(name)} is ignored, since opfarm has this operator itself",
            )

    def how_to_add(self, name: str) -> str:
        return (
            "On the CPU back end, any other operator needs a reference: beside the server, install a package whose "
            f'pyproject.toml has {name} = "module:function" under [project.entry-points."{GROUP}"]. '
            "The function takes the header's parameters, with NumPy arrays for tensors, and writes to its outputs"
        )

    def _claimants(self, name: str) -> str:
        return " and ".join(sorted(claim.dist.name if claim.dist else claim.module for claim in self._claims[name]))

    @cached_property
    def _claims(self) -> dict[str, list[EntryPoint]]:
        from importlib.metadata import entry_points  # Most servers never need it.

        claims: dict[str, list[EntryPoint]] = {}
        for claim in entry_points(group=GROUP):
            claims.setdefault(claim.name, []).append(claim)
            if claim.name in OPERATORS:
                logger.warning("%s is ignored, since opfarm has %s itself", claim.value, claim.name)
        return claims


def describe(error: BaseException) -> str:
    """A plug-in's exception, and the last line of the plug-in's own that it passed."""
    ours = ("opfarm_server", "importlib", "numpy")
    places = [
        f" ({Path(frame.f_code.co_filename).name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in ours
    ]
    text = f"{type(error).__name__}: {error!s:.1000}" + "".join(places[-1:])
    return text.encode(errors="backslashreplace").decode()


def _parameters(function: Callable[..., object]) -> Iterator[tuple[str, str]]:
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            raise OperatorError(f"{name} must be a plain parameter, which stands for one of the header's")
        if not (kind := _kind(parameter.annotation)):
            raise OperatorError(f"{name} is annotated {parameter.annotation!r}, but must be {_ANNOTATIONS}")
        yield name[:-1] if python_name(name[:-1]) == name else name, kind


def _kind(annotation: Any) -> str | None:
    origin, inner = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        others = [each for each in inner if each is not types.NoneType]
        return _kind(others[0]) if len(others) == 1 else None
    if origin in (list, tuple, collections.abc.Sequence):
        return _LISTS.get(_kind(inner[0]) or "") if inner else None
    # Newer NumPy's NDArray is an alias that holds the class.
    if aliased := getattr(origin or annotation, "__value__", None):
        return _kind(aliased)
    return _KINDS.get(origin or annotation)
