"""A report on the wire. The message's fields have the names of the report's."""

import dataclasses
from typing import Any

from opfarm_proto.comparison.report import Element, Number, Report
from opfarm_proto.v1 import runtime_pb2 as pb


def to_message(report: Report) -> pb.Comparison:
    return pb.Comparison(**{name: _encoded(value) for name, value in vars(report).items()})


def from_message(message: pb.Comparison) -> Report:
    optional = {field.name for field in dataclasses.fields(Report) if field.default is None}
    names = (field.name for field in dataclasses.fields(Report))
    return Report(**{n: _decoded(getattr(message, n)) for n in names if n not in optional or message.HasField(n)})


def _encoded(value: Any) -> Any:
    if isinstance(value, Element):
        actual, golden = _from_number(value.actual), _from_number(value.golden)
        return pb.Comparison.Element(index=value.index, actual=actual, golden=golden, error=value.error)
    return [_encoded(each) for each in value] if isinstance(value, tuple) else value


def _decoded(value: Any) -> Any:
    if isinstance(value, pb.Comparison.Element):
        error = value.error if value.HasField("error") else None
        return Element(tuple(value.index), _to_number(value.actual), _to_number(value.golden), error)
    return value if isinstance(value, str | int | float) else tuple(map(_decoded, value))


def _from_number(value: Number) -> pb.Comparison.Number:
    if isinstance(value, int):
        return pb.Comparison.Number(negative=value) if value < 0 else pb.Comparison.Number(natural=value)
    return pb.Comparison.Number(real=value.real, imaginary=value.imag if isinstance(value, complex) else None)


def _to_number(number: pb.Comparison.Number) -> Number:
    if number.HasField("real"):
        return complex(number.real, number.imaginary) if number.HasField("imaginary") else number.real
    return number.negative or number.natural
