"""A session's table of handles."""

import secrets
from typing import TypeVar

from opfarm_proto.errors import InvalidHandle, QuotaExceeded
from opfarm_server import limits

T = TypeVar("T")


def _kind(cls: type) -> str:
    name = cls.__name__.lower().replace("buffer", "tensor")
    return f"an {name}" if name.startswith("e") else f"a {name}"


class Handles:
    def __init__(self) -> None:
        self._table: dict[int, object] = {}
        self._last = 0

    def __len__(self) -> int:
        return len(self._table)

    def claim(self, wanted: int) -> int:
        """Take the handle that a request chose, or choose one. Do this before making what it will name."""
        if len(self._table) >= limits.HANDLES:
            raise QuotaExceeded(f"a session may hold {limits.HANDLES:,} handles; release some")
        # From a random start, so that one session's handles name nothing in another.
        handle = wanted or (self._last or secrets.randbelow(1 << 32)) + 1
        if not self._last < handle < 1 << 63:
            raise InvalidHandle(f"a new handle must be above the last one, {self._last}, and below 2^63, not {handle}")
        self._last = handle
        return handle

    def put(self, handle: int, item: object) -> None:
        self._table[handle] = item

    def find(self, handle: int) -> object:
        if handle not in self._table:
            cause = "was released, consumed or" if 0 < handle <= self._last else "was"
            raise InvalidHandle(f"handle {handle} {cause} never made in this session")
        return self._table[handle]

    def get(self, handle: int, cls: type[T]) -> T:
        item = self.find(handle)
        if not isinstance(item, cls):
            raise InvalidHandle(f"handle {handle} is {_kind(type(item))}, not {_kind(cls)}")
        return item

    def pop(self, handle: int) -> object:
        self.find(handle)
        return self._table.pop(handle)

    def pop_all(self) -> list[object]:
        items, self._table = list(self._table.values()), {}
        return items
