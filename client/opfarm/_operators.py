"""A session's operators, looked up as they are wanted, and from arguments by name to their positions."""

import difflib
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from opfarm._link import Link
from opfarm._requests import ask
from opfarm._results import OperatorInfo, operator_info
from opfarm_proto.errors import PARAM_NULLPTR, InvalidArgument, OperatorError
from opfarm_proto.kinds import python_name
from opfarm_proto.v1 import runtime_pb2 as pb

_LONGEST_NAME = 1000


class Operators(Mapping[str, OperatorInfo]):
    """Only the declared operators are fetched at the start. Iterating fetches all the rest."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._known: dict[str, OperatorInfo] = {}
        self._cautions: dict[str, str] = {}
        self._all: list[str] | None = None
        self.divisible = frozenset(entry.name for entry in self._fetch().operators if entry.divisible)
        self._usable = dict(self._known)

    def to_call(self, name: str) -> OperatorInfo:
        """The operator, or the server's reason why this session cannot call it."""
        try:
            return self._usable[name]
        except (KeyError, TypeError):
            if not _could_name(name):
                raise InvalidArgument(
                    f"an operator is named by a string such as 'aclnnIsClose', not by {name!r:.60}"
                ) from None
        found = self._look_up(name)
        if isinstance(found, str) or found.refusal:
            raise OperatorError(found if isinstance(found, str) else found.refusal)
        if caution := self._cautions.get(name):
            warnings.warn(caution, stacklevel=3)
        self._usable[name] = found
        return found

    def __getitem__(self, name: str) -> OperatorInfo:
        found = self._look_up(name) if _could_name(name) else name
        if not isinstance(found, OperatorInfo):
            raise KeyError(found)
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def __repr__(self) -> str:
        return "<a session's operators, by name>"

    def _names(self) -> list[str]:
        if self._all is None:
            self._all = [entry.name for entry in self._fetch(all=True).operators]
        return self._all

    def _look_up(self, name: str) -> OperatorInfo | str:
        if name not in self._known and (left_out := self._fetch(name=name).left_out):
            return left_out[0].reason
        return self._known.get(name) or f"unknown operator {name!r}"

    def _fetch(self, **fields: Any) -> pb.OperatorList:
        request = pb.ListOperatorsRequest(**fields)
        call, _ = ask(self._link, lambda turn: turn.request().list_operators.CopyFrom(request))
        answer: pb.OperatorList = call.answer
        for entry in answer.operators:
            self._cautions[entry.name] = entry.caution
            self._known[entry.name] = operator_info(entry)
        return answer


def in_order(operator: OperatorInfo, positional: tuple[Any, ...], named: Mapping[str, Any]) -> tuple[Any, ...]:
    """All the arguments, in the C function's order. Outputs that the server can make may be left off the end."""
    names = [parameter.name for parameter in operator.parameters]
    places = {python_name(name): index for index, name in enumerate(names)}
    spelled = list(places)
    places |= {name: index for index, name in enumerate(names)}
    takes = f"it takes {', '.join(spelled)}"
    values = dict(enumerate(positional))
    for name, value in named.items():
        if name not in places:
            nearest = difflib.get_close_matches(name, spelled, n=1)
            hint = f"did you mean {nearest[0]}? In all, " if nearest else ""
            raise OperatorError(f"{operator.name} has no parameter {name!r}; {hint}{takes}")
        if places[name] in values:
            raise OperatorError(f"{operator.name}: {name} was given twice; {takes}")
        values[places[name]] = value
    last = max(values, default=-1)
    if missing := [
        python_name(parameter.name)
        for index, parameter in enumerate(operator.parameters)
        if index not in values and (index < last or parameter.input)
    ]:
        advice = "" if operator.declared else ". Give outputs too, and None for an optional argument"
        raise OperatorError(f"{operator.name}: no value came for {', '.join(missing)}; {takes}{advice}", PARAM_NULLPTR)
    return tuple(values[index] for index in range(len(values)))


def _could_name(name: object) -> bool:
    return isinstance(name, str) and name.isprintable() and 0 < len(name) <= _LONGEST_NAME
