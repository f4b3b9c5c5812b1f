"""Reads operators' signatures from the text of a C header.

A wrong signature crashes a worker or corrupts a result, so whatever is in doubt gets a reason and no signature. Nothing
is included or expanded: a declaration counts only if it reads the same whichever macros are defined.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from opfarm_server.backends.ascend.signatures import PARAMETER_TYPES, PHASE_1, PHASE_1_RESULTS, PHASE_2


class Signature(NamedTuple):
    name: str
    # Each one's name in the header, and its kind: a key of PARAMETER_TYPES. The size and the executor are not here.
    parameters: tuple[tuple[str, str], ...]

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(kind for _, kind in self.parameters)


class _Function(NamedTuple):
    """A declaration, with types spelled without `const` and as in `signatures`."""

    result: str
    types: tuple[str, ...]
    names: tuple[str, ...]


class _Doubt(Exception):
    """Why an operator is left out."""


_CPP = Language(tree_sitter_cpp.language())
_KINDS = {name.removeprefix("const "): kind for kind, name in PARAMETER_TYPES.items()} | {"int": "int32"}
_MENTION = re.compile(rb"(aclnn\w+)" + PHASE_1.encode() + rb"\b")
# The grammar takes none of CANN's macros for export and deprecation, no default value in braces, and no brace that has
# an #ifdef to itself.
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_MARKS = re.compile(
    r"(?P<directive>^[ \t]*#.*)|\b(?:ACLNN_API|ACL_FUNC_VISIBILITY|ACL_DEPRECATED)\b"
    rf"|\bACL_DEPRECATED_MESSAGE\s*\((?:\s*{_STRING})+\s*\)|=\s*\{{[\w\s.+-]*\}}(?=\s*[,)])",
    re.MULTILINE,
)
_COMMENTS = r"(?:\s|//[^\n]*\n|/\*(?:(?!\*/).)*\*/)*"
_BRACE_FOR_CPP = re.compile(
    rf"#[ \t]*if(?:def|[ \t]+defined)?[ \t(]+__cplusplus[ \t)]*?(?P<kept>{_COMMENTS}"
    rf'(?:extern\s*"C"\s*\{{|\}};?){_COMMENTS})#[ \t]*endif',
    re.DOTALL,
)
_GUARD = re.compile(r"#\s*if(?:ndef\s|\s*!\s*defined\b)[\s(]*(?P<macro>\w+)[ \t)]*(?:/[/*]|\r?\n)")
# The words around a function that change neither its symbol nor how it is called.
_HARMLESS = {"extern", "noexcept", "attribute", "gnu", "visibility", "deprecated", "nodiscard", "warn_unused_result"}
_BLOCKS = ("linkage_specification", "declaration_list")
_CONDITIONS = ("preproc_if", "preproc_ifdef", "preproc_else", "preproc_elif", "preproc_elifdef")
_MACROS = ("preproc_def", "preproc_function_def")


def mentioned(header: bytes) -> set[str]:
    """Every operator that `parse` can find, and those that only a comment names. It is much quicker."""
    return {name.decode() for name in _MENTION.findall(header)}


def parse(header: bytes) -> dict[str, Signature | str]:
    """Each operator that the header declares, with its signature or the reason why it is left out."""
    source = header.decode("utf-8-sig", errors="replace")
    text, changed = _MARKS.sub(lambda found: found["directive"] or "\n" * found[0].count("\n"), source), 1
    while changed:
        text, changed = _BRACE_FOR_CPP.subn(r"\g<kept>", text)
    root = Parser(_CPP).parse(text.encode() + b"\n").root_node
    if root.has_error:
        line = _first_error(root).start_point[0]
        quoted = "".join(source.split("\n")[line : line + 1]).strip()[:100]
        return dict.fromkeys(_in_code(root), f"line {line + 1} cannot be parsed: {quoted}")
    declared: dict[str, list[tuple[Node, bool]]] = {}
    macros = set()
    for node, conditional in _statements(root):
        if node.type in _MACROS:
            macros.add(_text(node.child_by_field_name("name")))
        elif node.type == "declaration":
            for declarator in node.children_by_field_name("declarator"):
                declared.setdefault(_name(declarator), []).append((node, conditional))
    operators: dict[str, Signature | str] = {}
    for name in (each.removesuffix(PHASE_1) for each in declared if _MENTION.fullmatch(each.encode())):
        try:
            first, second = (_function(each, declared.get(each, []), macros) for each in (name + PHASE_1, name))
            operators[name] = _signature(name, first, second)
        except _Doubt as doubt:
            operators[name] = str(doubt)
    if mentioned(header) - operators.keys():
        return dict.fromkeys(_in_code(root), "it is not declared at the level of the file") | operators
    return operators


def _signature(name: str, first: _Function, second: _Function) -> Signature:
    if {first.result, second.result} != {"aclnnStatus"}:
        raise _Doubt("one of its phases does not return aclnnStatus")
    if first.types[-2:] != PHASE_1_RESULTS:
        raise _Doubt(f"its first phase does not end with ({', '.join(PHASE_1_RESULTS)})")
    if second.types != PHASE_2.parameters:
        raise _Doubt(f"its second phase takes ({', '.join(second.types)}), not ({', '.join(PHASE_2.parameters)})")
    parameters = []
    for position, (called, spelled) in enumerate(zip(first.names[:-2], first.types, strict=False)):
        if not called or first.names.count(called) > 1:
            called = f"arg{position}"
            while called in first.names:
                called += "_"
        if spelled not in _KINDS:
            raise _Doubt(f"its parameter {called} has the type {spelled}, which opfarm cannot pass")
        parameters.append((called, _KINDS[spelled]))
    return Signature(name, tuple(parameters))


def _function(name: str, declarations: list[tuple[Node, bool]], macros: set[str]) -> _Function:
    if not declarations:
        raise _Doubt(f"{name} is not declared beside its first phase")
    found = []
    for node, conditional in declarations:
        if conditional:
            raise _Doubt(f"{name} is declared under an #if")
        if macros and (used := macros.intersection(re.findall(r"\w+", _text(node)))):
            raise _Doubt(f"the declaration of {name} uses the macro {min(used)}")
        declarator, *others = node.children_by_field_name("declarator")
        parameters = declarator.child_by_field_name("parameters")
        if others or parameters is None or _text(declarator.child_by_field_name("declarator")) != name:
            raise _Doubt(f"{name} is not declared as a plain function")
        result = node.child_by_field_name("type")
        around = (*(child for child in node.children if child not in (result, declarator)), *declarator.children[2:])
        marks = " ".join(_text(child) for child in around if child.type != "comment")
        if unknown := [word for word in re.findall(r"\w+", re.sub(_STRING, "", marks)) if not _is_harmless(word)]:
            raise _Doubt(f"{name} is marked {unknown[0]}, which may change how it is called")
        each = [_parameter(child) for child in parameters.children if child.type not in ("(", ",", ")", "comment")]
        found.append(_Function(_text(result), tuple(pair[0] for pair in each), tuple(pair[1] for pair in each)))
    if len({(each.result, each.types) for each in found}) > 1:
        raise _Doubt(f"{name} is declared in more than one way")
    return found[0]


def _is_harmless(word: str) -> bool:
    return word.removeprefix("__").removesuffix("__") in _HARMLESS


def _parameter(node: Node) -> tuple[str, str]:
    """Its type and its name. Anything that is not understood stays in the type, which is then none that we know."""
    spelled, name = "", ""
    pending = node.children[::-1] or [node]
    while pending:
        part = pending.pop()
        if part.type == "=":  # A default value follows.
            break
        if part.type == "identifier":
            name = _text(part)
        elif part.type in ("pointer_declarator", "abstract_pointer_declarator"):
            pending += part.children[::-1]
        elif part.type not in ("comment", "type_qualifier") and _text(part) != "[[maybe_unused]]":
            spelled += "*" if part.type == "*" else f" {' '.join(_text(part).split())}"
    return spelled.strip().removeprefix("struct ").removeprefix("std::"), name


def _statements(parent: Node, conditional: bool = False) -> Iterator[tuple[Node, bool]]:
    """What stands at the level of the file, and whether a condition other than an include guard encloses it."""
    for node in parent.named_children:
        if node.type in _BLOCKS:
            yield from _statements(node, conditional)
        elif node.type in _CONDITIONS:
            yield from _statements(node, conditional or not _is_guard(node))
        else:
            yield node, conditional


def _is_guard(node: Node) -> bool:
    """It stands at the top of the file, and its first statement defines the macro whose absence it tests."""
    test = _GUARD.match(_text(node))
    if not test or node.parent is None or node.parent.parent is not None:
        return False
    _, first, *_ = (*(child for child in node.named_children if child.type != "comment"), node)
    return first.type == "preproc_def" and _text(first.child_by_field_name("name")) == test["macro"]


def _in_code(root: Node) -> list[str]:
    """The operators that are named outside comments."""
    names = (node.text or b"" for node in _descendants(root) if node.type.endswith("identifier"))
    return sorted(mentioned(b" ".join(names)))


def _name(declarator: Node) -> str:
    return next((_text(node) for node in _descendants(declarator) if node.type == "identifier"), "")


def _first_error(node: Node) -> Node:
    return next((_first_error(child) for child in node.children if child.has_error), node)


def _descendants(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += node.children[::-1]


def _text(node: Node | None) -> str:
    return node.text.decode() if node is not None and node.text else ""
