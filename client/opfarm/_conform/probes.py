"""A probe for each way in which a real chip is known to depart from the contract. See docs/operators.md."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opfarm import Device
from opfarm._conform import contract, values
from opfarm._conform.calls import DIFFERENT, SAME, Answer, Call, call_of, dense, expected, storing
from opfarm._conform.contract import COMPLEX, EQ, EQUAL, FAMILIES, FLOATING, IS_CLOSE, LE, NE, PRECISION_COMPARE, UINT
from opfarm._conform.sharing import share

_ANY_CHIP = (*FAMILIES, "")
_NOT_950 = _ANY_CHIP[1:]


@dataclass(frozen=True)
class Departure:
    text: str
    families: tuple[str, ...] = _ANY_CHIP  # "" is a chip of no known family.
    mended_in: tuple[int, int] | None = None

    def concerns(self, device: Device) -> bool:
        if device.backend == "cpu" or device.soc not in self.families:
            return False
        version = re.search(r"(\d{1,4})\.(\d{1,4})", device.cann_version or "")
        return self.mended_in is None or (version is not None and (int(version[1]), int(version[2])) < self.mended_in)


DEPARTURES = {
    "int32-as-float32": Departure("IsClose converts int32 to float32"),
    "float32-tolerances": Departure("IsClose narrows the tolerances to float32"),
    "float16-tolerances": Departure("IsClose narrows the tolerances to float16", FAMILIES[1:]),
    "equal-nan-ignored": Departure("IsClose ignores equalNan", ("910", "310p")),
    "non-finite": Departure("IsClose is undefined for NaN and infinity", ("910", "310p")),
    "closed-kernel": Departure("IsClose's closed kernel uses other arithmetic"),
    "finite-other": Departure("IsClose asks that other be finite, not the difference", ("950",)),
    "out-status": Departure("IsClose refuses an out that is not bool with 561103"),
    "float64-tolerance": Departure("EqTensor compares float64 with a relative tolerance", _NOT_950),
    "ne-float64-tolerance": Departure("NeTensor compares float64 with a relative tolerance"),
    "empty-unchecked": Departure("NeTensor or LeTensor accepts empty inputs without checking them"),
    "bool-bytes": Departure("EqTensor or Equal compares the bytes of bools"),
    "unsigned-with-complex": Departure("EqTensor or NeTensor accepts a wide unsigned self with a complex other"),
    "no-rank-0-rule": Departure("rank 0 does not promote like a scalar", ("950",), mended_in=(9, 1)),
    "values-not-bits": Departure("PrecisionCompare compares values, not bits"),
}


@dataclass(frozen=True)
class Probe:
    departure: str
    name: str
    call: Call
    # What a departing chip gives. None where nothing is documented, and so any mask of 0 and 1 will do.
    answer: Answer | None = None


_EXACT = (0.0, 0.0, False)
_INF, _NAN = np.inf, np.nan
# Departure, operators, dtype, self, other, IsClose's scalars, and what a departing chip stores.
_DOCUMENTED: tuple[tuple[str, tuple[str, ...], str, Any, Any, tuple[Any, ...], Any], ...] = (
    ("int32-as-float32", (IS_CLOSE,), "int32", [2**24 + 1, 5, 5], [2**24, 5, 6], _EXACT, [1, 1, 0]),
    ("float32-tolerances", (IS_CLOSE,), "float64", [0.100000001, 0.2], [0, 0], (0.0, 0.1, False), [1, 0]),
    ("float16-tolerances", (IS_CLOSE,), "float32", [5e-9, 0, 1], [0, 0, 0], (0.0, 1e-8, False), [0, 1, 0]),
    ("equal-nan-ignored", (IS_CLOSE,), "float32", [_NAN, 1, 1], [_NAN, 1, 2], (0.0, 0.0, True), [0, 1, 0]),
    ("finite-other", (IS_CLOSE,), "float32", [3e38, 9], [-3e38, 1], (3.0, 0.0, False), [1, 0]),
    ("float64-tolerance", EQ, "float64", [1 + 1e-12, 1 + 1e-6], [1, 1], (), [1, 0]),
    ("float64-tolerance", EQ, "float64", [_INF] * 3, [_INF, -_INF, 7], (), [0, 1, 1]),
    ("ne-float64-tolerance", NE, "float64", [1 + 1e-12, 1 + 1e-6], [1, 1], (), [0, 1]),
    ("ne-float64-tolerance", NE, "float64", [_INF] * 3, [_INF, -_INF, 7], (), [1, 0, 0]),
    ("values-not-bits", (PRECISION_COMPARE,), "float32", [_NAN, 1], [_NAN, 1], (), DIFFERENT),
    ("values-not-bits", (PRECISION_COMPARE,), "float32", [0.0, 1], [-0.0, 1], (), SAME),
)
_CLOSED = ("float64", "int64", "int16", "int8", "uint8", "bool")


def probes(soc: str) -> Iterator[Probe]:
    """Those whose operator the family has."""
    for probe in itertools.chain(_documented(), _undocumented(soc), _checks(), _rank_0(soc)):
        if contract.INPUTS[probe.call.operator][soc]:
            yield probe


def _documented() -> Iterator[Probe]:
    for departure, rows in itertools.groupby(_DOCUMENTED, lambda row: row[0]):
        for number, (_, operators, dtype, a, b, scalars, stored) in enumerate(rows, 1):
            for operator in operators:
                call = call_of(operator, dense(values.array(a, dtype)), dense(values.array(b, dtype)), scalars)
                yield Probe(departure, str(number), call, storing(call, stored))
    first, second = (dense(np.array(row, np.uint8).view(bool)) for row in ([2, 255, 2, 0], [1, 1, 2, 2]))
    for operator in EQ:
        call = call_of(operator, first, second)
        yield Probe("bool-bytes", "1", call, storing(call, [0, 0, 1, 0]))
    call = call_of(EQUAL, replace(first, shape=(3,)), replace(second, shape=(3,)))
    yield Probe("bool-bytes", "1", call, storing(call, False))


def _undocumented(soc: str) -> Iterator[Probe]:
    for dtype in _CLOSED:
        a, b = values.crossed(values.edges(dtype), values.edges(dtype))
        for name, scalars in (("exact", _EXACT), ("loose", (0.125, 1.0, True))):
            yield Probe("closed-kernel", f"{dtype}-{name}", call_of(IS_CLOSE, dense(a), dense(b), scalars))
    for dtype in sorted(FLOATING.intersection(contract.CLOSE_INPUTS[soc]) - {"float64"}):
        odd = values.array([_INF, -_INF, _NAN, 1], dtype)
        a, b = (side[:-1] for side in values.crossed(odd, odd))
        yield Probe("non-finite", dtype, call_of(IS_CLOSE, dense(a), dense(b), (0.125, 0.5, False)))


def _checks() -> Iterator[Probe]:
    def one(dtype: str) -> Any:
        return dense(values.array([1], dtype))

    for out in contract.ALL:
        if out != "bool":
            call = call_of(IS_CLOSE, one("float32"), one("float32"), out=out)
            yield Probe("out-status", out, call, Answer(561103))
    for operator, first, second in itertools.product((*EQ, *NE), sorted(UINT), sorted(COMPLEX)):
        call = call_of(operator, one(first), one(second))
        yield Probe("unsigned-with-complex", f"{first}-{second}", call, Answer(0))
    for operator in (*NE, *LE):
        for name, shape in (("rank-9", (1,) * 9), ("no-broadcast", (4,))):
            call = call_of(operator, dense(np.ones((0, 3), "float32")), dense(np.ones(shape, "float32")))
            yield Probe("empty-unchecked", name, call, Answer(0))


def _rank_0(soc: str) -> Iterator[Probe]:
    """Every family runs these, since only the 950 may treat rank 0 as a scalar."""
    operators = [contract.forms(name)[0] for name in contract.RELATIONS]
    for operator in operators:
        pairs = itertools.permutations(contract.INPUTS[operator][soc], 2)
        for high, low in share(operator, soc, filter(_promotes_otherwise_at_rank_0, pairs), among=operators):
            tensor = values.edges(high)
            narrowed = 0.1 if low in FLOATING | COMPLEX else {"bool": 1, "int8": -1, "uint8": 255}.get(low, 2049)
            scalar = values.array(narrowed, low)
            if contract.join(high, low) == "float64" and contract.may_blur_float64(operator, soc):
                tensor = tensor[values.beyond_doubt_in_float64(tensor, scalar)]
            # The complex operand goes first, to keep clear of an unsigned self.
            a, b = (scalar, tensor) if low in COMPLEX else (tensor, scalar)
            call = call_of(operator, dense(a), dense(b))
            yield Probe("no-rank-0-rule", f"{high}-{low}", call, expected(call, soc, promotion="a2"))


def _promotes_otherwise_at_rank_0(pair: tuple[str, ...]) -> bool:
    high, low = pair
    return contract.promoted("950", values.array([1], high), values.array(1, low)) != contract.join(high, low)
