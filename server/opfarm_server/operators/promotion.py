"""The dtype in which two operands are compared. None means that there is none."""

from opfarm_proto import dtypes

INTEGERS = ("int8", "uint8", "int16", "int32", "int64")
WIDE_UNSIGNED = ("uint16", "uint32", "uint64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
COMPLEX = ("complex64", "complex128")

_KINDS = {name: rank for rank, names in enumerate((("bool",), INTEGERS, FLOATS, COMPLEX)) for name in names}
# Pairs in which neither dtype holds the other.
_WIDENED = {
    frozenset(("int8", "uint8")): "int16",
    frozenset(("float16", "bfloat16")): "float32",
    frozenset(("float64", "complex64")): "complex128",
}
_COMPLEX_OF = {"float16": None, "bfloat16": "complex64", "float32": "complex64", "float64": "complex128"}


def promote(first: str, second: str) -> str | None:
    """PyTorch's rule: the higher kind wins whatever its width, then the wider dtype."""
    if first == second:
        return first
    if first in WIDE_UNSIGNED or second in WIDE_UNSIGNED:
        return None
    return _WIDENED.get(frozenset((first, second))) or max(
        first, second, key=lambda name: (_KINDS[name], dtypes.by_name(name).itemsize)
    )


def promote_with_scalar(tensor: str, scalar: str) -> str | None:
    """The 950's rule for an operand of rank 0 beside one of higher rank."""
    if tensor in COMPLEX:
        return tensor
    if scalar in COMPLEX:
        return _COMPLEX_OF.get(tensor, scalar)
    if tensor not in FLOATS and (tensor == "bool" or scalar in FLOATS):
        return promote(tensor, scalar)
    return tensor
