"""The chip families."""

from opfarm_proto.errors import InvalidArgument

FAMILIES = ("950", "a3", "a2", "910", "310p", "310b")
DEFAULT_FAMILY = "a2"


def family(name: str) -> str:
    """The family that a user means by `name`."""
    if name.lower() not in FAMILIES:
        raise InvalidArgument(f"unknown chip family {name[:40]!r}; the families are {', '.join(FAMILIES)}")
    return name.lower()
