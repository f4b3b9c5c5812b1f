"""The request behind `Session.compare`."""

from typing import Any

from opfarm import _arrays
from opfarm._handles import Tensor, refer, send_temporary
from opfarm._link import Link, Turn
from opfarm._requests import ask
from opfarm_proto import dtypes
from opfarm_proto.comparison import messages, rules
from opfarm_proto.comparison.report import Report
from opfarm_proto.v1 import runtime_pb2 as pb


def compare(link: Link, actual: Any, golden: Any, options: rules.Options) -> Report:
    actual, golden = _operands(actual, golden)
    # Refused here, a pair of dtypes costs no upload.
    rules.criteria(options, dtypes.name_of(actual.dtype), dtypes.name_of(golden.dtype))

    def compose(turn: Turn) -> None:
        references = [_reference(value, turn) for value in (actual, golden)]
        turn.request().compare.CopyFrom(
            pb.CompareRequest(actual=references[0], golden=references[1], **options._asdict())
        )

    return messages.from_message(ask(link, compose)[0].answer)


def _operands(actual: Any, golden: Any) -> tuple[Any, Any]:
    """Tensors or arrays. As for an operator, a number or list takes the other side's dtype where it fits."""
    a, g = (side if isinstance(side, Tensor) else _arrays.as_array(side) for side in (actual, golden))
    if _arrays.is_literal(actual) and not _arrays.is_literal(golden):
        a = _beside(actual, a, g)
    elif _arrays.is_literal(golden) and not _arrays.is_literal(actual):
        g = _beside(golden, g, a)
    return a, g


def _beside(literal: Any, own: Any, other: Any) -> Any:
    cast = _arrays.beside(literal, dtypes.native(other.dtype))
    # An operator lets a float dtype round an integer, which here could make a mismatch pass.
    return own if own.dtype.kind in "iu" and cast.tolist() != own.tolist() else cast


def _reference(value: Any, turn: Turn) -> pb.TensorRef:
    reference = pb.TensorRef()
    refer(value if isinstance(value, Tensor) else send_temporary(turn, value), reference, turn)
    return reference
