"""The errors of Futures, for callers who go on without looking at them."""

import threading
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from opfarm._calls import Call, Future
from opfarm_proto.errors import Error


@dataclass(eq=False, slots=True)
class _Failure:
    error: Error
    future: Future[Any]
    writer: threading.Thread | None  # The one that submitted it, if it should have written a tensor.
    told: set[threading.Thread] = field(default_factory=set)


class Unseen:
    """An error is raised once in each thread that waits on what it left stale, until its own thread has met it.

    A wait on the whole session also raises those that no thread has met and no callback is due to.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.failures: dict[int, _Failure] = {}  # By call.
        self._causes: dict[int, set[int]] = {}  # The calls that left each handle stale.

    def add(self, call: Call, error: Error, future: Future[Any], thread: threading.Thread) -> None:
        error = error.again(note=" (from an earlier submit)")
        with self._lock:
            self.failures[call.id] = _Failure(error, future, thread if call.written else None)
            for handle in call.written:
                self._causes.setdefault(handle, set()).add(call.id)

    def spread(self, named: Collection[int], written: Collection[int]) -> None:
        """What an accepted call computes from a stale tensor is stale too."""
        with self._lock:
            for source in self._causes.keys() & named:
                for handle in set(written) - {source}:
                    self._causes.setdefault(handle, set()).update(self._causes[source])

    def before(self, call_id: int, thread: threading.Thread, named: Collection[int] | None) -> dict[int, Error]:
        """The errors that a thread's call has to raise, by call. With no handles named, it waits on them all."""
        if not self.failures:
            return {}
        with self._lock:
            if named is None:
                due = {key for key, each in self.failures.items() if not (each.told or each.future.has_callbacks)}
            else:
                stale = self._causes.keys() & named
                for handle in stale:
                    self._causes[handle] = self.failures.keys() & self._causes[handle]
                due = {key for handle in stale for key in self._causes[handle] if thread not in self.failures[key].told}
            return {key: self.failures[key].error for key in sorted(due) if key < call_id}

    def tell(self, calls: Collection[int], thread: threading.Thread) -> None:
        with self._lock:
            for key in calls:
                if failure := self.failures.get(key):
                    failure.told.add(thread)
                    if failure.writer in (None, thread):
                        del self.failures[key]
            if not self.failures:
                self._causes.clear()
