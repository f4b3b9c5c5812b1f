"""The operators' arithmetic, from the reference that `opfarm conform` uses. It shares nothing with the kernels."""

import operator

from opfarm._conform.reference import BFLOAT16, cast, isclose, relate, same_bits

__all__ = ["BFLOAT16", "cast", "equal", "isclose", "same_bits"]


def equal(a, b, common):
    return relate(operator.eq, a, b, common)
