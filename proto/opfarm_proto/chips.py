"""The chip families."""

from fnmatch import fnmatchcase

from opfarm_proto.errors import InvalidArgument

# By the names that aclrtGetSocName gives. A bare Ascend910B is the older training chip, and no a2.
_CHIPS = {
    "950": ("Ascend950*", "Ascend910_95*"),
    "a3": ("Ascend910_93*",),
    "a2": ("Ascend910B[1-4]*",),
    "910": ("Ascend910A", "Ascend910B", "Ascend910Pro*", "Ascend910PremiumA"),
    "310p": ("Ascend310P*",),
    "310b": ("Ascend310B*",),
}
FAMILIES = tuple(_CHIPS)
DEFAULT_FAMILY = "a2"


def family(name: str) -> str:
    """The family that a user means by `name`."""
    if name.lower() not in FAMILIES:
        raise InvalidArgument(f"unknown chip family {name[:40]!r}; the families are {', '.join(FAMILIES)}")
    return name.lower()


def family_of_chip(chip: str) -> str:
    """Empty for a chip that we do not know, which works all the same."""
    return next((soc for soc, names in _CHIPS.items() if any(fnmatchcase(chip, name) for name in names)), "")
