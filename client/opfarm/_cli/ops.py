"""`opfarm ops`."""

import json
import re
from contextlib import ExitStack
from fnmatch import fnmatchcase
from typing import Annotated, Any

from typer import Argument, Exit, Option

from opfarm._channel import Route, setting
from opfarm._cli.options import Ca
from opfarm._cli.status import call_pool
from opfarm._private import start_private_server
from opfarm._text import plain
from opfarm_proto.kinds import KINDS
from opfarm_proto.v1.pool_pb2 import GetOperatorsRequest
from opfarm_proto.v1.runtime_pb2 import OperatorList

_LISTING_SECONDS = 120  # The server parses every header, or imports every plug-in.


def ops(
    target: Annotated[
        str | None, Argument(help="HOST:PORT. By default $OPFARM_TARGET, or else a private server.", show_default=False)
    ] = None,
    pattern: Annotated[
        str | None, Argument(help="Part of a name, or a pattern such as 'aclnnAdd*'.", show_default=False)
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    ca: Ca = None,
) -> None:
    """List the operators that a server's devices offer, and the headers that give none. Exit with 1 if none matches."""
    if pattern is None and target and not re.search(r"[.:,]|^localhost$", target):
        target, pattern = None, target  # So a host of one word needs its port.
    listed = _fetch(target, ca)
    operators = [_plain(entry) for entry in listed.operators if _matches(entry.name, pattern)]
    left_out = [
        {"name": each.name, "reason": each.reason}
        for each in listed.left_out
        if _matches(each.name, pattern) or _matches(each.reason.partition(":")[0], pattern)
    ]
    if as_json:
        print(json.dumps({"operators": operators, "left_out": left_out}, indent=2))
    else:
        print("\n".join(map(plain, _lines(operators, left_out) or [f"No operator matches {pattern!r}."])))
    if not operators:
        raise Exit(1)


def _fetch(target: str | None, ca: str | None) -> OperatorList:
    with ExitStack() as undo:
        if setting("target", target) is None:
            backend = (setting("backend", None) or "").lower().removeprefix("auto") or "cpu"
            routes = [start_private_server(undo, backend, setting("soc", None) or "", None)]
        else:
            routes = Route.to(target, ca=ca)
        listed: OperatorList = call_pool(routes, "GetOperators", GetOperatorsRequest(), _LISTING_SECONDS)
        return listed


def _matches(name: str, pattern: str | None) -> bool:
    wanted = (pattern or "").lower()
    return fnmatchcase(name.lower(), wanted if set(wanted) & set("*?[") else f"*{wanted}*")


def _plain(entry: OperatorList.Operator) -> dict[str, Any]:
    return {
        "name": entry.name,
        "parameters": [
            {"name": each.name, "kind": each.kind, "type": KINDS[each.kind].c_type if each.kind in KINDS else each.kind}
            for each in entry.parameters
        ],
        "declared": entry.declared,
        "supported": entry.supported,
        "allowed": not entry.refusal,
        "package": entry.package,
    }


def _lines(operators: list[dict[str, Any]], left_out: list[dict[str, str]]) -> list[str]:
    """One line for each, so that grep finds all of it."""
    lines = []
    for operator in operators:
        parameters = ", ".join(f"{each['type']} {each['name']}" for each in operator["parameters"])
        access = "any session" if operator["declared"] else "exclusive" if operator["allowed"] else "not allowed"
        notes = [f"from {operator['package']}"] * bool(operator["package"])
        notes += ["not on this chip family"] * (not operator["supported"])
        lines.append(f"{access:<12} {operator['name']}({parameters})" + "".join(f"  [{note}]" for note in notes))
    lines += (
        f"{'left out':<12} {each['name']}: {each['reason'].removeprefix(each['name'] + ': ')}" for each in left_out
    )
    if not all(operator["allowed"] for operator in operators):
        lines += ("", "The server's owner allows an operator with `opfarm serve --allow-operators NAME`.")
    return lines
