"""What a name says: its role, dtype and shape. Names are paired by what is left."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from opfarm_proto import dtypes
from opfarm_proto.layout import Shape

T = TypeVar("T")

_DTYPE_WORDS = {name: name for name in dtypes.NAMES} | {"float": "float32"}


def _words(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(patterns)})(?![^\W_])")


_DTYPE = _words(*_DTYPE_WORDS)
_SHAPE = _words(r"shape_(scalar|[0-9]+(?:x[0-9]+)*)")
_GOLDEN = _words("golden", "expect")
_ROLE = _words("golden", "expect", "output")
_SEPARATORS = re.compile(r"[._-]+")


def role(name: str) -> str | None:
    return "golden" if _GOLDEN.search(name) else "actual" if _ROLE.search(name) else None


def dtypes_in(name: str) -> list[str]:
    return sorted({_DTYPE_WORDS[word] for word in _DTYPE.findall(name)})


def shape_in(name: str) -> Shape | None:
    found = _SHAPE.search(name)
    return parse_shape(found[1]) if found else None


def parse_shape(text: str) -> Shape | None:
    """From 2x8x128, 2,8,128 or scalar. None if it is none of those."""
    if text == "scalar":
        return ()
    lengths = re.split(r"\s*[x,]\s*", text.strip("()[], "))
    return tuple(map(int, lengths)) if all(re.fullmatch("[0-9]{1,30}", length) for length in lengths) else None


def _without(name: str, *patterns: re.Pattern[str]) -> str:
    for pattern in patterns:
        name = pattern.sub("", name)
    return _SEPARATORS.sub("_", name).strip("_")


# From the loosest to the strictest.
_KEYS: tuple[Callable[[str], str], ...] = (
    lambda name: _without(name, _SHAPE, _DTYPE, _ROLE),
    lambda name: _without(name, _SHAPE, _ROLE),
    lambda name: _without(name, _ROLE),
    lambda name: name,
)


def groups(
    actuals: Sequence[T], goldens: Sequence[T], name_of: Callable[[T], str]
) -> Iterator[tuple[list[T], list[T]]]:
    """Items whose names belong together. A pair has one a side; more than one with any opposite is ambiguous.

    Dtype and role words settle such a group only if they pair all of it. A leftover could be the intended partner.
    """
    for group in _grouped(actuals, goldens, name_of, _KEYS[0]):
        finer = (_grouped(*group, name_of, key) for key in _KEYS[1:] if not is_pair(group))
        yield from next((parts for parts in finer if all(map(is_pair, parts))), [group])


def is_pair(group: tuple[list[T], list[T]]) -> bool:
    return len(group[0]) == len(group[1]) == 1


def _grouped(
    actuals: Sequence[T], goldens: Sequence[T], name_of: Callable[[T], str], key: Callable[[str], str]
) -> list[tuple[list[T], list[T]]]:
    found: defaultdict[str, tuple[list[T], list[T]]] = defaultdict(lambda: ([], []))
    for side, items in enumerate((actuals, goldens)):
        for item in items:
            found[key(name_of(item))][side].append(item)
    return list(found.values())
