"""The shape of an operator's declaration, and a call of one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from opfarm_proto.dtypes import DType
from opfarm_proto.errors import PARAM_INVALID, OperatorError
from opfarm_proto.layout import Shape
from opfarm_server.tensors import View

# Dtype names by chip family. A family that is left out does not have the operator.
DTypeTable = Mapping[str, tuple[str, ...]]
Value = View | float | bool | str | np.generic | DType | tuple[Any, ...] | None
Check = Callable[["Call"], None]


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: str = "tensor"  # One of opfarm_proto.kinds.
    dtypes: DTypeTable = field(default_factory=dict)
    read: bool = True
    written: bool = False
    # The dtype and shape of the output that Run makes when it is left out.
    infer: Callable[[Call], tuple[str, Shape]] | None = None
    # What is stored in this output before each launch, so that a kernel that never wrote shows.
    preset: int | None = None


@dataclass(frozen=True)
class Operator:
    name: str
    parameters: tuple[Parameter, ...]
    # A chip family's rules, in CANN's order. They stand in for CANN's own on the CPU back end.
    checks: tuple[Check, ...]
    # The CPU's arithmetic: kernel(call, *inputs as arrays, output as an array, stop).
    # For an operator that is not declared it is the CPU reference, which takes the operator's own arguments.
    kernel: Callable[..., object]
    # Our own rules for this operator's values, which hold on every back end.
    guards: tuple[Check, ...] = ()
    # For an operator whose output is a preset status: the values that a card may report as a failed stream as well.
    fault_is_result: Callable[[int], bool] | None = None
    # It gives a result even where an input has no elements.
    writes_when_empty: bool = False
    # False where only its signature is known, so that none of our rules for inputs and outputs can be applied.
    declared: bool = True

    @property
    def families(self) -> tuple[str, ...]:
        return tuple(self.parameters[0].dtypes)


def _no_kernel(*arguments: object) -> None:
    raise OperatorError("an operator from a header runs only on a card")


def from_signature(
    name: str, parameters: Iterable[tuple[str, str]], reference: Callable[..., object] = _no_kernel
) -> Operator:
    """A signature gives each parameter's name and kind. It does not mark outputs, so any tensor may be one."""
    own = tuple(Parameter(each, kind, written=kind in ("tensor", "tensor_list")) for each, kind in parameters)
    if len({parameter.name for parameter in own}) < len(own):
        raise OperatorError(f"{name}: two of its parameters have the same name")
    return Operator(name, own, (), reference, writes_when_empty=True, declared=False)


class Call:
    """An operator with its arguments, on one chip family. `inputs` and `outputs` hold the tensors that are there."""

    __slots__ = ("arguments", "inputs", "operator", "outputs", "soc")

    def __init__(self, operator: Operator, soc: str) -> None:
        self.operator = operator
        self.soc = soc
        self.arguments: dict[str, Any] = {}
        self.inputs: dict[str, View] = {}
        self.outputs: dict[str, View] = {}

    def bind(self, parameter: Parameter, value: Value) -> None:
        """Parameters are bound in their order."""
        self.arguments[parameter.name] = value
        if isinstance(value, View):
            if parameter.read:
                self.inputs[parameter.name] = value
            if parameter.written:
                self.outputs[parameter.name] = value
        elif parameter.kind == "tensor_list" and isinstance(value, tuple):
            members = {f"{parameter.name}[{index}]": view for index, view in enumerate(value) if view}
            self.inputs |= members
            self.outputs |= members

    @property
    def tensors(self) -> dict[str, View]:
        return self.inputs | self.outputs

    @property
    def is_empty(self) -> bool:
        """An input has no elements, so the operator writes nothing."""
        return not self.operator.writes_when_empty and any(0 in view.shape for view in self.inputs.values())

    def refusal(self, reason: str, status: int = PARAM_INVALID) -> OperatorError:
        return OperatorError(f"{self.operator.name}: {reason}", status)
