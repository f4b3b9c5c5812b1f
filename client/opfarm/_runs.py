"""The requests of a call that runs an operator, by the shortest way that fits it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from opfarm import _arguments, _pieces
from opfarm._handles import send_temporary
from opfarm._link import Turn
from opfarm._requests import Compose
from opfarm._results import OperatorInfo
from opfarm_proto.attachments import LARGE
from opfarm_proto.layout import Shape
from opfarm_proto.v1 import runtime_pb2 as pb

_REMEMBERED = 1024
_PLAIN = frozenset((float, int, bool))


class Runs:
    """A call on plain arrays differs from the last of its kind only in its attachments, so its request is kept."""

    def __init__(self, divisible: frozenset[str]) -> None:
        self._divisible = divisible
        self._remembered: dict[tuple[Any, ...], pb.RunRequest] = {}

    def compose(self, operator: OperatorInfo, arguments: Sequence[Any], answer: int) -> Compose:
        key = _key(operator, arguments, answer)
        if known := self._remembered.get(key):
            return partial(_repeat, known, arguments)
        values = _arguments.prepare(operator, arguments)
        makes_mask = operator.name in self._divisible and len(values) == len(operator.parameters) - 1
        if makes_mask and answer != pb.RunRequest.QUEUED and (shape := _pieces.whole_shape(values)):
            return partial(self._in_pieces, operator, values, shape, answer)
        return partial(self._whole, operator, values, answer, key)

    def _whole(
        self, operator: OperatorInfo, values: Sequence[Any], answer: Any, key: tuple[Any, ...], turn: Turn
    ) -> None:
        request = _arguments.encode(operator, values, turn, "run")
        request.answer = answer
        arrays = [type(value) is np.ndarray for value in values]
        if key and operator.declared and arrays == [argument.HasField("data") for argument in request.arguments]:
            if len(self._remembered) >= _REMEMBERED:
                self._remembered.clear()
            self._remembered[key] = pb.RunRequest.FromString(request.SerializeToString())

    def _in_pieces(self, operator: OperatorInfo, values: Sequence[Any], shape: Shape, answer: int, turn: Turn) -> None:
        def send(piece: list[Any]) -> None:
            key = _key(operator, piece, answer)
            if known := self._remembered.get(key):
                _repeat(known, piece, turn)
            else:
                self._whole(operator, piece, answer, key, turn)

        def is_shared(value: Any) -> bool:
            return type(value) is np.ndarray and value.nbytes > LARGE and not _pieces.is_streamed(value, shape)

        values = [send_temporary(turn, value) if is_shared(value) else value for value in values]
        _pieces.send(turn, values, shape, len(values), send)


def _key(operator: OperatorInfo, arguments: Sequence[Any], answer: int) -> tuple[Any, ...]:
    """Empty unless the arguments are numbers, and arrays that can be sent as they are."""
    key: list[Any] = [operator.name, answer]
    for value, parameter in zip(arguments, operator.parameters, strict=False):
        kind = type(value)
        if kind is np.ndarray and value.flags.c_contiguous and value.dtype.isnative and parameter.kind == "tensor":
            key += (value.dtype, value.shape)
        elif kind in _PLAIN and parameter.kind != "tensor":
            key += (kind.__name__, value)
        else:
            return ()
    return tuple(key) if len(arguments) <= len(operator.parameters) else ()


def _repeat(request: pb.RunRequest, arguments: Sequence[Any], turn: Turn) -> None:
    turn.request().run.CopyFrom(request)
    for value in arguments:
        if type(value) is np.ndarray:
            turn.attach(value)
