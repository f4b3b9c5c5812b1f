"""A Python number or list beside a tensor is ordered as Python orders it, or is refused with the cause."""

import math
import operator

import numpy as np
import pytest

import opfarm

pytestmark = pytest.mark.parametrize("soc", ["a2", "950"])

NUMBERS = [-1, 2, 256, 2.5, -0.5, 2**31, 2**53 + 1, 2**63 - 1, 2**63, 2**64, -(2**63) - 1, 2**70, -(10**400)]
NUMBERS += [2.0**53, 2.0**63, -(2.0**63), 1e300, -math.inf, math.nan]
RELATIONS = ("lt", "ge", "eq")


def agrees(session, a, b, name):
    """Arrays of objects are compared by Python, which is exact for any integer beside any float."""
    exact = [np.array(each.tolist() if hasattr(each, "dtype") else each, object) for each in (a, b)]
    with np.errstate(invalid="ignore"):
        expected = np.asarray(getattr(operator, name)(*exact), bool)
    return getattr(session, name)(a, b).tolist() == expected.tolist()


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "int64"])
def test_beside_integers_any_number_is_exact(cpu_family, soc, dtype):
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    array = np.array([low, low + 1, 0, min(high, 2**53), high - 1, high], dtype)
    for number in NUMBERS:
        for name in RELATIONS:
            for pair in ((array, number), (array[-1], [number]), ([number], array[0])):
                assert agrees(cpu_family(soc), *pair, name), (name, pair)


def test_a_list_may_mix_numbers_that_fit_with_those_that_do_not(cpu_family, soc):
    assert agrees(cpu_family(soc), np.int64([[2**63 - 1], [2]]), [2.0**63, 2.5, 2, 2**70], "lt")


def test_an_integer_that_overflows_a_float_dtype_is_not_infinity(cpu_family, soc):
    array = np.float16([np.inf, 65504, -np.inf])
    for name in RELATIONS:
        for number in (100_000, [-100_000], 2**63, 2**70):
            assert agrees(cpu_family(soc), array, number, name), (name, number)


def test_two_literals_are_exact(cpu_family, soc):
    for pair in [(2**63 - 1, 2.0**63), ([2**53 + 1], 2.0**53), (2**63, [-1]), (2**63, -1), (2**63 + 1, 2.0**63)]:
        for name in ("lt", "gt"):
            assert agrees(cpu_family(soc), *pair, name), (name, pair)
            assert agrees(cpu_family(soc), *pair[::-1], name), (name, pair)
    assert cpu_family(soc).isclose(1, 1.000001)


def test_what_cannot_be_exact_is_refused(cpu_family, soc):
    for a, b, cause in [
        (np.uint64(2**63), [-1], "uint64 cannot hold -1, and can be compared with no other dtype"),
        (np.uint16([1]), [1, 2.5], "uint16 cannot hold 2.5"),
        (np.uint32([1]), 10**5000, "uint32 cannot hold an integer of more than 64 bits"),
        (np.int64([2**53, 0]), [2**53 + 1, 0.5], f"float64 cannot tell {2**53 + 1} from its neighbours"),
        ([2**53 + 1, 0.5], 2.0**53, "float64 would round the integers"),
        (1, 2**70, "no 64-bit dtype holds"),
    ]:
        with pytest.raises(opfarm.Error, match=f"aclnnLtTensor: .*{cause}"):
            cpu_family(soc).lt(a, b)
