"""Which operators a session may call: the declared ones, and those of its device's library that are allowed."""

import difflib
import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple, Protocol

from opfarm_proto.errors import OperatorError
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_server.operators import OPERATORS
from opfarm_server.operators.declaration import Operator

_NAME = re.compile(r"[A-Za-z_]\w{0,199}", re.ASCII)
_ASK_FOR_EXCLUSIVE = "pass exclusive=True to opfarm.connect or to pytest.mark.opfarm, or set OPFARM_EXCLUSIVE=1"


class Library(Protocol):
    """The operators that a back end finds installed. Nothing is read before it is asked for."""

    @property
    def runs_code(self) -> bool:
        """Whether `find` runs an operator's own code, which then needs the same leave as a call."""

    def names(self) -> Collection[str]: ...

    def find(self, name: str) -> Operator | None:
        """It raises an OperatorError for one that is installed, but cannot be used."""

    def package(self, name: str) -> str: ...

    def left_out(self) -> Iterable[tuple[str, str]]:
        """What gives no operator, and why."""

    def how_to_add(self, name: str) -> str: ...


class Policy(NamedTuple):
    """What a server's owner allows beyond the declared operators."""

    patterns: tuple[str, ...] = ()
    private: bool = False  # The server has one caller, so any session will do.

    @property
    def among_strangers(self) -> bool:
        """Whether one caller's operator could reach what another caller's session has left, or will use."""
        return bool(self.patterns) and not self.private

    def admits(self, exclusive: bool) -> bool:
        """Whether such a session may call any operator that is not declared."""
        return bool(self.patterns) and (exclusive or self.private)


class Menu:
    def __init__(self, library: Library, soc: str, policy: Policy, exclusive: bool) -> None:
        self._library = library
        self._soc = soc
        self._policy = policy
        self._exclusive = exclusive
        self._found = dict(OPERATORS)

    def find(self, name: str) -> Operator:
        """An operator that this session may call."""
        if name not in self._found:
            if refusal := self._refusal(name):
                raise OperatorError(refusal) if self._has(name) else self._unknown(name)
            self._found[name] = self._load(name)
        return self._found[name]

    def answer(self, request: pb.ListOperatorsRequest) -> pb.OperatorList:
        if request.all:
            return self.everything(load_refused=not self._library.runs_code)
        return self._list([request.name] if request.name else OPERATORS, load_refused=not self._library.runs_code)

    def everything(self, load_refused: bool) -> pb.OperatorList:
        answer = self._list(sorted({*OPERATORS, *self._library.names()}), load_refused)
        for entry in answer.operators:  # A custom package can take over a declared operator too.
            entry.package = _utf8(self._library.package(entry.name))
        # Where the library gives the same reason, it also names the header.
        found = {(_utf8(name), _utf8(reason)) for name, reason in self._library.left_out()}
        reasons = {reason for _, reason in found}
        found |= {(each.name, each.reason) for each in answer.left_out if each.reason not in reasons}
        del answer.left_out[:]
        answer.left_out.extend(pb.OperatorList.LeftOut(name=name, reason=reason) for name, reason in sorted(found))
        return answer

    def _list(self, names: Iterable[str], load_refused: bool) -> pb.OperatorList:
        answer = pb.OperatorList()
        for name in names:
            try:
                answer.operators.append(self._describe(name, load_refused))
            except OperatorError as error:
                answer.left_out.add(name=name[:200], reason=_utf8(error.message))
        return answer

    def _describe(self, name: str, load_refused: bool) -> pb.OperatorList.Operator:
        entry = pb.OperatorList.Operator(name=name, supported=True, declared=name in OPERATORS)
        if entry.declared:
            parameters = OPERATORS[name].parameters
            entry.supported = self._soc in ("", *OPERATORS[name].families)
        else:
            entry.refusal = self._refusal(name)
            unloaded = entry.refusal and not load_refused and self._has(name)
            parameters = () if unloaded else self._load(name).parameters
            entry.package = _utf8(self._library.package(name))
            if not entry.refusal and not self._exclusive:
                entry.caution = f"on a shared server {name} will need an exclusive session: {_ASK_FOR_EXCLUSIVE}"
        for p in parameters:
            allowed = p.dtypes.get(self._soc, ())
            entry.parameters.add(name=p.name, kind=p.kind, input=p.read, output=p.written, dtypes=allowed)
        return entry

    def _has(self, name: str) -> bool:
        if not _NAME.fullmatch(name):
            return False
        return name in self._library.names() if self._library.runs_code else bool(self._library.find(name))

    def _load(self, name: str) -> Operator:
        if _NAME.fullmatch(name) and (operator := self._library.find(name)):
            return operator
        raise self._unknown(name)

    def _refusal(self, name: str) -> str:
        if not any(fnmatchcase(name[:200], pattern) for pattern in self._policy.patterns):
            allowed = ", ".join(self._policy.patterns) or "none"
            return (
                f"{name} is not allowed on this server, which beyond opfarm's own operators allows {allowed}; "
                f"its owner can add it with --allow-operators {name} (OPFARM_ALLOW_OPERATORS)"
            )
        if not self._policy.admits(self._exclusive):
            return f"{name} could crash a shared device, so it needs an exclusive session: {_ASK_FOR_EXCLUSIVE}"
        return ""

    def _unknown(self, name: str) -> OperatorError:
        name = name[:100]
        known = {_stem(each): each for each in (*self._library.names(), *OPERATORS)}
        nearest = difflib.get_close_matches(_stem(name), known, n=1, cutoff=0.6)
        hint = f"did you mean {known[nearest[0]]}?" if nearest else "`opfarm ops` lists those that there are."
        advice = self._library.how_to_add(name) if _NAME.fullmatch(name) else ""
        return OperatorError(f"unknown operator {name!r}; {hint} {advice}".rstrip(". "))


def _utf8(text: str) -> str:
    """A file's name may have bytes that are no text, and that a message cannot carry."""
    return text.encode(errors="backslashreplace").decode()


def _stem(name: str) -> str:
    """Without the parts that all names share, and that would make any two look alike."""
    return name.lower().removeprefix("aclnn").removesuffix("getworkspacesize")
