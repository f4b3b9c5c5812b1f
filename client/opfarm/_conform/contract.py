"""What each chip family accepts, and how it promotes. It shares nothing with the server."""

import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from opfarm._conform.reference import BFLOAT16, Array, Predicate

BASE = {"bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"}
COMPLEX = {"complex64", "complex128"}
UINT = {"uint16", "uint32", "uint64"}
BF16 = {"bfloat16"}
FLOATING = {"float16", "bfloat16", "float32", "float64"}
ALL = sorted(BASE | COMPLEX | UINT | BF16)
FAMILIES = ("950", "a3", "a2", "910", "310p", "310b")

ByFamily = dict[str, list[str]]


def _by_family(*rows: Iterable[str]) -> ByFamily:
    return {soc: sorted(row) for soc, row in zip(FAMILIES, rows, strict=True)}


_A2 = BASE | COMPLEX | BF16
EQ_INPUTS = _by_family(_A2 | {"uint64"}, _A2, _A2, BASE | COMPLEX | {"uint32", "uint64"}, (), ())
EQ_OUTPUTS = _by_family(ALL, _A2, _A2, BASE | COMPLEX, (), ())
_NE_INPUTS = _by_family(_A2 | {"uint64"}, _A2, _A2, BASE | COMPLEX, (), ())
_REAL, _OLD_REAL = BASE | UINT | BF16, BASE | UINT
_LT_INPUTS = _by_family(*[_REAL] * 3, _OLD_REAL, (), _OLD_REAL)
_LE_INPUTS = _by_family(_REAL - {"uint32"}, *[BASE | BF16 | {"uint16"}] * 2, *[BASE | {"uint16"}] * 2, ())
_GT_INPUTS = _by_family(*[_REAL] * 3, _OLD_REAL, _OLD_REAL, ())
_GT_OUTPUTS = _by_family(*[ALL] * 3, *[_OLD_REAL | COMPLEX] * 2, ())
EQUAL_INPUTS = _GT_INPUTS
CLOSE_INPUTS = _by_family(*[BASE | BF16] * 3, BASE, BASE, ())
PRECISION_INPUTS = _by_family(*[FLOATING - {"float64"}] * 3, (), (), ())


class Relation(NamedTuple):
    predicate: Predicate
    inputs: ByFamily
    outputs: ByFamily


# A row gives an element-wise operator, and its in-place form, their cases.
RELATIONS = {
    "EqTensor": Relation(operator.eq, EQ_INPUTS, EQ_OUTPUTS),
    "NeTensor": Relation(operator.ne, _NE_INPUTS, EQ_OUTPUTS),
    "LtTensor": Relation(operator.lt, _LT_INPUTS, _LT_INPUTS | {"950": ALL}),
    "LeTensor": Relation(operator.le, _LE_INPUTS, _LE_INPUTS | {"950": ALL}),
    "GtTensor": Relation(operator.gt, _GT_INPUTS, _GT_OUTPUTS),
    "GeTensor": Relation(operator.ge, _GT_INPUTS, _GT_OUTPUTS),
}


def forms(name: str) -> tuple[str, str]:
    """The two operators of a relation."""
    return f"aclnn{name}", f"aclnnInplace{name}"


EQ, NE, LE = forms("EqTensor"), forms("NeTensor"), forms("LeTensor")
IS_CLOSE, PRECISION_COMPARE, EQUAL = "aclnnIsClose", "aclnnPrecisionCompare", "aclnnEqual"
# The operators that give one answer for whole tensors, with the dtype and shape of that answer.
VERDICTS: dict[str, tuple[str, tuple[int, ...]]] = {PRECISION_COMPARE: ("uint32", ()), EQUAL: ("bool", (1,))}
RELATION_OF = {form: row for name, row in RELATIONS.items() for form in forms(name)}
INPUTS = {IS_CLOSE: CLOSE_INPUTS, PRECISION_COMPARE: PRECISION_INPUTS, EQUAL: EQUAL_INPUTS}
INPUTS |= {name: row.inputs for name, row in RELATION_OF.items()}

# PyTorch's lattice: each dtype, and those directly above it.
_ABOVE = {
    "bool": ("int8", "uint8"),
    "int8": ("int16",),
    "uint8": ("int16",),
    "int16": ("int32",),
    "int32": ("int64",),
    "int64": ("float16", "bfloat16"),
    "float16": ("float32",),
    "bfloat16": ("float32",),
    "float32": ("float64", "complex64"),
    "float64": ("complex128",),
    "complex64": ("complex128",),
}


def may_blur_float64(name: str, soc: str) -> bool:
    """Whether a chip may give this operator a relative tolerance in float64."""
    return name in NE or (name in EQ and soc != "950")


def dtype(name: str) -> np.dtype[Any]:
    return BFLOAT16 if name == "bfloat16" else np.dtype(name)


def _upwards(name: str) -> set[str]:
    return {name}.union(*map(_upwards, _ABOVE.get(name, ())))


def join(first: str, second: str) -> str | None:
    return max(_upwards(first) & _upwards(second), key=lambda name: len(_upwards(name)), default=None)


def promoted(soc: str, a: Array, b: Array) -> str | None:
    """The name of the dtype in which two arrays are compared, or None if they are refused."""
    if soc != "950" or (a.ndim == 0) == (b.ndim == 0):
        return join(a.dtype.name, b.dtype.name)
    high, low = (str(side.dtype.name) for side in ((a, b) if a.ndim else (b, a)))
    if high in COMPLEX:
        return high
    if low in COMPLEX:
        return {"float32": "complex64", "bfloat16": "complex64", "float64": "complex128", "float16": None}.get(
            high, low
        )
    if high in FLOATING:
        return high
    return join(high, low) if high == "bool" or low in FLOATING else high
