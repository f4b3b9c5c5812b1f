"""Writes a case as a program that fails where the device disagrees."""

import inspect
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from opfarm._conform.calls import Answer, Buffer, Call, View, wrong_places
from opfarm._conform.contract import PRECISION_COMPARE
from opfarm._conform.reference import Array, cast, same_bits

_SHOWN_PLACES = 8
# A name that a program may use, and the line that gives it.
_IMPORTS = {
    r"\b(inf|nan)\b": "from math import inf, nan",
    r"\bAny\b": "from typing import Any",
    r"\bnp\.": "import numpy as np",
    r"\bbfloat16\b": "from ml_dtypes import bfloat16",
    "": "import opfarm",
}


def of_call(call: Call, wanted: Answer, got: Answer, soc: str) -> str:
    names: dict[Buffer, str] = {}
    lines, arguments = [], []
    for name, argument in zip(("a", "b", *[""] * len(call.scalars), "out"), call.arguments, strict=False):
        if not isinstance(argument, View):
            arguments.append(repr(argument))
            continue
        if argument.buffer not in names:
            names[argument.buffer] = name
            lines.append(f"{name} = session.upload({_buffer(argument.buffer)})")
        name = names[argument.buffer]
        is_flat = argument.is_whole and len(argument.shape) == 1
        view = f".as_strided({argument.shape}, {argument.strides}, {argument.offset})"
        arguments.append(name if is_flat else name + view)
    plan = f'session.get_workspace_size("{call.operator}", {", ".join(arguments)})'
    if wanted.buffer is None:
        lines += ["try:", f"    {plan}", "    status = 0", "except opfarm.OperatorError as error:"]
        lines += ["    status = error.status", f"assert status == {wanted.status}, status"]
        return _program(lines, soc)
    places = np.arange(wanted.buffer.size)
    if places.size > _SHOWN_PLACES:
        places = (places if got.buffer is None else wrong_places(got.buffer, wanted.buffer))[:_SHOWN_PLACES]
    picked = "" if places.size == wanted.buffer.size else f"[{places.tolist()}]"
    lines += [f"_, executor = {plan}", "session.execute(executor)"]
    lines.append(f"got = {names[call.views[2].buffer]}.numpy(){picked}")
    if call.operator == PRECISION_COMPARE and wanted.buffer.tolist() == [503]:
        lines.append("assert got[0] > 2, got  # The code for a difference.")
    else:
        lines += [f"expected = {_literal(wanted.buffer[places])}", "assert got.tobytes() == expected.tobytes(), got"]
    return _program(lines, soc)


def of_scenario(scenario: Callable[..., bool], x: Buffer, y: Buffer, soc: str) -> str:
    lines = [f"x = {_buffer(x)}", f"y = {_buffer(y)}", f"assert {scenario.__name__}(session, x, y)"]
    return _program(lines, soc, f"\n{inspect.getsource(scenario)}\n\n")


def _program(lines: list[str], soc: str, definitions: str = "") -> str:
    opening = f'with opfarm.connect(soc="{soc}") as session:' if soc else "with opfarm.connect() as session:"
    body = definitions + "\n    ".join([opening, "print(session.device)", *lines])
    imports = "\n".join(line for pattern, line in _IMPORTS.items() if re.search(pattern, body))
    return f"{imports}\n\n{body}\n"


def _buffer(buffer: Buffer) -> str:
    if buffer.length <= buffer.pattern.size:
        return _literal(buffer.array())
    return f"np.resize({_literal(buffer.pattern)}, {buffer.length})"


def _literal(array: Array) -> str:
    name = array.dtype.name
    dtype = name if name == "bfloat16" else f'"{name}"'
    if name == "bool" and not same_bits(array, cast(array, bool)):
        return f'np.array({array.view(np.uint8).tolist()}, "uint8").view(bool)'
    numbers = (cast(array, np.float32) if name == "bfloat16" else array).tolist()
    return f"np.array([{', '.join(map(_number, numbers))}], {dtype})"


def _number(number: Any) -> str:
    return f"complex({number.real}, {number.imag})" if isinstance(number, complex) else repr(number)
