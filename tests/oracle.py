"""The operators' arithmetic, from the reference that `opfarm conform` uses. It shares nothing with the kernels."""

import operator

from opfarm._conform.reference import BFLOAT16, all_equal, cast, isclose, relate, same_bits

__all__ = ["BFLOAT16", "RELATIONS", "all_equal", "cast", "compare", "equal", "isclose", "same_bits"]

RELATIONS = ("eq", "ne", "lt", "le", "gt", "ge")


def compare(relation, a, b, common):
    return relate(getattr(operator, relation), a, b, common)


def equal(a, b, common):
    return compare("eq", a, b, common)
