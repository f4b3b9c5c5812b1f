"""Holds a call's arguments to its operator's parameters. The parameter decides the C type, never the client."""

import math
from collections.abc import Callable

import numpy as np

from opfarm_proto import dtypes, kinds
from opfarm_proto.errors import PARAM_INVALID, PARAM_NULLPTR, Error, OperatorError
from opfarm_proto.kinds import KINDS
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_server.operators.declaration import Call, Parameter, Value
from opfarm_server.tensors import View

Resolve = Callable[[pb.TensorRef], View]

_WHOLE = ("integer", "natural")
_RANGES = {
    "int8": range(-(2**7), 2**7),
    "int32": range(-(2**31), 2**31),
    "int64": range(-(2**63), 2**63),
    "uint64": range(2**64),
}
# The fields of Argument that each kind takes.
_ACCEPTS = {
    "tensor": ("tensor",),
    "scalar": ("scalar", "real", *_WHOLE, "boolean"),
    "dtype": ("text",),
    "string": ("text",),
    "bool": ("boolean",),
    **dict.fromkeys(("float", "double"), ("real", *_WHOLE)),
    **dict.fromkeys(_RANGES, _WHOLE),
    **{name: ("list",) for name, kind in KINDS.items() if kind.item},
}
_GIVEN = {
    "tensor": "a tensor",
    "data": "a tensor",
    "real": "a double",
    **dict.fromkeys(_WHOLE, "an integer"),
    "boolean": "a bool",
    "scalar": "a scalar with a dtype",
    "text": "a string",
    "list": "a list",
}
_SCALAR_DTYPES = {"real": "float64", "integer": "int64", "natural": "uint64", "boolean": "bool"}


def left_out(call: Call, count: int, make_outputs: bool) -> tuple[Parameter, ...]:
    """The outputs that have to be made, when this many arguments came."""
    parameters = call.operator.parameters
    rest = parameters[count:]
    if count > len(parameters) or not all(make_outputs and parameter.infer for parameter in rest):
        names = ", ".join(parameter.name for parameter in parameters)
        status = PARAM_NULLPTR if rest else PARAM_INVALID
        raise call.refusal(f"{count} arguments came, but it takes {len(parameters)}: {names}", status)
    return rest


def value(kind: str, argument: pb.Argument, resolve: Resolve) -> Value:
    given = argument.WhichOneof("value")
    if given not in _ACCEPTS[kind]:
        if given is None and KINDS[kind].is_pointer:
            return None
        raise _mismatch(kind, given)
    if given == "tensor":
        return resolve(argument.tensor)
    if given == "list":
        return _members(KINDS[kind].item, argument.list, resolve)
    if given == "scalar":
        return _scalar(argument.scalar)
    plain = getattr(argument, given)
    if kind == "double":
        return float(plain)
    if kind == "float":
        return _single(plain)
    if kind == "scalar":
        return np.array(plain, _SCALAR_DTYPES[given])[()]  # type: ignore[return-value, unused-ignore]
    if kind == "dtype":
        return dtypes.by_name(plain)
    if kind == "string":
        _check_string(plain)
    elif kind in _RANGES and plain not in (span := _RANGES[kind]):
        raise OperatorError(f"it is {plain}, but {KINDS[kind].c_type} holds {span[0]} to {span[-1]}")
    return plain  # type: ignore[no-any-return]


def _mismatch(kind: str, given: str | None) -> OperatorError:
    if given is None:
        return OperatorError(f"it is missing, and must be {KINDS[kind].wanted}", PARAM_NULLPTR)
    if given == "data" and kind == "tensor":
        return OperatorError("it came as data, but the operator may write it; create the tensor first")
    return OperatorError(f"it is {_GIVEN[given]}, but must be {KINDS[kind].wanted}")


def _members(kind: str, members: pb.Argument.List, resolve: Resolve) -> tuple[Value, ...]:
    kinds.check_length(len(members.items))
    values = []
    for index, item in enumerate(members.items):
        try:
            values.append(value(kind, item, resolve))
            if values[-1] is None and kind != "tensor":
                raise _mismatch(kind, None)
        except Error as error:
            raise error.again(f"member {index}: ") from None
    return tuple(values)


def _scalar(scalar: pb.TensorData) -> np.generic:
    dtype = dtypes.by_name(scalar.dtype)
    if scalar.shape or len(scalar.data) != dtype.itemsize:
        raise OperatorError(f"a scalar of {dtype} has no shape and {dtype.itemsize} bytes, not {len(scalar.data):,}")
    number: np.generic = np.frombuffer(scalar.data, dtype)[0]
    return number


def _single(number: float) -> float:
    with np.errstate(over="ignore", under="ignore"):
        rounded = float(np.float32(number))
    if math.isinf(rounded) and not math.isinf(number):
        raise OperatorError(f"it is {number}, but a float holds {np.finfo(np.float32).max:.8g} at most")
    return rounded


def _check_string(text: str) -> None:
    if "\0" in text:
        raise OperatorError("it holds a NUL character, at which a C string would end")
    if (size := len(text.encode())) > kinds.STRING_BYTES:
        raise OperatorError(f"it has {size:,} bytes, but may have {kinds.STRING_BYTES:,} at most")
