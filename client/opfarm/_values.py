"""From Python values to arguments on the wire, for all but tensors sent as data. The server judges them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opfarm import _arrays
from opfarm._handles import Tensor, refer
from opfarm._link import Turn
from opfarm._results import OperatorInfo
from opfarm._writes import describe
from opfarm_proto import dtypes, kinds
from opfarm_proto.errors import Error, InvalidArgument, OperatorError
from opfarm_proto.kinds import KINDS
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_proto.wire import CHUNK_BYTES

_INT64, _UINT64 = range(-(2**63), 2**63), range(2**64)


def encode(operator: OperatorInfo, values: Sequence[Any], turn: Turn, field: str) -> Any:
    """Add the request in `field` to a turn, for an operator that is known only by its signature."""
    arguments = [pb.Argument() for _ in values]
    for parameter, value, argument in zip(operator.parameters, values, arguments, strict=False):
        try:
            _put(argument, value, parameter.kind, turn)
        except Error as error:
            raise error.again(f"{operator.name}: {parameter.name}: ") from None
    if (size := sum(argument.ByteSize() for argument in arguments)) > CHUNK_BYTES:
        raise OperatorError(f"{operator.name}: its lists and strings take {size:,} bytes, of {CHUNK_BYTES:,} allowed")
    request = getattr(turn.request(), field)
    request.operator = operator.name
    request.arguments.extend(arguments)
    return request


def put_number(argument: pb.Argument, value: Any) -> bool:
    """False if the value is no bool, integer or float. It raises OverflowError for an integer past any double."""
    number = value.item() if hasattr(value, "item") and not getattr(value, "shape", True) else value
    if isinstance(number, bool):
        argument.boolean = number
    elif isinstance(number, int) and int(number) in _INT64:
        argument.integer = number
    elif isinstance(number, int) and int(number) in _UINT64:
        argument.natural = number
    elif isinstance(number, int | float):
        argument.real = float(number)
    else:
        return False
    return True


def _put(argument: pb.Argument, value: Any, kind: str, turn: Turn) -> None:
    if value is None:
        return
    if kind == "tensor":
        if not isinstance(value, Tensor):
            hint = ", or if this is a CPU reference's number, annotate it there" * isinstance(value, int | float)
            raise _wrong_type(value, f"an opfarm.Tensor or None, as it may be written; use session.upload{hint}")
        refer(value, argument.tensor, turn)
        turn.written.append(argument.tensor.handle)
    elif KINDS[kind].item:
        _put_list(argument.list, value, kind, turn)
    elif kind == "dtype":
        argument.text = _arrays.as_dtype(value).name
    elif kind == "string":
        argument.text = _text(value)
    elif kind == "scalar" and not isinstance(value, Tensor) and _has_own_dtype(value):
        array = _arrays.as_array(value)
        dtype = dtypes.native(array.dtype)
        describe(argument.scalar, dtype, ())
        argument.scalar.data = array.astype(dtype).tobytes()
    else:
        _put_plain(argument, value, kind)


def _put_list(members: pb.Argument.List, value: Any, kind: str, turn: Turn) -> None:
    is_vector = not isinstance(value, Tensor) and getattr(value, "ndim", 0) == 1
    if not (is_vector or isinstance(value, list | tuple | range)):
        raise _wrong_type(value, KINDS[kind].wanted)
    kinds.check_length(len(value))
    members.SetInParent()
    for index, member in enumerate(value):
        try:
            _put(members.items.add(), member, KINDS[kind].item, turn)
        except Error as error:
            raise error.again(f"member {index}: ") from None


def _put_plain(argument: pb.Argument, value: Any, kind: str) -> None:
    if isinstance(value, int) and not _INT64[0] <= value <= _UINT64[-1] and kind not in ("float", "double"):
        raise OperatorError("it is an integer of more than 64 bits")
    try:
        if not put_number(argument, value):
            raise _wrong_type(value, KINDS[kind].wanted)
    except OverflowError:
        raise InvalidArgument("it is too large for a double") from None


def _has_own_dtype(value: Any) -> bool:
    return isinstance(value, complex | np.generic) or getattr(value, "shape", None) == ()


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise _wrong_type(value, KINDS["string"].wanted)
    try:
        value.encode()
    except UnicodeError:
        raise OperatorError("it holds a lone surrogate, which UTF-8 cannot carry") from None
    return value


def _wrong_type(value: object, wanted: str) -> OperatorError:
    return OperatorError(f"it has type {type(value).__name__}, but must be {wanted}")
