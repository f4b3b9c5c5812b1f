"""From Python values to an operator's arguments on the wire. The server's declaration has the last word on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opfarm import _arrays, _literals, _values
from opfarm._handles import Tensor, refer, send_temporary
from opfarm._link import Turn
from opfarm._results import OperatorInfo, ParameterInfo
from opfarm._writes import describe, describe_view
from opfarm_proto import dtypes
from opfarm_proto.errors import Error, InvalidArgument, OperatorError
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_proto.wire import MESSAGE_BYTES


def prepare(operator: OperatorInfo, arguments: Sequence[Any]) -> list[Any]:
    """The arguments, with all that stands for an input tensor made an array."""
    if not operator.declared:
        return list(arguments)
    values, literals, other = list(arguments), [], None
    for index, (parameter, value) in enumerate(zip(operator.parameters, arguments, strict=False)):
        if parameter.kind != "tensor" or value is None:
            continue
        if not isinstance(value, Tensor):
            if parameter.output:
                raise _wrong_kind(operator, parameter, value, "it is written, so it must be an opfarm.Tensor")
            if _arrays.is_literal(value):
                literals.append(index)
                continue
            if not hasattr(value, "__array__"):
                raise _wrong_kind(operator, parameter, value, "it must be a Tensor, an array, a number or a list")
            values[index] = _arrays.as_array(value)
        if other is None and parameter.input:
            other = values[index]
    try:
        if other is None and len(literals) == 2:
            first, second = literals
            values[first], values[second] = _literals.together(values[first], values[second])
        else:
            for index in literals:
                value = values[index]
                values[index] = _arrays.as_array(value) if other is None else _literals.beside(value, other)
    except Error as error:
        raise error.again(f"{operator.name}: ") from None
    return values


def encode(operator: OperatorInfo, values: Sequence[Any], turn: Turn, field: str) -> Any:
    """Add the uploads that the values need to a turn, and then the request in `field` that takes them."""
    if not operator.declared:
        return _values.encode(operator, values, turn, field)
    values, attached, room = list(values), {}, MESSAGE_BYTES
    for index, value in enumerate(values):
        if type(value) is np.ndarray and _is_tensor(operator, index):
            core, layout = _arrays.stored(value)
            if core.nbytes <= room:
                attached[index], room = (core, layout), room - core.nbytes
            else:
                values[index] = send_temporary(turn, value)
    request = getattr(turn.request(), field)
    request.operator = operator.name
    for index, value in enumerate(values):
        argument = request.arguments.add()
        if isinstance(value, Tensor):
            refer(value, argument.tensor, turn)
            if index < len(operator.parameters) and operator.parameters[index].output:
                turn.written.append(argument.tensor.handle)
        elif index in attached:
            core, layout = attached[index]
            dtype = dtypes.native(core.dtype)
            describe(argument.data, dtype, core.shape)
            argument.data.attachment = turn.attach(core.astype(dtype, copy=False))
            if layout:
                describe_view(argument.data.view, layout)
        elif value is not None and index < len(operator.parameters):
            _scalar(argument, value, operator, operator.parameters[index])
    return request


def _is_tensor(operator: OperatorInfo, index: int) -> bool:
    return index < len(operator.parameters) and operator.parameters[index].kind == "tensor"


def _scalar(argument: pb.Argument, value: Any, operator: OperatorInfo, parameter: ParameterInfo) -> None:
    try:
        if not _values.put_number(argument, value):
            raise _wrong_kind(operator, parameter, value, f"it must be a {parameter.kind}")
    except OverflowError:
        raise InvalidArgument(f"{operator.name}: {parameter.name} is too large for a double") from None


def _wrong_kind(operator: OperatorInfo, parameter: ParameterInfo, value: object, rule: str) -> OperatorError:
    return OperatorError(f"{operator.name}: {parameter.name} has type {type(value).__name__}, but {rule}")
