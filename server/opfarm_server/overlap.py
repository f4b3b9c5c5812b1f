"""Whether views name the same elements."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from opfarm_proto.layout import Layout
from opfarm_server.tensors import View

_ORIGIN = np.zeros(1, np.uint8)
# The exact answer is NP-hard. Past this many steps (some milliseconds) the views are taken to overlap.
_MAX_WORK = 100_000


@lru_cache(maxsize=1024)
def overlaps_itself(layout: Layout) -> bool:
    if layout.size <= 1:
        return False
    dimensions = sorted((stride, length) for length, stride in zip(layout.shape, layout.strides, strict=True))
    reach = 0
    for stride, length in dimensions:
        if length > 1 and stride <= reach:
            break
        reach += stride * (length - 1)
    else:
        return False
    if layout.size > layout.span:
        return True
    # Two indices that collide first differ in some dimension, and can be shifted so that one is 0 there.
    shape, strides, _ = layout.merged()
    return any(
        _intersect(
            Layout(shape[axis + 1 :], strides[axis + 1 :], 0),
            Layout((shape[axis] - 1, *shape[axis + 1 :]), strides[axis:], strides[axis]),
        )
        for axis in range(len(shape))
    )


def clobbers(out: View, source: View) -> bool:
    """Whether writing `out` element by element could change an element of `source` before it is read."""
    if out.buffer is not source.buffer or not out.layout.size or not source.layout.size:
        return False
    if out.layout == source.layout or (out.shape == source.shape and out.layout.merged() == source.layout.merged()):
        return False
    return _intersect(out.layout, source.layout)


def _intersect(first: Layout, second: Layout) -> bool:
    try:
        return bool(np.shares_memory(_addresses(first), _addresses(second), _MAX_WORK))  # type: ignore[arg-type]
    except RuntimeError:  # TooHardError, which moved between NumPy's releases.
        return True


def _addresses(layout: Layout) -> "np.ndarray[Any, Any]":
    """An array with one byte at each of the view's offsets. It points at nothing, and must never be read."""
    start = as_strided(_ORIGIN, (2,), (layout.offset,))[1:]
    return as_strided(start, layout.shape, layout.strides, writeable=False)
