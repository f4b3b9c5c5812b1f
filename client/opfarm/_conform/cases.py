"""The ordinary cases. They keep clear of every known departure, so that any device must agree with them."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from random import Random

import numpy as np

from opfarm._conform import contract, values
from opfarm._conform.calls import Buffer, Call, Shape, View, call_of, dense, expected, strided, unwritten
from opfarm._conform.contract import (
    ALL,
    COMPLEX,
    EQ,
    EQUAL,
    FLOATING,
    IS_CLOSE,
    LE,
    NE,
    PRECISION_COMPARE,
    UINT,
    VERDICTS,
)
from opfarm._conform.sharing import share

Named = Iterator[tuple[str, Call]]

_BROADCASTS: dict[str, tuple[Shape, Shape]] = {
    "scalar-other": ((3, 5), ()),
    "scalar-self": ((), (3, 5)),
    "row": ((6, 7), (7,)),
    "column": ((6, 7), (6, 1)),
    "both": ((5, 1, 3), (4, 1)),
    "rank-8": ((2, 1) * 4, (1, 2) * 4),
    "large": ((257, 263), (257, 1)),
    "empty": ((0,), (0,)),
    "empty-inside": ((2, 0, 3), (2, 0, 3)),
    "empty-self": ((0, 3), (1, 3)),
    "empty-other": ((1, 3), (0, 3)),
}
# Shape, strides and offset.
_VIEWS: dict[str, tuple[Shape, Shape, int]] = {
    "offset": ((37,), (1,), 3),
    "stepped": ((19,), (3,), 1),
    "transposed": ((5, 7), (1, 5), 0),
    "padded": ((4, 9), (13, 1), 2),
    "permuted": ((3, 4, 5), (2, 35, 7), 5),
    "rank-0": ((), (), 3),
    "large": ((131, 257), (1, 140), 1),
    # As outputs, these two break a guard.
    "expanded": ((4, 6), (0, 1), 1),
    "sliding": ((5, 4), (1, 1), 0),
}
# The strides and offset of self, other and out, as 6 by 6 views of one buffer.
_OVERLAPS = {
    "out-is-self": (((6, 1), 0), ((6, 1), 40), ((6, 1), 0)),
    "all-one-view": (((6, 1), 0), ((6, 1), 0), ((6, 1), 0)),
    "out-ahead": (((6, 1), 1), ((6, 1), 0), ((6, 1), 2)),
    "out-behind": (((6, 1), 1), ((6, 1), 2), ((6, 1), 0)),
    "transposed": (((6, 1), 0), ((1, 6), 0), ((6, 1), 0)),
    "first-row": (((6, 1), 0), ((0, 1), 0), ((6, 1), 0)),
}
# The shapes of self, other and out.
_BAD_SHAPES: dict[str, tuple[Shape, Shape, Shape]] = {
    "no-broadcast": ((2, 3), (4,), (2, 3)),
    "no-broadcast-empty": ((0, 3), (4,), (0, 3)),
    "out-smaller": ((3,), (2, 3), (3,)),
    "out-larger": ((3,), (3,), (2, 3)),
    "out-of-one": ((), (), (1,)),
    "rank-9": ((1,) * 9, (1,) * 9, (1,) * 9),
    "rank-9-other": ((1,), (1,) * 9, (1,) * 9),
}
_BAD_TOLERANCES = {
    "negative-rtol": (-0.5, 0.0),
    "negative-atol": (0.0, -0.5),
    "nan-rtol": (np.nan, 0.0),
    "nan-atol": (0.0, np.nan),
}
# Self and other of aclnnEqual, as values and a dtype.
_EQUALITIES: dict[str, tuple[tuple[object, str], tuple[object, str]]] = {
    "special/nan": (([1, np.nan], "float32"), ([1, np.nan], "float32")),
    "special/zeros-and-infinity": (([0.0, np.inf], "float16"), ([-0.0, np.inf], "float16")),
    "special/subnormal": (([0.0], "float32"), ([1e-45], "float32")),
    "special/past-2-to-the-53": (([2**53], "int64"), ([2**53 + 1], "int64")),
    "promotion/rounds": (([2049], "int64"), ([2048], "float16")),
    "promotion/widens": (([-1], "int8"), ([255], "uint8")),
    "promotion/rank-0": (([1], "uint16"), (1, "int8")),
}
_UNEQUAL_SHAPES: dict[str, tuple[Shape, Shape]] = {
    "transposed": ((2, 3), (3, 2)),
    "flat": ((2, 3), (6,)),
    "both-empty": ((0,), (0, 3)),
}
# Either side of a 32-byte block and of a vector, then more than one core's buffer, then several tiles on every core.
_LENGTHS = (31, 33, 255, 257, 4097)
_LARGE, _HUGE = 70_001, 2_100_001


def ordinary(soc: str, seed: int) -> Named:
    for operator, table in contract.INPUTS.items():
        groups = [_dtypes, _refusals]
        if table[soc]:
            own = {IS_CLOSE: [_overlaps, _tolerances], PRECISION_COMPARE: [_differences], EQUAL: [_equalities]}
            groups += [_shapes, _views, *own.get(operator, [_overlaps])]
        for group in groups:
            for name, call in group(operator, soc, Random(f"{seed} {operator} {group.__name__}")):
                if not _may_go_unchecked(call, soc):
                    yield f"{operator}/{name}", call


def _may_go_unchecked(call: Call, soc: str) -> bool:
    """Whether a chip may accept this call, against the contract, because an input is empty."""
    if call.operator not in (*NE, *LE) or not call.is_complete or all(view.size for view in call.views[:2]):
        return False
    return expected(call, soc).status != 0


def _small(operator: str, random: Random, dtype: str, first: Shape, second: Shape, out: str = "") -> Call:
    a = values.small(random, dtype)
    b = a if operator in VERDICTS else values.small(random, dtype)
    return call_of(operator, dense(a, first), dense(b, second), out=out)


def _dtypes(operator: str, soc: str, random: Random) -> Named:
    allowed = contract.INPUTS[operator][soc]
    for first, second in (*zip(ALL, ALL, strict=True), *share(operator, soc, itertools.permutations(ALL, 2))):
        if operator in contract.RELATION_OF and allowed:
            if operator in (*EQ, *NE) and first in UINT and second in COMPLEX:
                continue
            a, b = values.crossed(values.edges(first), values.edges(second))
            if contract.join(first, second) == "float64" and contract.may_blur_float64(operator, soc):
                kept = values.beyond_doubt_in_float64(a, b)
                a, b = a[kept], b[kept]
        elif first == second or (allowed and "float32" in (first, second)):
            a, b = values.small(random, first), values.small(random, second)
        else:
            continue
        yield f"dtypes/{first}-{second}", call_of(operator, dense(a), dense(b))
    if allowed and "Inplace" not in operator:
        for out in ALL:
            if operator != IS_CLOSE or out == "bool":
                yield f"out/{out}", _small(operator, random, "float32", (45,), (45,), out)


def _refusals(operator: str, soc: str, random: Random) -> Named:
    good = _small(operator, random, "float32", (4,), (4,))
    yield "missing/self", replace(good, a=None)
    yield "missing/other", replace(good, b=None)
    yield "missing/before-dtype", replace(good, a=dense(values.small(random, "uint16"), (4,)), b=None)
    if not good.in_place:
        yield "missing/out", replace(good, out=None)
    for name, (first, second, out) in share(operator, soc, _BAD_SHAPES.items()):
        call = _small(operator, random, "float32", first, second)
        yield f"shapes/{name}", replace(call, out=dense(call.views[2].buffer.pattern, out))
    yield "guard/outside-the-buffer", replace(good, b=replace(good.views[1], offset=1))
    if operator == IS_CLOSE:
        for name, tolerances in _BAD_TOLERANCES.items():
            yield f"guard/{name}", replace(good, scalars=(*tolerances, False))
        yield "out/empty-float32", _small(operator, random, "float32", (0,), (0,), "float32")


def _shapes(operator: str, soc: str, random: Random) -> Named:
    for rank in share(operator, soc, range(9)):
        shape = tuple(random.choice((2, 3)) for _ in range(rank))
        yield f"rank/{rank}", _small(operator, random, "float32", shape, shape)
    for name, (first, second) in share(operator, soc, _BROADCASTS.items()):
        yield f"broadcast/{name}", _small(operator, random, "float32", first, second)
    sizes = [*(("float16", length) for length in _LENGTHS), ("float32", _HUGE)]
    sizes += [(dtype, _LARGE) for dtype in contract.INPUTS[operator][soc]]
    for dtype, length in share(operator, soc, sizes):
        yield f"size/{dtype}-{length}", _small(operator, random, dtype, (length,), (length,))


def _views(operator: str, soc: str, random: Random) -> Named:
    dtypes = itertools.cycle(contract.INPUTS[operator][soc])
    for (name, layout), role in share(operator, soc, itertools.product(_VIEWS.items(), ("self", "other", "out"))):
        dtype = next(dtypes)
        call = _small(operator, random, dtype, layout[0], layout[0])
        view = strided(values.small(random, dtype), *layout)
        if role != "out":
            twin = dense(view.array()) if operator in VERDICTS else call.b
            a, b = (view, twin) if role == "self" else (twin, view)
            yield f"view/{role}-{name}", replace(call, a=a, b=b)
        elif not call.in_place and (operator not in VERDICTS or not layout[0]):
            yield f"view/out-{name}", replace(call, out=strided(unwritten(call.views[2].dtype), *layout))


def _overlaps(operator: str, soc: str, random: Random) -> Named:
    dtypes = ("bool",) if operator == IS_CLOSE else ("bool", "float32")
    for dtype in dtypes:
        for name, layouts in share(operator, soc, _OVERLAPS.items()):
            buffer = Buffer(values.small(random, dtype), 80)
            a, b, out = (View(buffer, (6, 6), *layout) for layout in layouts)
            yield f"overlap/{dtype}-{name}", replace(call_of(operator, a, b), out=out)
    for dtype in share(operator, soc, dtypes):
        buffer = Buffer(values.small(random, dtype), _LARGE + 2)
        a, b, out = (View(buffer, (_LARGE,), (1,), offset) for offset in (1, 0, 2))
        yield f"overlap/{dtype}-large", replace(call_of(operator, a, b), out=out)


def _tolerances(operator: str, soc: str, random: Random) -> Named:
    for dtype in contract.CLOSE_INPUTS[soc]:
        if dtype != "bool":
            a, b = values.around_the_bound(dtype)
            yield f"bound/{dtype}", call_of(operator, dense(a), dense(b), (0.25, 2.0, False))
        if dtype in FLOATING - {"float64"}:
            edges = values.edges(dtype)
            if soc in ("910", "310p"):
                edges = edges[np.isfinite(edges)]
            a, b = values.crossed(edges, edges)
            for name, scalars in (("exact", (0.0, 0.0, False)), ("loose", (0.125, 0.5, True))):
                yield f"special/{dtype}-{name}", call_of(operator, dense(a), dense(b), scalars)


def _differences(operator: str, soc: str, random: Random) -> Named:
    for dtype in contract.PRECISION_INPUTS[soc]:
        golden = values.array([1 + random.random() for _ in range(values.PERIOD)], dtype)
        for name, index in (("first", 0), ("middle", random.randrange(1, values.PERIOD - 1)), ("last", -1)):
            real = values.with_a_bit_flipped(golden, index)
            yield f"one-bit/{dtype}-{name}", call_of(operator, dense(golden), dense(real))
        edges = values.edges(dtype)
        edges = edges[~np.isnan(edges.astype(np.float32))]
        yield f"special/{dtype}", call_of(operator, dense(edges), dense(edges))
        yield f"one-element/{dtype}", _last_differs(operator, dtype)


def _last_differs(operator: str, dtype: str) -> Call:
    """Only the very last element differs: a window slides off the end of a run of ones."""
    tail = View(Buffer(values.array([1] * 600 + [0], dtype), 601), (301, 301), (1, 1))
    return call_of(operator, dense(values.array([1], dtype), tail.shape), tail)


def _equalities(operator: str, soc: str, random: Random) -> Named:
    for dtype in contract.EQUAL_INPUTS[soc]:
        yield f"one-element/{dtype}", _last_differs(operator, dtype)
    for name, (left, right) in _EQUALITIES.items():
        yield name, call_of(operator, dense(values.array(*left)), dense(values.array(*right)))
    for name, (first, second) in _UNEQUAL_SHAPES.items():
        yield f"shapes/{name}", _small(operator, random, "float32", first, second)
    zeros = Buffer(values.array([0], "bool"), 80)
    for name, offset in (("out-inside", 39), ("out-beside", 40)):
        a, b, out = View(zeros, (40,), (1,)), dense(zeros.pattern, (40,)), View(zeros, (1,), (1,), offset)
        yield f"overlap/{name}", Call(operator, a, b, out)
