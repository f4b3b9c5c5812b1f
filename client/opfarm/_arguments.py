"""From Python values to an operator's arguments on the wire. The server's declaration has the last word on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opfarm import _arrays, _values
from opfarm._handles import Tensor, describe, describe_view, refer, send_temporary
from opfarm._link import Turn
from opfarm._results import OperatorInfo, ParameterInfo
from opfarm_proto import dtypes
from opfarm_proto.errors import InvalidArgument, OperatorError
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_proto.wire import MESSAGE_BYTES

_WIDEST_INTEGERS = {np.dtype(np.int64), np.dtype(np.uint64)}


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
    if other is None and len(literals) > 1:
        own = [_arrays.as_array(values[index]).dtype for index in literals]
        # NumPy would join int64 and uint64 in float64, which rounds them.
        other = np.empty((), np.uint64 if set(own) == _WIDEST_INTEGERS else np.result_type(*own))
    for index in literals:
        values[index] = _arrays.as_array(values[index]) if other is None else _beside(values[index], other)
    return values


def encode(operator: OperatorInfo, values: Sequence[Any], turn: Turn, field: str) -> Any:
    """Add the uploads that the values need to a turn, and then the request in `field` that takes them."""
    if not operator.declared:
        return _values.encode(operator, values, turn, turn.link, field)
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
            refer(value, argument.tensor, turn, turn.link)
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


def _beside(literal: Any, other: Any) -> _arrays.Array:
    dtype = dtypes.native(other.dtype)
    array = _arrays.beside(literal, dtype)
    # The 950 would narrow a number of rank 0 to the other operand's dtype after all.
    return array.reshape(1) if array.dtype != dtype and other.shape and not array.shape else array


def _scalar(argument: pb.Argument, value: Any, operator: OperatorInfo, parameter: ParameterInfo) -> None:
    try:
        if not _values.put_number(argument, value):
            raise _wrong_kind(operator, parameter, value, f"it must be a {parameter.kind}")
    except OverflowError:
        raise InvalidArgument(f"{operator.name}: {parameter.name} is too large for a double") from None


def _wrong_kind(operator: OperatorInfo, parameter: ParameterInfo, value: object, rule: str) -> OperatorError:
    return OperatorError(f"{operator.name}: {parameter.name} has type {type(value).__name__}, but {rule}")
