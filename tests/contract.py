"""What each chip family accepts, from the tables that `opfarm conform` uses. They share nothing with the server."""

from opfarm._conform.contract import (
    ALL,
    CLOSE_INPUTS,
    EQ_INPUTS,
    EQUAL_INPUTS,
    FAMILIES,
    PRECISION_INPUTS,
    RELATIONS,
    dtype,
    join,
    promoted,
)
from opfarm._conform.reference import cast

__all__ = [
    "ALL",
    "CLOSE_INPUTS",
    "EQUAL_INPUTS",
    "EQ_INPUTS",
    "FAMILIES",
    "PRECISION_INPUTS",
    "dtype",
    "join",
    "mask",
    "promoted",
    "relation",
]


def relation(method):
    """The name in CANN, without its prefix, and the dtypes of the relation that a method such as `lt` runs."""
    name = f"{method.title()}Tensor"
    return name, RELATIONS[name]


def mask(array):
    """With bytes of 0 and 1 only. NumPy 1.24.0 gives 254 for some comparisons of bools."""
    return cast(array, bool)
