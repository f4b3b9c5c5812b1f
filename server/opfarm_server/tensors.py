"""Device memory as the server sees it: buffers, and views into them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from opfarm_proto import dtypes
from opfarm_proto.errors import Error
from opfarm_proto.layout import Layout, Shape

Array = np.ndarray[Any, Any]


@dataclass(eq=False, slots=True)
class Buffer:
    """One allocation. Operators and back ends read the first three fields; the rest are its session's."""

    memory: Any  # The back end's own. None where the buffer has no elements.
    dtype: str
    layout: Layout
    owners: int = 1  # Its handle, and executors.
    users: int = 0  # Queued work, and reads.
    readers: int = 0  # Reads that are not yet answered.
    written: bool = False  # By work that is queued or finished.
    failure: Error | None = None  # Why its contents cannot be trusted.
    upload: Upload | None = None
    itemsize: int = field(init=False)
    nbytes: int = field(init=False)

    def __post_init__(self) -> None:
        self.itemsize = dtypes.by_name(self.dtype).itemsize
        self.nbytes = self.layout.size * self.itemsize


class Upload(NamedTuple):
    """An upload whose last chunk has not come."""

    layout: Layout
    received: int


class View(NamedTuple):
    buffer: Buffer
    layout: Layout

    @property
    def dtype(self) -> str:
        return self.buffer.dtype

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def itemsize(self) -> int:
        return self.buffer.itemsize

    @property
    def nbytes(self) -> int:
        buffer = self.buffer
        return buffer.nbytes if self.layout is buffer.layout else self.layout.size * buffer.itemsize

    @property
    def fills_buffer(self) -> bool:
        """For a view that does not overlap itself: whether it names every element of its buffer."""
        return self.layout.size == self.buffer.layout.size


def array_of(view: View) -> Array:
    """For a buffer whose memory is bytes of this process."""
    dtype = dtypes.by_name(view.dtype)
    shape, strides, offset = view.layout
    size = dtype.itemsize
    return np.ndarray(shape, dtype, view.buffer.memory, offset * size, [stride * size for stride in strides])
