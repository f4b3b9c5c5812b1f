"""Labels, which hosts declare and callers ask for."""

import re
from collections.abc import Mapping

from opfarm_proto.errors import InvalidArgument

_MOST_LABELS = 32


def parse_labels(text: str) -> dict[str, str]:
    """From NAME=VALUE,NAME=VALUE."""
    parts = filter(str.strip, text.split(","))
    pairs = [(name.strip(), value.strip()) for name, _, value in (part.partition("=") for part in parts)]
    labels = dict(pairs)
    if len(labels) < len(set(pairs)):
        raise InvalidArgument(f"{text[:200]!r} gives one label two values")
    return check_labels(labels)


def check_labels(labels: Mapping[str, str]) -> dict[str, str]:
    if len(labels) > _MOST_LABELS:
        raise InvalidArgument(f"there may be {_MOST_LABELS} labels at most, not {len(labels)}")
    for name, value in labels.items():
        if not (isinstance(name, str) and isinstance(value, str)):
            raise InvalidArgument(f"a label's name and value are strings, unlike those of {name!r:.70}")
        if not (re.fullmatch(r"[\w.-]{1,64}", name) and re.fullmatch(r"[^,=]{1,200}", value) and value.isprintable()):
            raise InvalidArgument(
                f"{name[:70]!r} with the value {value[:70]!r} is no label; give NAME=VALUE, such as rack=7"
            )
    return dict(labels)
