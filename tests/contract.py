"""What each chip family accepts, from the tables that `opfarm conform` uses. They share nothing with the server."""

from opfarm._conform.contract import (
    ALL,
    CLOSE_INPUTS,
    EQ_INPUTS,
    EQ_OUTPUTS,
    FAMILIES,
    PRECISION_INPUTS,
    dtype,
    join,
    promoted,
)
from opfarm._conform.reference import cast

__all__ = [
    "ALL",
    "CLOSE_INPUTS",
    "EQ_INPUTS",
    "EQ_OUTPUTS",
    "FAMILIES",
    "PRECISION_INPUTS",
    "dtype",
    "join",
    "mask",
    "promoted",
]


def mask(array):
    """With bytes of 0 and 1 only. NumPy 1.24.0 gives 254 for some comparisons of bools."""
    return cast(array, bool)
