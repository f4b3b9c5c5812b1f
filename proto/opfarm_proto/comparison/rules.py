"""The five rules, and the thresholds that each gives a pair of dtypes."""

import math
import numbers
import sys
from functools import lru_cache
from typing import NamedTuple

from opfarm_proto.errors import InvalidArgument

RULES = ("torch", "exact", "cann", "cann-2026-07", "cann-mere-mare")
_WITHOUT_TOLERANCES = ("exact", "cann-mere-mare")


class Grid(NamedTuple):
    """The values that a dtype can hold."""

    fraction_bits: int
    lowest_exponent: int
    largest: float

    def ulp(self, value: float) -> float:
        """The spacing above `value` once it is rounded to this dtype; 0 if that overflows."""
        step = self._spacing(abs(value))
        rounded = round(abs(value) / step) * step
        return self._spacing(rounded) if rounded <= self.largest else 0.0

    @property
    def overflow(self) -> float:
        """The least value that rounds to infinity."""
        return self.largest + self._spacing(self.largest) / 2

    def _spacing(self, size: float) -> float:
        exponent = max(math.frexp(size)[1] - 1, self.lowest_exponent) if size else self.lowest_exponent
        return math.ldexp(1.0, exponent - self.fraction_bits)


class _Row(NamedTuple):
    torch: tuple[float, float]  # rtol, atol
    cann: tuple[float, float]  # rtol and atol alike, floor
    cann_2026_07: tuple[float, float, float]  # rtol, atol, limit
    threshold: float  # of MERE


_THRESHOLDS = {
    "float16": _Row((1e-3, 1e-5), (2**-10, 0.1), (2**-9, 2**-9, 0.1), 2**-10),
    "bfloat16": _Row((1.6e-2, 1e-5), (2**-7, 0.1), (2**-6, 2**-6, 1), 2**-7),
    "float32": _Row((1.3e-6, 1e-5), (2**-13, 0.01), (2**-10, 2**-16, 0.01), 2**-13),
    "float64": _Row((1e-7, 1e-7), (2**-13, 0.01), (2**-10, 2**-16, 0.01), 2**-13),
    "float8_e4m3fn": _Row((0, 0), (2**-3, 1), (2**-2, 2**-4, 4), 2**-3),
    "float8_e5m2": _Row((0, 0), (2**-2, 1), (2**-1, 2**-3, 8), 2**-2),
}
_GRIDS = {
    "float16": Grid(10, -14, 65504.0),
    "bfloat16": Grid(7, -126, (2 - 2**-7) * 2.0**127),
    "float32": Grid(23, -126, (2 - 2**-23) * 2.0**127),
    "float64": Grid(52, -1022, sys.float_info.max),
    "float8_e4m3fn": Grid(3, -6, 448.0),
    "float8_e5m2": Grid(2, -14, 57344.0),
}
_INTEGER_GRID = Grid(0, 0, 1.0)  # A single binade, so that the ULP is 1 everywhere.
_PARTS = {"complex64": "float32", "complex128": "float64"}
_WIDEST_INTEGERS = {"int64", "uint64"}
_BEYOND_FLOAT32 = {"int32", "uint32", *_WIDEST_INTEGERS, "float64", "complex128"}


class Options(NamedTuple):
    """What the caller chose. Make it with `options`."""

    rule: str
    rtol: float | None
    atol: float | None
    equal_nan: bool


class Criteria(NamedTuple):
    """A rule as it applies to one pair of dtypes. A threshold of 0 from `ratio_limit` on does not apply."""

    rule: str
    actual_dtype: str
    golden_dtype: str
    arithmetic: str
    grid: Grid
    equal_nan: bool
    rtol: float = 0.0
    atol: float = 0.0
    ratio_limit: float = 0.0  # On MARE, which then also defines a mismatch.
    mere_limit: float = 0.0
    error_limit: float = 0.0  # On the largest absolute error. With it, 99% of the elements matching is enough.
    ulp_limit: int = 0  # Raises `error_limit` to this many ULP.
    overflow: float = 0.0  # A golden from here up matches an infinite output.


def options(rule: object, rtol: object, atol: object, equal_nan: object) -> Options:
    if not isinstance(rule, str) or rule not in RULES:
        raise InvalidArgument(f"unknown rule {rule!r:.40}; the rules are {', '.join(RULES)}")
    if rule in _WITHOUT_TOLERANCES and (rtol is not None or atol is not None):
        raise InvalidArgument(f"the rule {rule} has no rtol or atol; leave them out, or choose another rule")
    if getattr(equal_nan, "ndim", 0) or equal_nan not in (False, True):
        raise InvalidArgument(f"equal_nan must be True or False, not {equal_nan!r:.40}")
    return Options(rule, _tolerance("rtol", rtol), _tolerance("atol", atol), bool(equal_nan))


@lru_cache(maxsize=256)
def criteria(chosen: Options, actual_dtype: str, golden_dtype: str) -> Criteria:
    rule, both = chosen.rule, {actual_dtype, golden_dtype}
    is_wide, is_complex = bool(both & _BEYOND_FLOAT32), bool(both & _PARTS.keys())
    if is_complex and rule.startswith("cann"):
        raise InvalidArgument(f"the rule {rule} is not defined for complex numbers; use torch or exact")
    if is_complex and both & _WIDEST_INTEGERS:
        raise InvalidArgument(f"comparing {actual_dtype} with {golden_dtype} would round the integers; cast one side")
    arithmetic = (("float32", "float64"), ("complex64", "complex128"))[is_complex][is_wide]
    output = _PARTS.get(actual_dtype, actual_dtype)
    grid = _GRIDS.get(output, _INTEGER_GRID)
    found = Criteria(rule, actual_dtype, golden_dtype, arithmetic, grid, chosen.equal_nan)
    if row := _THRESHOLDS.get(output):
        if rule == "torch":
            found = found._replace(rtol=row.torch[0], atol=row.torch[1])
        elif rule == "cann":
            tolerance, floor = row.cann
            found = found._replace(rtol=tolerance, atol=tolerance, error_limit=floor, ulp_limit=32)
            found = found._replace(overflow=grid.overflow)
        elif rule == "cann-2026-07":
            rtol, atol, limit = row.cann_2026_07
            found = found._replace(rtol=rtol, atol=atol, error_limit=limit)
        elif rule == "cann-mere-mare":
            found = found._replace(mere_limit=row.threshold, ratio_limit=10 * row.threshold)
    return found._replace(
        rtol=float(found.rtol if chosen.rtol is None else chosen.rtol),
        atol=float(found.atol if chosen.atol is None else chosen.atol),
    )


def _tolerance(name: str, value: object) -> float | None:
    if value is None:
        return None
    try:
        number = float(value) if isinstance(value, numbers.Real) and not isinstance(value, bool) else math.nan
    except OverflowError:
        number = math.inf
    if not 0 <= number < math.inf:
        raise InvalidArgument(f"{name} must be a finite number, 0 or more, not {value!r:.40}")
    return abs(number)  # Not -0.0.
