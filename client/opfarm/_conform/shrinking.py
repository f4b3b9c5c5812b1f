"""Makes a call that a device gets wrong as small as it can be while it stays wrong."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from opfarm._conform.calls import Answer, Call, View, with_inputs, wrong_places
from opfarm._conform.contract import VERDICTS

# A call, the contract's answer, and the device's.
Failure = tuple[Call, Answer, Answer]
_WINDOWS = (1, 2, 4, 8, 16, 32, 64)


def shrink(failure: Failure, attempt: Callable[[Call], Failure | None]) -> Failure:
    """`attempt` runs a call, and gives None unless the device gets it wrong in the same way."""
    if failure[0].is_complete:
        for call in _excerpts(*failure):
            if smaller := attempt(call):
                return smaller
        while smaller := next(filter(None, map(attempt, _halves(failure[0]))), None):
            failure = smaller
    return failure


def _excerpts(call: Call, wanted: Answer, got: Answer) -> Iterator[Call]:
    """Dense runs of the elements that lead up to the first wrong one."""
    a, b, out = call.views
    if wanted.buffer is None or got.buffer is None:
        if a.is_whole and b.is_whole and a.shape == b.shape == out.shape and len(a.shape) == 1:
            yield with_inputs(call, a.array()[:1], b.array()[:1])
        return
    if call.operator in VERDICTS and (a.shape, a.dtype) != (b.shape, b.dtype):
        return
    first, second = (side.ravel() for side in np.broadcast_arrays(a.array(), b.array()))
    if call.operator in VERDICTS:
        wrong = wrong_places(first, second)
    else:
        wrong = np.flatnonzero(np.isin(out.places(), wrong_places(got.buffer, wanted.buffer)))
    for length in _WINDOWS if wrong.size else ():
        start = max(int(wrong[0]) + 1 - length, 0)
        window = slice(start, start + length)
        # Rank 0 stays, since it can decide the promotion.
        yield with_inputs(call, first[window] if a.shape else a.array(), second[window] if b.shape else b.array())


def _halves(call: Call) -> Iterator[Call]:
    """The same views, with one axis cut to half its length."""
    for axis in range(-max(len(view.shape) for view in call.views), 0):
        a, b, out = (_halved(view, axis) for view in call.views)
        if (a, b, out) != call.views:
            yield replace(call, a=a, b=b, out=out)


def _halved(view: View, axis: int) -> View:
    shape = list(view.shape)
    if -axis <= len(shape):
        shape[axis] = (shape[axis] + 1) // 2
    return replace(view, shape=tuple(shape))
