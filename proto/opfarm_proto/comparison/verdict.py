"""From the kernel's findings to a report."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from opfarm_proto.comparison.report import Element, Report, share
from opfarm_proto.comparison.rules import Criteria
from opfarm_proto.layout import Shape

Findings = Mapping[str, Any]

_COPIED = ("mismatches", "actual_nans", "golden_nans", "actual_infinities", "golden_infinities", "cosine")


def judge(criteria: Criteria, shape: Shape, golden_shape: Shape, survey: Callable[[], Findings]) -> Report:
    """`survey` runs the kernel. It is called only if there are elements to compare."""
    report = partial(
        Report,
        rule=criteria.rule,
        rtol=criteria.rtol,
        atol=criteria.atol,
        equal_nan=criteria.equal_nan,
        actual_dtype=criteria.actual_dtype,
        golden_dtype=criteria.golden_dtype,
        actual_shape=shape,
        golden_shape=golden_shape,
    )
    if shape != golden_shape:
        return report(False, f"the shapes differ: actual {list(shape)}, golden {list(golden_shape)}")
    if not (size := math.prod(shape)):
        return report(False, "both tensors are empty, so no element was compared")
    found = survey()
    figures = {name: found[name] for name in _COPIED}
    if found["absolute"]:
        figures |= {"mere": found["mere"], "mare": found["mare"]}
        for name in ("absolute", "relative", "ulp"):
            figures[f"worst_{name}"] = _element(shape, found[name][1], found[name][0])
    if counted := size - found["non_finite_pairs"] + found["non_finite_mismatches"]:
        figures["within_0_1_percent"] = found["within_thousandth"] / counted
        figures["within_0_5_percent"] = found["within_five_thousandths"] / counted
    if not found["non_finite_mismatches"]:
        figures |= {name: found[name] for name in ("least_atol", "least_rtol") if found[name] < math.inf}
    conditions = _conditions(criteria, size, found)
    broken = [text for holds, text in conditions if not holds]
    reason = "; ".join(broken or [text for _, text in conditions])
    first = tuple(_element(shape, each) for each in found["first_mismatches"])
    return report(not broken, reason, elements=size, first_mismatches=first, **figures)


def _conditions(criteria: Criteria, size: int, found: Findings) -> list[tuple[bool, str]]:
    """All that must hold, each with the words for how it stands."""
    conditions, mismatches = [], found["mismatches"]
    if clashes := found["non_finite_mismatches"]:
        hint = found["actual_nans"] and found["golden_nans"] and not criteria.equal_nan
        text = f"a NaN or an infinity is unmatched in {clashes:,} of {size:,} elements"
        conditions.append((False, text + (" (NaN matches NaN only with equal_nan)" if hint else "")))
    if criteria.mere_limit:
        for name, limit in (("mere", criteria.mere_limit), ("mare", criteria.ratio_limit)):
            below = found[name] < limit
            conditions.append(
                (below, f"{name.upper()} {found[name]:.6g} is {'' if below else 'not '}below {limit:.6g}")
            )
        return conditions
    bounded = criteria.rtol or criteria.atol
    test = f"within rtol={criteria.rtol:.6g}, atol={criteria.atol:.6g}" if bounded else "equal"
    tally = f"{mismatches:,} of {size:,} elements ({share(mismatches / size)}) are not {test}"
    if not mismatches:
        conditions.append((True, f"all {size:,} elements are {test}"))
    elif mismatches > clashes and criteria.error_limit:
        few = 100 * mismatches <= size
        conditions.append((few, f"{tally}, {'and' if few else 'but only'} 1% may miss"))
    elif mismatches > clashes:
        conditions.append((False, tally))
    if criteria.error_limit and found["absolute"]:
        error, (_, _, golden) = found["absolute"]
        floor = float(np.dtype(criteria.arithmetic).type(criteria.error_limit))
        limit = max(floor, criteria.ulp_limit * criteria.grid.ulp(float(golden)))
        side = "within" if error <= limit else "above"
        conditions.append((error <= limit, f"the largest absolute error, {error:.6g}, is {side} the limit {limit:.6g}"))
    return conditions


def _element(shape: Shape, element: tuple[int, Any, Any], error: float | None = None) -> Element:
    place, actual, golden = element
    index = []
    for length in reversed(shape):
        place, within = divmod(place, length)
        index.append(within)
    return Element(tuple(reversed(index)), _number(actual), _number(golden), error)


def _number(value: Any) -> Any:
    """A Python number, with a bool as 0 or 1. Old releases of ml_dtypes give a scalar of their own."""
    return int(value) if isinstance(value, int) else value if isinstance(value, complex) else float(value)
