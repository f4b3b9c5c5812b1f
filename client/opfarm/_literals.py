"""Python numbers and lists as operands of a comparison, in dtypes whose promotion cannot change the answer."""

from typing import Any

import numpy as np

from opfarm import _arrays
from opfarm._arrays import Array
from opfarm_proto import dtypes
from opfarm_proto.dtypes import DType
from opfarm_proto.errors import OperatorError

_WIDEST_INTEGERS = {np.dtype(np.int64), np.dtype(np.uint64)}
_EXACT_IN_FLOAT64 = 2**53
_PAST_EVERY_INTEGER = 2.0**64  # Not infinity, which a chip's Eq may find equal to anything.


def beside(literal: Any, other: Any) -> Array:
    """`other` is a Tensor or an array."""
    dtype = dtypes.native(other.dtype)
    if (array := _arrays.fitted(literal, dtype)) is not None:
        return array
    if dtype.kind in "biu":
        array = _beside_integers(literal, dtype)
    elif (array := _arrays.beside(literal, dtype)).dtype.kind in "iu":
        array = array.astype(np.float64)  # Promotion would cast an integer to the dtype that cannot hold it.
    # The 950 would narrow a number of rank 0 to the other operand's dtype after all.
    return array.reshape(1) if other.shape and not array.shape else array


def together(first: Any, second: Any) -> tuple[Array, Array]:
    """In one dtype where that holds both exactly."""
    a, b = _arrays.as_array(first), _arrays.as_array(second)
    # NumPy would join int64 and uint64 in float64.
    common = np.dtype(np.uint64) if {a.dtype, b.dtype} == _WIDEST_INTEGERS else np.result_type(a.dtype, b.dtype)
    if _holds(common, first, a) and _holds(common, second, b):
        return a.astype(common), b.astype(common)
    for dtype in (np.int64, np.uint64):
        if a.dtype == dtype:
            return a, beside(second, a)
        if b.dtype == dtype:
            return beside(first, b), b
    raise OperatorError(f"{common} would round the integers in a list that also has floats; pass an array")


def _holds(dtype: DType, literal: Any, array: Array) -> bool:
    if dtype.kind in "fc":
        return all(float(number) == number for number in _numbers(literal) if isinstance(number, int))
    return dtype.kind != "u" or not (array < 0).any()


def _beside_integers(literal: Any, dtype: DType) -> Array:
    """For a literal that has a number which `dtype` cannot hold."""
    numbers = _numbers(literal)
    if dtype.kind == "u" and dtype.itemsize > 1:
        misfit = next(number for number in numbers if _arrays.fitted(number, dtype) is None)
        raise OperatorError(f"{dtype} cannot hold {_shown(misfit)}, and can be compared with no other dtype")
    shape = np.shape(literal)
    if all(isinstance(number, int) and -(2**63) <= number < 2**63 for number in numbers):
        return np.array(numbers, np.int64).reshape(shape)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    wide = np.empty(len(numbers), complex if any(isinstance(number, complex) for number in numbers) else float)
    for index, number in enumerate(numbers):
        if number.real < low or number.real > high:  # All of them are on the same side of every element.
            wide[index] = -_PAST_EVERY_INTEGER if number.real < low else _PAST_EVERY_INTEGER
        elif abs(number.real) >= _EXACT_IN_FLOAT64:
            raise OperatorError(
                f"{dtype} cannot hold every number given, and {wide.dtype} cannot tell {number} from its neighbours"
            )
        else:
            wide[index] = number
    return wide.reshape(shape)


def _numbers(literal: Any) -> list[Any]:
    """As Python's own, which compare exactly."""
    return [each.item() if hasattr(each, "item") else each for each in np.array(literal, object).flat]


def _shown(number: Any) -> str:
    return "an integer of more than 64 bits" if isinstance(number, int) and number.bit_length() > 64 else str(number)
