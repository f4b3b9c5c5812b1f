"""Notices an operator that runs past its time limit."""

import time

from opfarm_proto.errors import KernelTimeout


class Deadlines:
    def __init__(self, seconds: int, grace: float = 0) -> None:
        """`seconds` is for each operator, and 0 is no limit."""
        self._seconds = seconds
        self._grace = grace
        self._due: set[_Watch] = set()

    def watching(self, operators: int = 1) -> "_Watch":
        """For a `with` block that waits for this many."""
        return _Watch(self._due, time.monotonic() + operators * self._seconds + self._grace)

    def check(self) -> None:
        if self._seconds and any(time.monotonic() > watch.deadline for watch in self._due.copy()):
            raise KernelTimeout(f"an operator ran past the time limit of {self._seconds} s")


class _Watch:
    __slots__ = ("_due", "deadline")

    def __init__(self, due: set["_Watch"], deadline: float) -> None:
        self._due = due
        self.deadline = deadline

    def __enter__(self) -> None:
        self._due.add(self)

    def __exit__(self, *exception: object) -> None:
        self._due.remove(self)
